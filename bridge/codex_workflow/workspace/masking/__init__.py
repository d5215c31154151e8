"""Credentials that were pasted into ordinary text."""
