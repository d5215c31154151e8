"""Snapshots and diffs of the user's files."""
