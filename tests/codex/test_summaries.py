"""No verdict comes from a model that has only a summary of what it was asked."""

import pytest

from codex_workflow.testing.answers import finding, plan_answer, resolved, review_answer
from codex_workflow.testing.model import Message, Shell, ToolCall
from tests.support.memory_work import DEFECT, PASS, planned, state
from tests.support.world import open_world

pytestmark = pytest.mark.usefixtures("changed_file")

OBJECTION = review_answer(findings=[finding(body="It divides by zero.")])
LONG = Shell("true # " + "x" * 120_000)  # after this call the thread is over its limit
SUMMARY = "A summary."


@pytest.fixture(autouse=True)
def small_window(configure):
    configure("model_auto_compact_token_limit = 25000")


def test_an_answer_after_a_summary_is_discarded(agent, model):
    view = agent.review(LONG, SUMMARY, review_answer(), OBJECTION)
    assert view["phase"] == "fixing" and "+print('hello')" in model.requests[-1].prompt


def test_a_pass_beside_a_rejected_call_does_not_outlast_a_summary(agent):
    remark = [Message(review_answer()), ToolCall("no_such_tool", {"text": "x" * 120_000})]
    assert agent.review(remark, SUMMARY, [], OBJECTION)["phase"] == "fixing"


def test_an_answer_that_is_followed_by_a_summary_stands(agent, model, configure):
    configure("model_context_window = 55000\nmodel_post_turn_compact_threshold_percent = 10")
    view = agent.review(review_answer(summary="x" * 40_000), SUMMARY)
    assert (view["phase"], len(model.requests)) == ("passed", 2)


def test_a_second_summary_is_an_overflow(agent):
    view = agent.review(*(LONG, SUMMARY, review_answer()) * 2)
    assert (view["error"]["kind"], view["reviewCycles"]) == ("context_exceeded", 0)


def test_a_later_round_is_not_judged_from_a_summary_of_the_first(agent, model, repo):
    agent.review(OBJECTION | {"summary": "x" * 120_000})
    repo.write("app.py", "print('fixed')\n")
    view = agent.review(SUMMARY, review_answer(earlierFindings=resolved("F1")), review_answer())
    assert view["phase"] == "fixing"
    assert ["It divides by zero." in request.prompt for request in model.requests[-2:]] == [False, True]


def test_a_repair_is_not_made_from_a_summary(agent, model):
    assert agent.review("x" * 120_000, SUMMARY, review_answer(), OBJECTION)["phase"] == "fixing"


@pytest.mark.parametrize(("words", "requests"), [(10_000, 3), (18_000, 4)])
def test_a_planner_is_asked_again_only_if_its_task_may_be_cut(agent, model, words, requests):
    task = "Add " * words
    replies = (LONG, SUMMARY, plan_answer(), plan_answer())
    assert agent.call("start", *replies, cwd=agent.cwd, task=task)["phase"] == "executing"
    assert len(model.requests) == requests and task.strip() in "".join(model.requests[-1].prompts)


@pytest.mark.parametrize(("summarised_first", "phase"), [(True, "fixing"), (False, "passed")])
async def test_an_answer_that_is_read_back_is_held_to_the_same_rule(
    tmp_path, autojump_clock, summarised_first, phase
):
    async with open_world(tmp_path / "state") as world:
        work = await planned(await world.spawn())
        _, gate = await work.mid_turn()
        if not summarised_first:
            gate.subject.say(PASS)
        gate.subject.item("contextCompaction")
        gate.subject._answer(PASS if summarised_first else "")
        work.server.crash()
        world.codex.enqueue(DEFECT)
        assert state(await work.call("resume", await world.spawn()))[0] == phase
