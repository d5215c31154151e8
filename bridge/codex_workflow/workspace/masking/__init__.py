"""Hides credentials that were pasted into ordinary text."""
