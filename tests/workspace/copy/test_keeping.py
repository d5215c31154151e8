"""What is kept and what is not, when files move, a change is refused, or the disk fills up."""

import os
import random
import re
from pathlib import Path

import pytest

from codex_workflow.testing.answers import finding, plan_answer, review_answer
from codex_workflow.testing.client import Refused
from codex_workflow.testing.model import Hold
from tests.support.copies import USUAL_SETTINGS, Reviewer, copies_in, review
from tests.support.git import Repo
from tests.support.namespaces import with_small_disk


def begin_held(bridge, model, repo, then):
    """Starts a review, and returns once its model is at work."""
    model.enqueue(hold := Hold(then))
    call = bridge.begin("workflow/reviewOnly", cwd=str(repo.path), implementationSummary="Done")
    hold.arrived.wait()
    return call, hold


@pytest.mark.parametrize("setting", USUAL_SETTINGS, ids=str)
def test_a_file_saved_during_a_review_costs_no_finding(setting, spawn_under, model, repo):
    reviewer = Reviewer(spawn_under(setting.prefix), model, setting)
    repo.write("app.py", "as_reviewed = 1\n" * 8)
    call, hold = begin_held(reviewer.bridge, model, repo, reviewer.read("app.py"))
    findings = [finding(title=f"Defect {line}", file="app.py", line=line) for line in range(1, 9)]
    model.enqueue(review_answer(findings=findings), {"conflicts": []})
    repo.write("app.py", "saved_meanwhile = 1\n")
    hold.release()

    view = reviewer.bridge.result(call)
    assert (view["phase"], view["stale"], view["movedFiles"]) == ("fixing", True, ["app.py"])
    assert [(f["line"], f["place"]) for f in view["findings"]] == [(n, "in_change") for n in range(1, 9)]
    assert "as_reviewed" in model.requests[1].tool_outputs[0]


def test_refused_changes_leave_nothing_behind(bridge, model, repo, state):
    for attempt in range(3):
        repo.write("dump.sql", f"INSERT INTO attempt VALUES ({attempt});\n" * 850_000)
        with pytest.raises(Refused) as refusal:
            review(bridge, repo)
        assert refusal.value.kind == "too_large"
    assert sum(file.stat().st_size for file in state.rglob("*")) < 1 << 20
    assert not model.requests and not copies_in(state)


@pytest.fixture
def cramped(spawn_under, repo, state):
    """Starts a bridge whose copies lie on a disk with so many bytes free. A copy takes about 2 MB."""
    size, pool = 4 << 20, state / "copies"
    for number in range(10):
        repo.write(f"data/{number}.bin", random.Random(number).randbytes(100_000))
    repo.commit()
    pool.mkdir(parents=True)

    def start(free):
        bridge = spawn_under(with_small_disk(pool, size))
        bridge.call("workflow/list")  # once it answers, the disk is mounted
        disk = Path(f"/proc/{bridge.process.pid}/root{pool}")
        (disk / "ballast").write_bytes(bytes(size - free))
        return bridge, disk

    return start


@pytest.mark.parametrize("free", [0, 600_000, 1_600_000], ids=["at once", "in the objects", "in the files"])
def test_a_full_disk_is_named_and_resume_goes_on_once_there_is_room(free, cramped, model, repo, state):
    bridge, disk = cramped(free)
    repo.write("app.py", "x = 1\n")
    try:
        error = review(bridge, repo)["error"]
    except Refused as refusal:
        error = {"kind": refusal.kind, "message": str(refusal)}
    assert error["kind"] == "store_unavailable"
    assert re.search(f"{re.escape(str(state))}.*free space.*resume", error["message"])
    assert not model.requests and not list(disk.glob("*/project"))

    (disk / "ballast").unlink()
    model.enqueue(review_answer())
    assert bridge.call("workflow/resume", cwd=str(repo.path))["phase"] == "passed"
    assert len(os.listdir(disk / "0/project/data")) == 10


def test_an_agent_that_has_submitted_hears_of_a_full_disk(cramped, model, repo):
    bridge, _ = cramped(3 << 20)
    model.enqueue(plan_answer())
    bridge.call("session/attach", sessionId="agent", cwd=str(repo.path))
    view = bridge.call("workflow/start", sessionId="agent", cwd=str(repo.path), task="Add the data")
    repo.write("more.txt", "a line of text\n" * 120_000)
    bridge.call("workflow/submit", sessionId="agent", workflowId=view["id"], implementationSummary="Done")
    assert "free space" in bridge.notification("child/event", role="reviewer", type="end")["text"]
    error = bridge.call("workflow/status", sessionId="agent", workflowId=view["id"])["error"]
    assert error and "free space" in error["message"]
    assert "free space" in bridge.notification("session/message", kind="notice")["text"]


def test_runs_have_a_copy_each_and_prune_takes_only_the_idle_one(
    spawn, command, model, repo, state, tmp_path
):
    first, second, other = spawn(), spawn(), Repo.create(tmp_path / "other")
    for project in (repo, other):
        project.write("app.py", f"name = '{project.path.name}'\n")
    call, hold = begin_held(first, model, repo, review_answer())
    (in_use,) = copies_in(state)
    repo.write("app.py", "name = 'edited'\n")
    model.enqueue(review_answer(), review_answer())
    assert review(second, repo, sessionId="second")["phase"] == review(second, other)["phase"] == "passed"
    second.close()
    names = [(copy / "app.py").read_text() for copy in copies_in(state)]
    assert names == ["name = 'project'\n", "name = 'edited'\n", "name = 'other'\n"]

    assert command("prune").returncode == 0 and len(copies_in(state)) == 3
    assert command("prune", "--commit").returncode == 0
    assert copies_in(state) == [in_use] and (in_use / "app.py").read_text() == names[0]
    hold.release()
    assert first.result(call)["phase"] == "passed"
