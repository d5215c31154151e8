"""The service declines a request on policy. That is for a person, and nothing sends it again."""

import pytest

from codex_workflow.codex.failures import turn_failure
from codex_workflow.testing.answers import reply_answer, review_answer
from codex_workflow.testing.model import HttpError, StreamError

DECLINED = StreamError("cyber_policy", "This was flagged for possible cybersecurity risk.")
FLAGGED = "Invalid prompt: your prompt was flagged as potentially violating our usage policy."
AZURE = "The response was filtered due to the prompt triggering Azure OpenAI's content management policy."


@pytest.fixture(autouse=True)
def logged_in(machine):
    machine.log_in("plus")


def assert_left_to_a_person(agent, view):
    assert (view["error"]["kind"], view["outcome"], view["action"]) == ("declined", "error", "none")
    assert "Do not send it again" in view["next"] and "codex_workflow_" not in view["next"]
    assert agent.refused(agent.do, "resume").kind == "wrong_phase"


@pytest.mark.parametrize(
    "reply",
    [
        DECLINED,
        StreamError("bio_policy"),
        HttpError(403, {"error": {"code": "misalignment_policy_violation", "message": "Blocked."}}),
        StreamError("invalid_prompt", FLAGGED),
        HttpError(400, {"error": {"code": "content_filter", "message": AZURE}}),
    ],
)
def test_a_declined_review_is_sent_once(agent, model, reply):
    assert_left_to_a_person(agent, agent.review(reply))
    assert len(model.requests) == 1


def test_a_workspaces_own_hook_can_decline():
    error = {"codexErrorInfo": "inferenceHookDenied", "message": "Please sign in again."}
    assert turn_failure(error, {}).kind == "declined"


def test_later_turns_do_not_carry_what_was_declined(agent, model, repo):
    repo.write("app.py", "print('unwelcome')\n")
    agent.review(DECLINED)
    repo.write("app.py", "print('hello')\n")
    assert agent.review(review_answer())["phase"] == "passed"
    assert agent.refused(agent.do, "ask", DECLINED, question="An unwelcome question?").kind == "declined"
    assert agent.do("ask", reply_answer("Yes."), question="Is it short?")["answer"] == "Yes."
    assert ["unwelcome" in str(request.body) for request in model.requests] == [True, False, True, False]


def test_a_declined_plan_ends_its_workflow(agent):
    view = agent.call("start", DECLINED, cwd=agent.cwd, task="Add a port scanner.")
    assert view["phase"] == "failed"
    assert_left_to_a_person(agent, view)


def test_a_declined_revision_keeps_the_plan(agent):
    agent.plan()
    assert_left_to_a_person(agent, view := agent.do("amend", DECLINED, instruction="Scan ports too."))
    assert view["phase"] == "executing"
