import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from codex_workflow.system.executables import CREATION_FLAGS
from tests.cli.kit import BUGGY, PROGRAM, objection, parsed


@pytest.fixture
def home(env):
    path = Path(env["CODEX_WORKFLOW_HOME"])
    path.mkdir(mode=0o700, exist_ok=True)
    return path


@pytest.fixture
def fixing(command, model, repo):
    """The id of the folder's loop, after one round that raised the blocker F1."""
    repo.write("stats.py", BUGGY)
    model.enqueue(objection())
    return parsed(command("review", "--json"), 1)["id"]


@pytest.fixture
def begin(env, repo):
    """Starts `codex-workflow ARGS` and does not wait for it."""
    with ExitStack() as stack:

        def start(*args):
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            options = {"encoding": "utf-8", "creationflags": CREATION_FLAGS, **pipes}
            child = subprocess.Popen([*PROGRAM, *args], env=env, cwd=repo.path, **options)
            stack.enter_context(child)
            stack.callback(child.kill)
            return child

        yield start
