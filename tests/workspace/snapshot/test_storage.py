"""What is kept, for how long, and what happens at the limits."""

import random
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from codex_workflow.workspace.diff import differ
from codex_workflow.workspace.diff.parts import split
from codex_workflow.workspace.diff.scope import Scope
from codex_workflow.workspace.git import process
from codex_workflow.workspace.snapshot import keeping, scan
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError

STUCK = """
import os, pathlib, threading
pathlib.Path("id").write_text(str(os.getpid()))
os.rename("id", "pid")
threading.Event().wait()
"""


def failure(kind, call, *args):
    with pytest.raises(WorkflowError) as raised:
        call(*args)
    assert raised.value.kind == kind
    return raised.value.message


def collect_garbage(repo):
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "-q", "--prune=now")


def test_staged_content_survives_the_users_gc(repo, reviewer):
    repo.write("README.md", "only ever staged\n")
    repo.git("add", "-A")
    baseline = reviewer.snapshot()
    repo.git("reset", "-q", "--hard")
    collect_garbage(repo)
    assert "-only ever staged" in reviewer.changes(baseline)["README.md"].patch


def test_a_commit_lost_to_gc_is_reported(repo, reviewer):
    repo.write("README.md", "committed, then dropped\n")
    repo.commit()
    baseline = reviewer.snapshot()
    repo.git("reset", "-q", "--hard", "HEAD~")
    collect_garbage(repo)
    assert "README.md" in failure("snapshot_lost", reviewer.changes, baseline)


def test_a_damaged_store_is_reported_and_then_replaced(repo, reviewer, state):
    repo.write("a", "the first version\n")
    baseline = reviewer.snapshot()
    (file,) = state.rglob("*.db")
    file.write_bytes(file.read_bytes().replace(b"first", b"wrong"))
    repo.write("a", "second\n")
    failure("snapshot_lost", reviewer.changes, baseline)
    assert list(reviewer.changes()) == ["a"]


def test_retain_drops_only_what_is_not_needed(repo, reviewer, stored):
    repo.write("deep/a", "dropped version\n")
    dropped = reviewer.snapshot()
    repo.write("deep/a", "kept version\n")
    kept = reviewer.snapshot()
    reviewer.workspaces.retain(reviewer.root, [kept, "0" * 40], {dropped: time.time()})
    assert b"dropped version" not in stored()
    repo.write("deep/a", "third\n")
    assert "-kept version" in reviewer.changes(kept)["deep/a"].patch
    failure("snapshot_lost", reviewer.changes, dropped)

    later = reviewer.snapshot(), reviewer.base()
    shutil.move(repo.path, repo.path.with_name("moved"))
    reviewer.workspaces.retain(reviewer.root, [], dict.fromkeys([kept, *later], time.time()))
    assert b"kept version" not in stored()


def test_retain_leaves_committed_content_to_git(repo, reviewer, stored):
    repo.write("deep/a", "reviewed, then committed\n")
    tree = reviewer.snapshot()
    repo.commit()
    reviewer.workspaces.retain(reviewer.root, [tree], {tree: time.time()}, outlines=[tree])
    assert b"reviewed, then committed" in stored()
    reviewer.workspaces.retain(reviewer.root, [], {tree: time.time()}, outlines=[tree])
    assert b"reviewed, then committed" not in stored()
    repo.write("deep/a", "later\n")
    assert "-reviewed, then committed" in reviewer.changes(tree)["deep/a"].patch


def test_retain_spares_a_snapshot_that_its_caller_could_not_know_of(repo, reviewer, state):
    pruner = Workspaces(state)
    repo.write("a", "just taken\n")
    tree = reviewer.snapshot()
    pruner.retain(reviewer.root, [], {tree: 1})
    assert pruner.read(reviewer.root, tree, ["a"]) == {"a": b"just taken\n"}


def test_many_callers_share_a_new_state_folder(repo, state):
    repo.write("a", "a\n")
    root, pruner = str(repo.path), Workspaces(state)

    def review(_):
        workspaces = Workspaces(state)
        base, tree = workspaces.base(root, None), workspaces.snapshot(root, ())
        pruner.retain(root, [], {})
        return workspaces.diff(root, base, tree, (), base, Scope())[0]

    with ThreadPoolExecutor(8) as pool:
        (result,) = set(pool.map(review, range(16)))
    assert result.path == "a"


def test_a_large_binary_is_not_copied(repo, reviewer, stored):
    repo.write("video", random.Random(0).randbytes(3 << 20))
    assert reviewer.changes()["video"].omitted == "binary"
    assert len(stored()) < 1 << 20
    reviewed = reviewer.fingerprint()
    repo.commit()
    assert reviewer.fingerprint() == reviewed


def test_a_large_change_is_all_in_the_parts(repo, reviewer):
    for n in range(300):
        repo.write(f"new/{n}.txt", f"file {n:05} and some words\n" * 900)
    repo.write("one.src", "".join(f"{n:049}\n" for n in range(100_000)))
    parts = split(list(reviewer.changes().values()), 400_000)
    assert max(len(part.patch) for part in parts) <= 400_000
    assert len({path for part in parts for path in part.paths}) == 301
    assert sum(part.patch.count("\n+f") + part.patch.count("\n+0") for part in parts) == 370_000


@pytest.mark.parametrize("how", ["added", "rewritten", "not kept"])
def test_too_much_text_is_refused_by_name(how, repo, reviewer, monkeypatch):
    monkeypatch.setattr(
        *((keeping, "MAX_KEPT_BYTES") if how == "not kept" else (differ, "MAX_DIFF_BYTES")), 5000
    )
    if how == "rewritten":
        repo.write("dump.sql", "old\n" * 2000)
        repo.commit()
    repo.write("dump.sql", "new\n" * 2000)
    repo.write("a.py", "x\n")
    assert "Largest: dump.sql" in failure("too_large", reviewer.changes)


@pytest.mark.parametrize("limit", [(differ, "MAX_CHANGED_FILES"), (scan, "MAX_UNCOMMITTED_FILES")])
def test_too_many_files_are_refused_by_folder(limit, repo, reviewer, monkeypatch):
    monkeypatch.setattr(*limit, 3)
    for n in range(4):
        repo.write(f"data/{n}", "x")
    assert "data/ (4 files)" in failure("too_large", reviewer.changes)


@pytest.fixture
def stuck_git(repo, monkeypatch):
    """Python stands in for git, so `git rev-parse` runs a script that hangs. The file holds its pid."""
    repo.write("rev-parse", STUCK)
    monkeypatch.setattr(process, "require_git", lambda: sys._base_executable)  # and not a launcher of it
    return repo.path / "pid"


def test_a_raising_checkpoint_ends_git(stuck_git, repo, state):
    class Cancelled(BaseException):
        pass

    def checkpoint():
        if stuck_git.exists():
            raise Cancelled

    with pytest.raises(Cancelled):
        Workspaces(state, checkpoint).root(str(repo.path))
    assert not psutil.pid_exists(int(stuck_git.read_text()))


def test_git_has_a_deadline(stuck_git, repo, workspaces, monkeypatch):
    monkeypatch.setattr(process, "DEADLINE_SECONDS", 0.05)
    assert "took over" in failure("git_failed", workspaces.root, str(repo.path))
