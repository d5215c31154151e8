"""The pack that a comparison hands to git holds the user's text, so none may be left behind."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from codex_workflow.workspace.diff.compare import open_comparison
from codex_workflow.workspace.git.repository import Repositories

COMPARING = """
import sys
from pathlib import Path
from codex_workflow.workspace.diff.compare import open_comparison
from codex_workflow.workspace.git.repository import Repositories

with open_comparison(Repositories(Path(sys.argv[1]), lambda: None).private("sha1")) as comparison:
    old, new = comparison.add(b"old\\n"), comparison.add(b"new\\n" * 100_000)
    print(flush=True)
    input()
    print(len(comparison.run({0: old}, {0: new}, 10**6)))
"""


@pytest.fixture
def comparing(tmp_path, state):
    """Starts another process, and gives it once it is halfway through a comparison."""
    (temporary := tmp_path / "tmp").mkdir()
    env = os.environ | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary))

    @contextmanager
    def start():
        command = [sys.executable, "-c", COMPARING, state / "snapshots"]
        with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdout.readline()
            yield process

    return start


def compare(state):
    with open_comparison(Repositories(state / "snapshots", lambda: None).private("sha1")) as comparison:
        assert comparison.run({0: comparison.add(b"a\n")}, {0: comparison.add(b"b\n")}, 1000)


def test_the_packs_of_killed_processes_are_swept_by_the_next(tmp_path, state, comparing):
    with comparing() as first, comparing() as second:
        first.kill()
        second.kill()
    assert len(list(tmp_path.rglob("*.pack"))) == 2
    compare(state)
    assert list(tmp_path.rglob("*.pack")) == []


def test_the_pack_of_a_living_process_is_left_alone(tmp_path, state, comparing):
    with comparing() as process:
        compare(state)
        assert process.communicate(b"\n")[0].strip() == b"1"
    assert list(tmp_path.rglob("*.pack")) == []


def test_so_is_another_of_the_same_process(state):
    with open_comparison(Repositories(state / "snapshots", lambda: None).private("sha1")) as comparison:
        compare(state)
        assert comparison.run({}, {0: comparison.add(b"b\n")}, 1000)


def test_a_pack_lies_in_the_state_folder_and_is_private(state, comparing):
    with comparing() as process:
        [pack] = state.rglob("*.pack")
        assert os.name == "nt" or pack.parents[1].stat().st_mode & 0o077 == 0
        process.kill()
