import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from codex_workflow.testing.client import SERVE, Client
from codex_workflow.workspace.git.process import NO_FILE
from tests.copy.kit import Lender


@pytest.fixture(autouse=True)
def no_git_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", NO_FILE)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("XDG_CONFIG_HOME", os.fspath(tmp_path / "xdg"))


@pytest.fixture
def state(env):
    return Path(env["CODEX_WORKFLOW_HOME"])


@pytest.fixture
def spawn_under(env, tmp_path):
    """Starts a bridge behind a prefix from `tests.support.namespaces`."""
    with ExitStack() as stack:
        yield lambda prefix: stack.enter_context(Client(env, (*prefix, *SERVE), cwd=tmp_path))


@pytest.fixture
def lender(tmp_path):
    return Lender(tmp_path / "state")
