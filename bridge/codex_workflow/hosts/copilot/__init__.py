"""The server entry and the hooks for Copilot CLI."""
