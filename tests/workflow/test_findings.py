"""What the repository learns from one workflow, and what another takes up."""

import pytest

from codex_workflow.workflow import decisions, findings, jobs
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
    learnt,
    statuses_of,
)


def known_as(status="open", **fields):
    """The blocker `w:F1`, on which a third workflow has had the latest word."""
    found = learnt(None, after(OBJECTION))["w:F1"]
    return found.but(**{"workflow_id": "third", "entry": found.entry.but(status=status)} | fields)


def test_a_blocker_is_kept_with_its_place_and_its_rounds_and_a_note_is_not():
    [found] = learnt(None, after(OBJECTION), last_pass=7).values()
    [seen] = found.sightings
    assert (found.key, found.path, found.rounds_left) == ("w:F1", "part0", CYCLES - 1)
    assert (seen.baseline, seen.content, seen.file, seen.after) == ("baseline", "content", "part0", 7)
    assert learnt(None, after(NOTE)) == {}


@pytest.mark.parametrize(
    ("next_round", "sightings"),
    [
        (lambda record: after(PASS, record=record), [("content", 5)]),
        (lambda record: after(PASS, record=record, content="edited"), [("content", 0), ("edited", 5)]),
        (lambda record: after(FIXED, record=record, content="edited"), [("content", 0)]),
        (after_no_model, [("content", 0)]),
    ],
    ids=["the same content", "other content", "fixed", "no model"],
)
def test_a_blocker_is_sighted_wherever_a_reviewer_leaves_it_open(next_round, sightings):
    first = after(OBJECTION)
    found = learnt(first, next_round(first), known=learnt(None, first), last_pass=5)["w:F1"]
    assert [(seen.content, seen.after) for seen in found.sightings] == sightings


@pytest.mark.parametrize(
    ("by_person", "expected"),
    [
        (False, {"w:F1": ("open", CYCLES - 1), "w:C1": ("open", 0)}),
        (True, {"w:F1": ("open", None), "w:C1": ("withdrawn", None)}),
    ],
)
def test_only_a_persons_cancel_renews_rounds_or_drops_a_criterion(by_person, expected):
    record = after(OBJECTION, record=new_workflow("It is unmet."))
    known = learnt(None, record, jobs.cancel(record, by_person))
    assert {key: (each.entry.status, each.rounds_left) for key, each in known.items()} == expected


def test_a_deadlock_leaves_no_rounds_until_a_person_gives_some():
    record = after(OBJECTION)
    stuck = record.on("deadlock")
    assert learnt(None, record, stuck)["w:F1"].rounds_left == 0
    assert learnt(None, blocked(), decisions.fix(blocked(), None, True, 5))["w:F1"].rounds_left == 5


@pytest.mark.parametrize("answer", [PASS, FIXED])
def test_no_round_elsewhere_ends_a_waiver(answer):
    record, known = after(OBJECTION), {"w:F1": known_as("waived")}
    assert learnt(record, after(answer, record=record), known=known) == known


def test_an_undo_ends_a_waiver_for_the_repository():
    record = after(OBJECTION)
    waived = decisions.waive(record, ["F1"], None, fresh=True)
    saves = (None, record, waived, decisions.undo_waivers(waived, ["F1"]))
    assert [learnt(*saves[:end])["w:F1"].entry.status for end in (3, 4)] == ["waived", "open"]


@pytest.mark.parametrize(("theirs", "ours"), [("open", "open"), ("resolved", "open"), ("waived", "waived")])
def test_a_finding_that_is_due_is_taken_up_once_under_its_own_key(theirs, ours):
    due = known_as(theirs)
    record = findings.taken_up(after(NOTE, record=another()), {due.key: due}, [due])
    assert [(e.id, record.key_of(e), e.status) for e in record.ledger.entries[1:]] == [("F2", "w:F1", ours)]
    assert findings.taken_up(record, {due.key: due}, [due]) == record


@pytest.mark.parametrize(
    ("ours", "theirs", "is_due", "expected"),
    [
        ("open", "waived", False, "waived"),
        ("open", "withdrawn", False, "withdrawn"),
        ("open", "resolved", False, "open"),
        ("waived", "open", False, "open"),
        ("resolved", "open", True, "open"),
        ("resolved", "open", False, "resolved"),
    ],
)
def test_a_waiver_holds_everywhere_but_a_fix_only_where_it_was_made(ours, theirs, is_due, expected):
    record, other = after(OBJECTION), known_as(theirs)
    record = record.but(ledger=record.ledger.but(entries=(record.ledger.entries[0].but(status=ours),)))
    assert statuses_of(findings.taken_up(record, {other.key: other}, [other] * is_due)) == {"F1": expected}


@pytest.mark.parametrize(
    ("due", "left"),
    [
        ([{"rounds_left": 1}, {"rounds_left": 0}], 0),
        ([{"rounds_left": 1}], 1),
        ([{"rounds_left": 9}], CYCLES - 1),
        ([{"rounds_left": None}], CYCLES - 1),
        ([{"rounds_left": 0, "status": "waived"}], CYCLES - 1),
        ([{"rounds_left": 0, "workflow_id": "w"}], CYCLES - 1),
    ],
)
def test_a_workflow_has_no_more_rounds_than_a_blocker_that_it_takes_up(due, left):
    allowance = findings.with_fewest_rounds(after(OBJECTION), [known_as(**each) for each in due]).allowance
    assert allowance.limit - allowance.used == left
