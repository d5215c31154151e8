"""Seeing and steering workflows from the terminal, whichever process runs them."""

import json

import pytest

from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.model import Commentary, Hold
from tests.support.commands import BUGGY, FIXED, on_terminal, parsed
from tests.support.limits import needs_terminal

pytestmark = pytest.mark.memory_codex


def test_lists_and_history(command, fixing_id, tmp_path):
    assert command("workflows").stdout.splitlines()[1].split()[:4] == [fixing_id, "fixing", "1/3", "1"]
    (elsewhere := tmp_path / "elsewhere").mkdir()
    assert parsed(command("workflows", "--here", "--json", cwd=elsewhere)) == {"workflows": []}
    assert parsed(command("show", "--json", cwd=elsewhere), 2)["error"]["kind"] == "not_found"

    assert "1 waived" in command("decide", fixing_id[:3], "accept", "--note", "Never empty.").stdout
    shown = command("show", fixing_id[:3], cwd=elsewhere).stdout
    for expected in ("Round 1: changes requested", "Raised: F1.", "F1  waived", "Never empty.", "Passed"):
        assert expected in shown


def test_respond_is_a_round_under_the_freshness_check(command, repo, fixing_id):
    own = ["--finding", "medium: stats.py:1: Name it: average\nMean is jargon.", "--finding", "Add a test"]
    view = parsed(
        command("respond", fixing_id, "changes_requested", "--summary", "Two more.", *own, "--json")
    )
    assert [(f["severity"], f["file"], f["line"], f["title"], f["body"]) for f in view["findings"][1:]] == [
        ("medium", "stats.py", 1, "Name it: average", "Mean is jargon."),
        ("high", None, None, "Add a test", ""),
    ]
    repo.write("stats.py", FIXED)
    assert (
        parsed(command("respond", fixing_id, "pass", "--summary", "Fine.", "--json"), 2)["error"]["kind"]
        == "stale"
    )


def test_reassign_tells_the_new_session(command, bridge, repo, fixing_id):
    bridge.call("session/attach", sessionId="agent", cwd=str(repo.path))
    assert command("reassign", fixing_id, "agent").stderr == "It now belongs to agent.\n"
    assert bridge.notification("session/message")["workflowId"] == fixing_id
    assert "not live" in command("reassign", fixing_id, "later", "--force").stderr


@pytest.mark.real_codex
def test_watch_follows_a_run_that_another_command_cancels(begin, command, model, repo):
    repo.write("stats.py", BUGGY)
    hold = Hold(review_answer(), first=Commentary("Reading the callers."))
    model.enqueue(hold)
    changes = map(json.loads, begin("watch", "--json").stdout)
    reviewing = begin("review")
    running = next(summary for summary in changes if summary["activity"] == "Reading the callers.")

    assert command("cancel", running["id"]).returncode == 0
    hold.closed.wait()
    assert "Cancelled" in reviewing.communicate()[0] and reviewing.returncode == 2
    assert next(summary for summary in changes if summary["phase"] != "reviewing")["phase"] == "cancelled"


@needs_terminal
def test_watch_gives_the_terminal_back(env, repo, fixing_id):
    code, screen = on_terminal(["watch"], env, repo.path, until=fixing_id)
    assert code == 0 and "\x1b[?1049l" in screen and "Traceback" not in screen
