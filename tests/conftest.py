"""Fixtures for tests that run the real server and the real Codex against the scripted model."""

import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from codex_workflow.testing.client import SERVE, Client
from codex_workflow.testing.model import ScriptedModel
from codex_workflow.testing.rig import scratch_environment
from codex_workflow.workspace.masking.masker import masked_text
from tests.support.git import Repo


def pytest_configure(config):
    """The credential scanner takes seconds to compile its rules, so all tests share one cache."""
    os.environ["KF_RULE_CACHE_DIR"] = str(config.cache.mkdir("scanner") / "rules")
    masked_text("password")


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
def env(tmp_path, model):
    """Change it before spawning to give a process settings."""
    return scratch_environment(tmp_path, model)


@pytest.fixture
def repo(tmp_path):
    return Repo.create(tmp_path / "project")


@pytest.fixture
def spawn(env, tmp_path):
    """Starts one more `serve` process on the test's store."""
    with ExitStack() as stack:
        yield lambda *flags: stack.enter_context(Client(env, (*SERVE, *flags), cwd=tmp_path))


@pytest.fixture
def bridge(spawn):
    return spawn()


@pytest.fixture
def command(env, repo):
    """Runs `codex-workflow ARGS` in the repository, to its end."""

    def run(*args, stdin="", cwd=repo.path):
        done = subprocess.run(
            [sys.executable, "-m", "codex_workflow", *map(str, args)],
            input=stdin.encode(),  # as text, Windows would change its line ends
            env=env,
            cwd=cwd,
            capture_output=True,
        )
        done.stdout, done.stderr = (
            said.decode().replace("\r\n", "\n") for said in (done.stdout, done.stderr)
        )
        return done

    return run
