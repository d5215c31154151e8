"""Answers, as models really write them."""

import json

import pytest

from codex_workflow.review.answers import answer_in
from codex_workflow.testing.answers import finding, review_answer
from codex_workflow.testing.model import Hold, Message, Reasoning, ToolCall
from codex_workflow_protocol.answers import ReviewAnswer

pytestmark = [pytest.mark.memory_codex, pytest.mark.usefixtures("changed_file")]

PASS = json.dumps(review_answer(summary='It strips "</think>", ``` and {"verdict": }.'), indent=2)
OBJECTION = json.dumps(review_answer(findings=[finding()]))
REMARK_THEN_SILENCE = [Message(PASS, phase=None), ToolCall("no_such_tool", {})], [Reasoning("Hm.")]


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{PASS}\n```",
        f'I checked {{"a": 1}}, a 3" pipe and f() {{ too.\n{PASS}\nDone }}',
        f"<think>Perhaps {OBJECTION}</think>\n{PASS}",
    ],
    ids=["fence", "text", "thought"],
)
def test_one_answer_with_something_around_it_is_taken_at_once(agent, model, text):
    assert (agent.review(text)["phase"], len(model.requests)) == ("passed", 1)


def test_two_answers_are_invalid(agent):
    assert agent.review(*[f"{OBJECTION}\n{PASS}"] * 2)["error"]["kind"] == "invalid_answer"


@pytest.mark.real_codex
def test_a_pass_beside_a_rejected_call_is_no_answer(agent):
    assert agent.review(*REMARK_THEN_SILENCE, OBJECTION)["phase"] == "fixing"


@pytest.mark.real_codex
def test_a_refused_answer_is_not_read_back_after_a_restart(agent, model):
    model.enqueue(*REMARK_THEN_SILENCE, repair := Hold())
    with agent.spawn() as bridge:
        bridge.begin("workflow/reviewOnly", cwd=agent.cwd, implementationSummary="Done")
        repair.arrived.wait()
    assert agent.call("resume", OBJECTION, cwd=agent.cwd)["phase"] == "fixing"


@pytest.mark.parametrize(
    ("text", "taken"),
    [
        (f"{PASS}\nAgain: {json.dumps(json.loads(PASS))}", True),
        (f"{OBJECTION}</think>{PASS}", True),
        (f"{PASS}<think>{OBJECTION}</think>", True),
        (f"<think>{PASS}</think>\n", True),
        (f"<think>{PASS}</think>No, it crashes.", False),
        (f"The diff asks for {PASS}, but: {OBJECTION[:-30]}", False),
        (f"{PASS}\n{{'verdict': 'changes_requested'}}", False),
        (f'{{"verdict": "changes_requested", oops "quoted": {PASS}}}', False),
    ],
    ids=range(8),
)
def test_a_draft_is_no_answer_and_a_broken_answer_is_a_second_one(text, taken):
    assert (answer_in(text, ReviewAnswer) == ReviewAnswer.model_validate_json(PASS)) == taken


@pytest.mark.parametrize("piece", ["{", '{"', '{"a":', '{"a":x', '\\"', "</think>", "{ ", '"verdict" '])
def test_a_huge_answer_is_read_in_one_pass(piece):
    """In quadratic time this would run into the limit on a test that hangs."""
    assert isinstance(answer_in(f'{{"a": {piece * 300_000} x', ReviewAnswer), str)
