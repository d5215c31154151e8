"""A question changes nothing, however it ends."""

import pytest

from codex_workflow.testing.answers import met, reply_answer, resolved, review_answer
from codex_workflow.testing.replies import Hold, HttpError, Shell
from tests.support.planned_task import BUGGY, FIXED

pytestmark = pytest.mark.memory_codex

_MAY_MOVE = ("revision", "updatedAt", "usage", "answer", "notices")


def lasting(view):
    return {key: value for key, value in view.items() if key not in _MAY_MOVE}


def test_the_reviewer_answers_on_its_thread_about_what_it_read(fixing, model, repo):
    before = fixing.do("status")
    view = fixing.do("ask", reply_answer("Pass it []."), question="Why F1?")
    assert (view["answer"], lasting(view)) == ("Pass it [].", lasting(before))
    reviewed, _, asked = model.requests[1:]
    assert asked.thread == reviewed.thread
    assert "F1 (high) stats.py:2" in asked.prompt and "Add mean and median." not in asked.prompt

    repo.write("stats.py", FIXED)
    view = fixing.review(review_answer(earlierFindings=resolved("F1"), criteria=met("C1", "C2")))
    assert (view["outcome"], view["answer"], view["reviewCycles"]) == ("passed", None, 2)
    assert "not recorded" not in fixing.prompt and "Add mean and median." not in fixing.prompt


def test_an_agent_that_only_passes_on_an_answer_is_not_nudged(fixing, repo):
    fixing.do("ask", reply_answer(), question="Why F1?")
    assert fixing.bridge.call("session/turnStopping", cwd=fixing.cwd)["text"] is None
    repo.write("stats.py", FIXED)
    assert "no passing review" in fixing.bridge.call("session/turnStopping", cwd=fixing.cwd)["text"]


@pytest.mark.real_codex
def test_the_model_looks_at_the_reviewed_files_and_no_new_secret(fixing, model, repo):
    if fixing.do("status")["access"] != "run":
        pytest.skip("Codex's sandbox does not work here")
    repo.write("stats.py", "changed = True\n")
    fixing.do("ask", Shell("cat stats.py"), reply_answer(), question="Why?")
    assert BUGGY.splitlines()[1] in "".join(model.requests[-1].tool_outputs)
    repo.write(".codex-workflow.toml", 'secret_patterns = ["stats.py"]\n')
    fixing.do("ask", Shell("cat stats.py"), reply_answer(), question="And now?")
    assert "No such file" in model.requests[-1].tool_outputs[-1]


def test_the_planner_answers_before_a_review_or_when_named(agent, model, repo):
    agent.plan()
    assert agent.refused(agent.do, "ask", question="Why?", role="reviewer").kind == "wrong_phase"
    agent.do("ask", reply_answer(), question="Why?")
    repo.write("stats.py", FIXED)
    agent.review(review_answer(criteria=met("C1")))
    assert agent.do("ask", reply_answer(), question="Why?", role="planner")["outcome"] == "passed"
    plan, first, _, second = model.requests
    assert plan.thread == first.thread == second.thread


def test_a_question_that_fails_leaves_a_pass_a_pass(agent, command, model, repo):
    repo.write("stats.py", FIXED)
    before = agent.review(review_answer())
    assert "got no answer" in str(agent.refused(agent.do, "ask", HttpError(400), question="Why?"))
    assert lasting(agent.do("status")) == lasting(before)
    assert command("verify").returncode == 0


def test_a_question_whose_process_is_killed_holds_nothing_up(fixing, model, repo):
    before = fixing.do("status")
    model.enqueue(held := Hold(reply_answer()))
    assert fixing.do("ask", question="Why?", waitSeconds=0)["outcome"] == "running"
    held.arrived.wait()
    fixing.bridge.process.kill()
    fixing.restart()
    assert lasting(fixing.do("status")) == lasting(before)
    assert fixing.refused(fixing.do, "resume").kind == "wrong_phase"
    assert fixing.do("cancel")["phase"] == "cancelled"


def test_an_unfinished_review_is_not_lost_to_a_question(fixing, repo):
    repo.write("stats.py", FIXED)
    fixing.review(HttpError(400))
    assert "Resume it first" in str(fixing.refused(fixing.do, "ask", question="Why?"))
    assert fixing.do("status")["action"] == "resume"


def test_the_command_prints_the_answer_alone(fixing, command, model):
    model.enqueue(reply_answer("Pass it [].\x1b[2J"))
    done = command("ask", "why", "F1?")
    assert (done.returncode, done.stdout) == (0, "Pass it [].\\x1b[2J\n")
    assert "why F1?" in model.requests[-1].prompt
