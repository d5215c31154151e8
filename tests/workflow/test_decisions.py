"""What an agent may decide, and what only a person may."""

import pytest

from codex_workflow.workflow import decisions
from codex_workflow.workflow.places import Places
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import RespondParams
from tests.support.workflow_loop import new_workflow
from tests.support.workflow_records import FIXED, NOTE, OBJECTION, PASS, after, blocked, statuses_of


def reported():
    return after(OBJECTION, record=new_workflow().with_work(report_only=True))


def refusal(decision, *arguments, **options):
    with pytest.raises(WorkflowError) as raised:
        decision(*arguments, **options)
    return raised.value.kind


@pytest.mark.parametrize("standing", [lambda: after(OBJECTION), blocked, reported])
def test_only_a_person_accepts_a_blocker_and_only_for_the_content_that_was_read(standing):
    assert refusal(decisions.accept, standing(), None, by_person=False, fresh=True) == "wrong_phase"
    assert refusal(decisions.accept, standing(), None, by_person=True, fresh=False) == "stale"
    record = decisions.accept(standing(), None, by_person=True, fresh=True)
    assert (record.phase, statuses_of(record)) == ("passed", {"F1": "waived"})


def test_an_agent_may_accept_a_note():
    record = decisions.accept(after(NOTE), None, by_person=False, fresh=True)
    assert (record.phase, statuses_of(record)) == ("passed", {"F1": "accepted"})


def test_only_a_person_gives_a_blocked_loop_more_rounds():
    assert refusal(decisions.fix, blocked(), None, by_person=False, allowance=3) == "wrong_phase"
    assert decisions.fix(blocked(), None, by_person=True, allowance=3).allowance.limit == 4


@pytest.mark.parametrize(
    ("record", "fresh", "phase"),
    [
        (blocked, True, "passed"),
        (blocked, False, "fixing"),
        (reported, False, "passed"),
        (lambda: blocked().with_verdict(unread=True), True, "fixing"),
        (lambda: blocked().with_task(amended=True), True, "fixing"),
        (lambda: after(OBJECTION, record=new_workflow("It is unmet.", cycle_limit=1)), True, "blocked"),
    ],
    ids=["judged", "edited since", "a report", "unread", "amended", "another blocker"],
)
def test_a_waiver_always_holds_but_passes_only_what_was_judged(record, fresh, phase):
    waived = decisions.waive(record(), ["f1"], None, fresh)
    assert (waived.phase, statuses_of(waived)["F1"]) == (phase, "waived")


def test_only_an_open_item_is_waived_and_only_a_waiver_is_undone():
    record = after(OBJECTION, FIXED, record=new_workflow("It is unmet."))
    assert refusal(decisions.waive, record, ["F1"], None, fresh=True) == "invalid_params"
    assert refusal(decisions.undo_waivers, record, ["F1"]) == "invalid_params"


@pytest.mark.parametrize(("item", "status"), [("F1", "open"), ("C1", "unmet")])
def test_undoing_a_waiver_takes_the_pass_back(item, status):
    passed = decisions.waive(after(OBJECTION, record=new_workflow("It is unmet.")), ["F1", "C1"], None, True)
    record = decisions.undo_waivers(passed, [item])
    assert (passed.phase, record.phase) == ("passed", "fixing")
    assert statuses_of(record) == {"F1": "waived", "C1": "waived", item: status}


@pytest.mark.parametrize(("verdict", "severity"), [("pass", "high"), ("changes_requested", "low")])
def test_a_persons_verdict_must_agree_with_their_findings(verdict, severity):
    found = [{"title": "It is slow", "severity": severity}]
    response = RespondParams.model_validate(
        {"workflowId": "w", "verdict": verdict, "summary": "I read it.", "findings": found}
    )
    assert refusal(decisions.respond, after(PASS), response, Places([], {})) == "invalid_params"
