"""The client of `codex app-server`."""
