"""What a host's hooks do. The logic is written once, and each host has a table of its own spelling."""
