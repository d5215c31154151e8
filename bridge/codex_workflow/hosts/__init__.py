"""Installers and thin adapters for agent hosts."""
