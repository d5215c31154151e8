"""Which workflow a command means, and how one passes to another session."""

import pytest

from codex_workflow.testing.answers import plan_answer
from codex_workflow.testing.client import Refused
from tests.support.commands import objection, parsed
from tests.support.planned_task import BUGGY, standing

pytestmark = pytest.mark.memory_codex


@pytest.fixture
def attach(bridge, repo):
    return lambda session: bridge.call("session/attach", sessionId=session, cwd=str(repo.path))["offer"]


@pytest.fixture
def plan(bridge, attach, model, repo):
    attach("old")
    model.enqueue(plan_answer())
    return bridge.call("workflow/start", sessionId="old", cwd=str(repo.path), task="Add paging")["id"]


@pytest.mark.real_codex
def test_a_plan_is_offered_once_its_session_has_ended(bridge, attach, plan, repo):
    def take(session):
        return bridge.call("workflow/resume", sessionId=session, workflowId=plan)

    assert attach("new") is None
    with pytest.raises(Refused, match="no such workflow"):
        take("new")
    bridge.call("session/detach", sessionId="old")
    repo.git("switch", "-qc", "other")
    assert attach("new") is None
    repo.git("switch", "-q", "-")
    assert plan in attach("new") and "> Add paging" in attach("new")
    view = take("new")
    assert (view["sessionId"], view["action"]) == ("new", "implement")
    assert attach("third") is None
    with pytest.raises(Refused, match="no such workflow"):
        take("third")


def test_a_session_that_comes_back_keeps_its_plan(bridge, attach, plan):
    bridge.call("session/detach", sessionId="old")
    assert (attach("old"), attach("new")) == (None, None)


def test_reassign_takes_only_a_session_that_exists(attach, command, plan):
    attach("new-session")
    refusal = parsed(command("reassign", plan, "nwe", "--json"), 2)["error"]
    assert refusal["kind"] == "no_session" and "new-session" in refusal["message"]
    assert parsed(command("reassign", plan, "new", "--json"))["sessionId"] == "new-session"


def test_commands_default_to_this_branchs_loop(bridge, command, model, repo):
    def review(session):
        model.enqueue(objection())
        fields = {"cwd": str(repo.path), "implementationSummary": ".", "newReviewRound": True}
        return bridge.call("workflow/reviewOnly", sessionId=session, **fields)["id"]

    repo.write("stats.py", BUGGY)
    first = review("one")
    repo.commit()
    repo.git("switch", "-qc", "other", "HEAD~")
    assert parsed(command("cancel", "--json"), 2)["error"]["kind"] == "not_found"
    repo.write("stats.py", BUGGY + "\n")
    second, third = review("two"), review("three")
    message = parsed(command("cancel", "--json"), 2)["error"]["message"]
    assert (first in message, second in message, third in message) == (False, True, True)
    parsed(command("cancel", third, "--json"))
    view = parsed(command("waive", "f1", "--json"))
    assert (view["id"], standing(view)["F1"]) == (second, "waived")
