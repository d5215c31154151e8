"""What a pass is for, and what it records."""

import pytest

from codex_workflow.testing.answers import met
from codex_workflow.workflow import decisions, jobs, verdicts
from codex_workflow.workflow.changes import Edit, FileChange
from codex_workflow.workflow.choice import asks_anew
from codex_workflow.workflow.omissions import EXCLUDED, SECRET
from codex_workflow.workflow.passes import covered, doubted_content, passes_of, steps_after
from codex_workflow.workflow.record import Change
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Check
from tests.support.workflow_loop import new_workflow
from tests.support.workflow_records import FIXED, NOTE, OBJECTION, PASS, after, after_no_model, request


def change(*edits, old="old", new="new"):
    """`a12` takes the file `a` from version 1 to version 2, and `b12a` also renames `a` to `b`."""
    return Change(old=old, new=new, edits=tuple(Edit(*edit) for edit in edits))


def spelt(changes):
    return [" ".join("".join(filter(None, edit)) for edit in each.edits) for each in changes]


def test_a_pass_records_what_was_settled_waived_and_left_open():
    fixed = after(OBJECTION, FIXED | {"criteria": met("C1")}, record=new_workflow("It is met.", "It is not."))
    [given] = passes_of(decisions.waive(fixed, ["C2"], None, fresh=True))
    assert (given.old, given.new) == ("baseline", "content")
    assert (given.settled, given.waivers) == (("w:F1", "w:C1"), {"w:C2": "C2"})
    [noted] = passes_of(after(NOTE))
    assert (noted.settled, noted.notes) == ((), ("F1: Empty input crashes",))


def test_a_pass_names_a_model_only_if_one_gave_it():
    record = new_workflow().with_thread("reviewer", chosen=("large", "high"))
    read = after(PASS, record=record)
    given = [passes_of(each)[0] for each in (read, after_no_model(verdicts.reopen(read)))]
    assert [(p.by, p.model, p.effort) for p in given] == [("reviewer", "large", "high"), ("code", None, None)]


def test_a_pass_keeps_no_output_of_a_check():
    check = Check(name="tests", status="passed", seconds=1, output="", command="pytest")
    record = after(PASS).with_verdict(checks=(check.but(output="now", baseline_output="before"),))
    assert passes_of(record)[0].checks == (check,)


def test_each_step_is_a_pass_and_the_whole_change_comes_last():
    record = after(PASS).with_verdict(read=change("a02"), steps=(change("a12"),))
    assert spelt(passes_of(record)) == ["a12", "a02"]
    assert passes_of(record.with_verdict(read=None)) == []


@pytest.mark.parametrize(
    ("fields", "is_covered"),
    [
        ({}, True),
        ({"omitted": "binary"}, True),
        ({"omitted": SECRET}, False),
        ({"omitted": SECRET, "held": True}, True),
        ({"omitted": EXCLUDED, "edit": None}, False),
    ],
)
def test_a_pass_leaves_out_excluded_files_and_the_users_own_secrets(fields, is_covered):
    edit = Edit("a", "1", "2")
    assert covered([FileChange("a", "modified", **{"edit": edit} | fields)]) == (edit,) * is_covered


@pytest.mark.parametrize(
    ("earlier", "step", "whole", "expected"),
    [
        ("a12", "a23", "a03", ["a13", "a23"]),
        ("a12", "b01", "a02 b01", ["a12 b01", "b01"]),
        ("a12", "a21", "a01", ["a21"]),
        ("a12", "a34", "a04", ["a34"]),
        ("a12", "b01", "a05 b01", ["b01"]),
        ("a12", "b23a", "b03a", ["b23a"]),
        ("b12a", "b23", "b03a", ["b23"]),
    ],
    ids=["one file", "two files", "undone", "a gap", "moved on", "then renamed", "renamed before"],
)
def test_steps_are_joined_only_where_nothing_unread_lies_between(earlier, step, whole, expected):
    earlier, step, whole = (change(*each.split()) for each in (earlier, step, whole))
    assert spelt(steps_after([earlier], step, whole)) == expected


@pytest.mark.parametrize(
    ("asked", "doubted"), [({}, "content"), ({"needs_model": False}, None), ({"fingerprint": "edited"}, None)]
)
def test_a_pass_is_in_doubt_while_a_model_reads_the_same_content_again(asked, doubted):
    assert doubted_content(verdicts.queue(verdicts.reopen(after(PASS)), request(**asked))) == doubted


def second_look():
    return verdicts.queue(verdicts.reopen(after(PASS)), request(reopened=True))


def test_an_agent_cannot_get_its_pass_back_by_stopping_a_second_look_that_has_begun():
    begun = jobs.begin(second_look())
    cancelled = jobs.cancel(begun, by_person=False)
    replaced = verdicts.queue(begun, request(fingerprint="edited"))
    assert doubted_content(cancelled) == doubted_content(replaced) == "content"
    assert asks_anew(cancelled, request())


def test_what_ends_the_doubt_of_a_second_look():
    begun = jobs.begin(second_look())
    ended = (
        jobs.cancel(second_look(), by_person=False),  # no model had begun
        jobs.cancel(begun, by_person=True),
        jobs.fail(begun, WorkflowError("cannot_review", "It gave no verdict.")),
        after(PASS, record=begun),
        after(OBJECTION, record=begun),
    )
    assert [doubted_content(each) for each in ended] == [None] * len(ended)


def test_a_pass_is_in_doubt_once_its_task_is_amended():
    record = verdicts.reopen(after(PASS))
    assert (doubted_content(record), doubted_content(record.with_task(amended=True))) == (None, "content")
