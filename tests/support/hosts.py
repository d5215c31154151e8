"""Finds the real hosts that `.ci/hosts` installs. Tests never use a copy that is someone's own."""

import os
from pathlib import Path

import pytest

from tests.support.paths import ROOT

HOSTS = ROOT / ".hosts"
_PLACES = {
    "dsh": "dsh/bin/dsh",
    "claude": "node_modules/.bin/claude",
    **{name: f"agents/node_modules/.bin/{name}" for name in ("opencode", "gemini", "copilot")},
    "mcp-inspector": "node_modules/.bin/mcp-inspector",
    "mcp-client": "node_modules/@modelcontextprotocol/client",
}


def missing(reason):
    """Skip, except in CI, where everything is meant to be installed."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def find_host(name) -> Path:
    path = HOSTS / _PLACES[name]
    if not path.exists():
        missing(f"{name} is not installed: run .ci/hosts")
    return path
