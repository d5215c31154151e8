"""The wire contract of codex-workflow. No I/O and no event loop."""
