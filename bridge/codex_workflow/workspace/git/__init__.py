"""Running git, and reading its formats."""
