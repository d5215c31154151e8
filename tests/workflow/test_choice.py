"""What a request for a review leads to."""

from types import SimpleNamespace

import pytest

from codex_workflow.workflow import verdicts
from codex_workflow.workflow.choice import choose
from tests.support.workflow_loop import CYCLES, new_workflow
from tests.support.workflow_records import (
    OBJECTION,
    PASS,
    after,
    another,
    blocked,
    learnt,
    request,
    statuses_of,
)


def choice(record, due=(), twins=(), unchanged=False, unread=True, text=True, **asked):
    facts = SimpleNamespace(
        known=lambda: {each.key: each for each in due},
        due=lambda: due,
        twins=lambda: twins,
        has_unread_text=lambda: unread,
        has_text=lambda: text,
        is_unchanged_since=lambda judged: unchanged,
    )
    return choose(record, record, request(**asked), facts, CYCLES)


def left_by(record):
    return list(learnt(None, record).values())


@pytest.mark.parametrize(
    ("asked", "step"),
    [
        ({}, "join"),
        ({"request": "another summary"}, "round"),
        ({"fingerprint": "edited"}, "round"),
        ({"background": True}, "round"),
        ({"reviewers": (None, None)}, "round"),
        ({"secret_patterns": ("*.key",)}, "round"),
    ],
)
def test_only_the_same_request_joins_an_unfinished_job(asked, step):
    record = verdicts.queue(new_workflow(), request(secret_patterns=()))
    assert choice(record, **{"secret_patterns": ()} | asked).step == step


@pytest.mark.parametrize(
    ("given", "step"),
    [
        ({}, "repeat"),
        ({"unchanged": False}, "round"),
        ({"insists": True}, "round"),
        ({"focus": "locking"}, "round"),
        ({"reviewers": (None, None)}, "round"),
        ({"disputes": {"F1": "It cannot be empty."}}, "round"),
    ],
)
def test_a_stored_verdict_answers_only_the_same_question(given, step):
    assert choice(after(OBJECTION), **{"unchanged": True} | given).step == step


@pytest.mark.parametrize(("by_person", "repeats"), [(False, 1), (True, 0)])
def test_only_an_agents_repeat_is_counted(by_person, repeats):
    assert choice(after(OBJECTION), unchanged=True, by_person=by_person).record.allowance.repeats == repeats


def test_a_verdict_on_content_that_nobody_read_is_not_repeated():
    assert choice(after(OBJECTION).with_verdict(unread=True), unchanged=True).step == "round"


@pytest.mark.parametrize(
    ("record", "given", "step"),
    [
        (another, {}, "checks"),
        (another, {"unread": True}, "round"),
        (another, {"insists": True}, "round"),
        (another, {"insists": True, "text": False}, "checks"),
        (lambda: another().with_task(amended=True), {"text": False}, "round"),
        (lambda: new_workflow("It is unchecked."), {}, "round"),
        (lambda: after(OBJECTION), {}, "round"),
    ],
)
def test_a_model_is_asked_only_for_unread_text_or_an_open_question(record, given, step):
    chosen = choice(record(), **{"unread": False} | given)
    assert (chosen.step, chosen.record.job.needs_model) == (step, step == "round")


@pytest.mark.parametrize(("demands", "step"), [({}, "repeat"), ({"text": "Another task."}, "round")])
def test_a_new_workflow_adopts_a_verdict_unless_it_demands_something_else(demands, step):
    assert choice(another().with_task(**demands), twins=[after(PASS)], unchanged=True).step == step


@pytest.mark.parametrize("is_own", [True, False])
def test_a_pass_is_not_repeated_once_another_workflow_has_found_a_blocker(is_own):
    passed, due = after(PASS), left_by(after(OBJECTION, record=another().but(id="third")))
    chosen = choice(passed if is_own else another(), due, twins=[passed], unchanged=True, unread=False)
    assert (chosen.step, statuses_of(chosen.record)) == ("round", {"F1": "open"})


@pytest.mark.parametrize(
    ("unchanged", "by_person", "step"),
    [(False, False, "person"), (True, False, "person"), (False, True, "round"), (True, True, "repeat")],
)
def test_only_a_person_gets_rounds_for_a_blocker_by_starting_afresh(unchanged, by_person, step):
    chosen = choice(another(), left_by(blocked()), [blocked()], unchanged, by_person=by_person)
    assert (chosen.step, chosen.record.phase == "blocked") == (step, step == "person")
    assert statuses_of(chosen.record) == {"F1": "open"}


def test_work_after_a_pass_gets_a_fresh_allowance():
    record = choice(after(PASS), fingerprint="edited").record
    assert (record.allowance.limit - record.allowance.used, record.job.reopened) == (CYCLES, True)
