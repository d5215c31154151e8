"""A read-only Codex Planner and Reviewer for coding agents."""

__version__ = "0.4.0"
