"""The user's own Codex as a host: it dispatches plans, or implements them."""
