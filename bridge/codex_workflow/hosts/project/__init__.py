"""What `init` reads in a project, and writes to it."""
