"""Durable state, shared by every process of one user."""
