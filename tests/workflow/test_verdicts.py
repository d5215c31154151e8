"""From the ledger to the next phase, and the bounds of the loop."""

import pytest

from codex_workflow.testing.answers import met, review_answer
from codex_workflow.workflow import verdicts
from codex_workflow.workflow.flags import BLANK_FLAG
from codex_workflow.workflow.record import Ledger
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import Dispute
from tests.support.workflow_loop import CYCLES, new_workflow
from tests.support.workflow_records import (
    FIXED,
    NOTE,
    OBJECTION,
    PASS,
    after,
    after_no_model,
    another,
    blocked,
)


@pytest.mark.parametrize(
    ("answers", "in_a_loop", "in_a_report"),
    [
        ([PASS], "passed", "passed"),
        ([NOTE], "waiting_review_decision", "passed"),
        ([OBJECTION], "fixing", "reported"),
    ],
)
def test_the_ledger_decides_the_phase(answers, in_a_loop, in_a_report):
    report = new_workflow(cycle_limit=1).with_work(report_only=True)
    assert (after(*answers).phase, after(*answers, record=report).phase) == (in_a_loop, in_a_report)


@pytest.mark.parametrize(("last", "phase"), [(PASS, "blocked"), (FIXED, "passed")])
def test_the_last_round_passes_or_asks_a_person(last, phase):
    record = after(OBJECTION, *[PASS] * (CYCLES - 2))
    assert (record.phase, after(last, record=record).phase) == ("fixing", phase)


def test_a_dispute_that_is_upheld_twice_asks_a_person_although_rounds_are_left():
    once = after(PASS, record=after(OBJECTION, record=new_workflow(cycle_limit=9)), disputes={"F1": "No."})
    twice = after(PASS, record=once, disputes={"F1": "Still no."})
    assert (once.phase, twice.phase) == ("fixing", "blocked")
    assert [verdicts.has_new_dispute(once, {"F1": why}) for why in ("No.", "Still no.")] == [False, True]


def test_a_round_with_no_model_does_not_judge_an_amended_task():
    amended = new_workflow().with_task(amended=True)
    unjudged, judged = after_no_model(amended), after(PASS, record=amended)
    assert (unjudged.task.amended, unjudged.phase) == (True, "fixing")
    assert (judged.task.amended, judged.phase) == (False, "passed")


def test_a_round_with_no_model_is_counted_only_if_a_file_blocks():
    flagged = new_workflow().but(ledger=Ledger(entries=(BLANK_FLAG.but(id="F1", kind="unread", file="a"),)))
    assert after_no_model(new_workflow()).allowance.used == 0
    assert after_no_model(after(OBJECTION)).allowance.used == 1
    assert after_no_model(flagged).allowance.used == 1
    assert after_no_model(flagged, unread=True).allowance.used == 0


def test_an_empty_ledger_does_not_pass_what_nobody_has_read():
    assert after_no_model(new_workflow(), unread=True).phase == "fixing"
    assert verdicts.conclude(new_workflow()).phase == "fixing"


@pytest.mark.parametrize(
    ("answer", "counted", "phase"),
    [(OBJECTION, True, "blocked"), (OBJECTION, False, "fixing"), (NOTE, True, "waiting_review_decision")],
)
def test_an_agents_second_repeat_of_a_blocker_asks_a_person(answer, counted, phase):
    record = after(answer)
    once = verdicts.repeat(record, counted)
    assert (once.phase, verdicts.repeat(once, counted).phase) == (record.phase, phase)


@pytest.mark.parametrize(("cycles", "left"), [(None, 1), (5, 5)])
def test_reopening_gives_one_round_or_a_fresh_allowance(cycles, left):
    record = verdicts.reopen(blocked(), cycles)
    assert (record.phase, record.allowance.limit - record.allowance.used) == ("fixing", left)


def test_only_disputes_of_unsettled_items_are_heard():
    disputes = [Dispute(id="f1", reason="One."), Dispute(id="F1", reason="Two.")]
    assert verdicts.check_disputes(after(OBJECTION), disputes) == {"F1": "One.\nTwo."}
    assert verdicts.check_disputes(after(OBJECTION, FIXED), disputes) == {}
    with pytest.raises(WorkflowError, match="no finding or criterion F1"):
        verdicts.check_disputes(after(PASS), disputes)


def test_a_failed_check_cannot_be_disputed():
    record = after(OBJECTION)
    record = record.but(ledger=record.ledger.but(entries=(record.ledger.entries[0].but(kind="check"),)))
    with pytest.raises(WorkflowError, match="has not passed"):
        verdicts.check_disputes(record, [Dispute(id="F1", reason="It is flaky.")])


def test_an_adopted_verdict_keeps_the_identity_of_its_findings_and_what_it_settled():
    source = after(OBJECTION | {"criteria": met("C1")}, record=new_workflow("It works."))
    record = verdicts.adopt(another(), source)
    assert [record.key_of(item) for item in record.ledger.blockers] == ["w:F1"]
    assert (record.fingerprint, list(record.verdict.settled)) == ("content", ["w:C1"])


def test_a_criterion_that_the_reviewer_does_not_confirm_blocks():
    answers = (PASS, review_answer(criteria=met("C1")))
    assert [after(each, record=new_workflow("It works.")).phase for each in answers] == ["fixing", "passed"]
