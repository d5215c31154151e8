"""Adding codex-workflow to a host's settings, and taking it out."""
