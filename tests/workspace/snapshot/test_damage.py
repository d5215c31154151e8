"""Damage to the snapshot file fails only the workflows that need what was damaged."""

from contextlib import closing

import apsw
import pytest

from codex_workflow.system.paths import remove_tree
from codex_workflow.testing.answers import met, plan_answer, review_answer
from codex_workflow.testing.client import Refused
from tests.support.copies import copies_in

pytestmark = pytest.mark.memory_codex

PAGE = 16_384
UNIQUE = b"only-in-the-first-baseline"
DRAFT = (UNIQUE + b"\n") * 4000  # several pages long


def damage_tree(file):
    file.write_bytes(file.read_bytes().replace(b"100644 first-draft.txt", b"100644 first-drift.txt"))


def damage_blob(file):
    file.write_bytes(file.read_bytes().replace(UNIQUE, UNIQUE.upper()))


def damage_page(file):
    """Zeroes a page in the middle of a long row, which breaks the chain of its pages."""
    data = bytearray(file.read_bytes())
    start = next(
        at
        for at in range(0, len(data), PAGE)
        if data[at : at + PAGE].count(UNIQUE) > 600 and any(data[at : at + 4])
    )
    data[start : start + PAGE] = bytes(PAGE)
    file.write_bytes(data)
    with closing(apsw.Connection(str(file))) as db, pytest.raises(apsw.CorruptError):
        db.execute("SELECT hex(data) FROM objects").fetchall()


DAMAGES = [damage_tree, damage_blob, damage_page]


@pytest.fixture
def plan(model, repo):
    """Starts a workflow whose baseline is the working files, which only the snapshot file holds."""
    model.script = lambda request: (
        plan_answer() if request.kind == "plan" else review_answer(criteria=met("C1"))
    )

    def start(bridge, session):
        view = bridge.call("workflow/start", cwd=str(repo.path), task="Finish it", sessionId=session)
        return {"workflowId": view["id"], "sessionId": session, "implementationSummary": "Done"}

    return start


def after_damage(damage, bridge, spawn, state):
    """A new bridge, with neither memory nor a copy to hide the damage."""
    bridge.close()
    remove_tree(state / "copies")
    (file,) = state.glob("snapshots/*.db")
    before = file.read_bytes()
    damage(file)
    assert file.read_bytes() != before
    return spawn()


@pytest.mark.parametrize("damage", DAMAGES)
def test_only_the_workflow_that_needs_it_fails(damage, plan, bridge, spawn, model, repo, state):
    draft = repo.write("notes/first-draft.txt", DRAFT)
    needs_it = plan(bridge, "first")
    draft.unlink()
    repo.write("notes/second-draft.txt", "from the second baseline\n")
    does_not = plan(bridge, "second")
    repo.write("notes/second-draft.txt", "finished\n")
    bridge = after_damage(damage, bridge, spawn, state)

    with pytest.raises(Refused) as refusal:
        bridge.call("workflow/review", **needs_it)
    assert refusal.value.kind == "snapshot_lost"
    assert bridge.call("workflow/review", **does_not)["phase"] == "passed"
    assert "-from the second baseline" in model.requests[-1].prompt


@pytest.mark.parametrize("damage", DAMAGES)
def test_what_the_working_files_still_hold_is_mended(damage, plan, bridge, spawn, repo, state):
    """The damaged file is no part of the change, so only the copy needs it."""
    repo.write("notes/first-draft.txt", DRAFT)
    workflow = plan(bridge, "first")
    repo.write("app.py", "x = 1\n")
    bridge = after_damage(damage, bridge, spawn, state)

    view = bridge.call("workflow/review", **workflow)
    assert (view["error"], view["phase"]) == (None, "passed")
    (copy,) = copies_in(state)
    assert (copy / "notes/first-draft.txt").read_bytes() == DRAFT
