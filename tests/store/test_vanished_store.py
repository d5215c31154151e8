"""A bridge whose store has been taken from under it says so, and leaves the next store alone."""

import shutil
from pathlib import Path

import pytest

from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.client import Refused
from codex_workflow.testing.model import Hold
from tests.support.limits import needs_deleting_open_files
from tests.support.real_bridges import happened

pytestmark = [needs_deleting_open_files, pytest.mark.memory_codex]
WORDS = "deleted or replaced.*Restart"


def restore(state):
    shutil.copytree(state.rename(state.with_name("backup")), state, symlinks=True)


def delete_the_log(state):
    (state / "store.sqlite3-wal").unlink()


@pytest.fixture
def request_(repo):
    repo.write("a.py", "x = 1\n")
    return {"cwd": str(repo.path), "implementationSummary": "Done."}


@pytest.mark.parametrize("spoil", [shutil.rmtree, restore, delete_the_log])
def test_no_verdict_goes_where_no_other_process_would_see_it(bridge, env, model, request_, spoil):
    bridge.call("workflow/list")
    spoil(Path(env["CODEX_WORKFLOW_HOME"]))
    model.enqueue(review_answer())
    with pytest.raises(Refused, match=WORDS) as refused:
        bridge.call("workflow/reviewOnly", **request_)
    assert (refused.value.kind, model.requests) == ("store_unavailable", [])


def test_a_review_under_way_is_refused_and_the_next_store_survives(spawn, env, model, request_):
    old, state = spawn(), Path(env["CODEX_WORKFLOW_HOME"])
    model.enqueue(hold := Hold(review_answer()))
    call = old.begin("workflow/reviewOnly", **request_)
    happened(hold.arrived)
    state.rename(state.with_name("trash"))
    hold.release()
    with pytest.raises(Refused, match=WORDS):
        old.result(call)

    session = spawn().call("session/attach", sessionId="s", cwd=request_["cwd"])
    old.close()
    assert old.process.returncode == 0
    assert spawn().call("session/list")["sessions"] == [session]
