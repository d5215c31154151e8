"""The oracle of `week` holds for seeded weeks, and objects to each known kind of false pass."""

import pytest

from codex_workflow.engine import presenting
from codex_workflow.review import pinning
from codex_workflow.review.audit import Audit
from codex_workflow.store import records
from codex_workflow.store.findings import Findings
from codex_workflow.workflow.changes import Edit
from codex_workflow.workspace.snapshot.merging import Merger
from tests.simulation.broken_rules import forget_how_a_turn_began
from tests.simulation.week.playing import Broken, play


@pytest.mark.parametrize("seed", [0, 25, 64, 73])
def test_the_oracle_holds(tmp_path, seed):
    play(tmp_path.resolve(), seed, in_memory=seed != 0)


def trust_a_pass_after_a_failed_review(monkeypatch):
    moved = presenting.moved_since_verdict

    async def unless_failed(services, record):
        return None if record.error else await moved(services, record)

    monkeypatch.setattr(presenting, "moved_since_verdict", unless_failed)


def overlook_removals(monkeypatch):
    left_by = Audit.left_by

    def with_new_lines(audit, replay):
        counts = audit.merger.versions.counts
        return [edit for edit in left_by(audit, replay) if counts(edit.after) - counts(edit.before)]

    monkeypatch.setattr(Audit, "left_by", with_new_lines)


def take_a_rename_for_a_new_file(monkeypatch):
    apply = Merger._apply

    def as_two_edits(merger, files, edit, *others):
        if edit.source and not merger.version(files, edit.source):
            edit = Edit(edit.path, None, edit.after)
        apply(merger, files, edit, *others)

    monkeypatch.setattr(Merger, "_apply", as_two_edits)


def forget_the_blockers_of_other_workflows(monkeypatch):
    monkeypatch.setattr(Findings, "about", lambda *arguments: {})


@pytest.mark.parametrize(
    ("mutate", "steps", "rule"),
    [
        (trust_a_pass_after_a_failed_review, "edit passing edit failing", "no pass is fresh"),
        (
            overlook_removals,
            "edit:shared.txt passing commit teammate:shared.txt merge_ours",
            "no unread removal",
        ),
        (take_a_rename_for_a_new_file, "edit:x.txt commit rename:x.txt passing commit", "no unread addition"),
        (
            forget_the_blockers_of_other_workflows,
            "plan edit blocking plan edit passing",
            "no blocker vanishes",
        ),
    ],
)
def test_the_oracle_objects_to_a_false_pass(tmp_path, monkeypatch, mutate, steps, rule):
    play(tmp_path.resolve() / "sound", 0, steps.split(), in_memory=True)
    mutate(monkeypatch)
    with pytest.raises(Broken, match=rule):
        play(tmp_path.resolve() / "mutated", 0, steps.split(), in_memory=True)


def test_the_oracle_holds_for_a_plan_in_parts_with_subagents(tmp_path):
    steps = (
        "edit turn commit split edit:x.txt edit:x.txt part land edit:y.txt short land "
        "subagent:detached turn:edit part:block recap turn fix part land gather whole"
    )
    totals = play(tmp_path.resolve(), 0, steps.split(), in_memory=True).totals
    reached = (
        "parts that verify had to accept",
        "landed parts that were verified again",
        "rounds that were spared a part",
        "parts of subagents",
        "plans that passed after a part",
        "nudges for edits",
        "nudges for a loop",
        "recaps with blockers",
    )
    assert [name for name in reached if not totals[name]] == []


def store_no_pass_for_a_part(monkeypatch):
    monkeypatch.setattr(records, "has_new_pass", lambda before, after: after.passed)


def blame_an_earlier_part(monkeypatch):
    monkeypatch.setattr(pinning._Facts, "parts_passed", lambda facts: None)


def read_every_part_again(monkeypatch):
    monkeypatch.setattr(pinning._Facts, "_start", lambda facts: None)


def take_the_next_part_for_read(monkeypatch):
    monkeypatch.setattr(pinning._Facts, "has_unread_text", lambda facts: False)


@pytest.mark.parametrize(
    ("mutate", "steps", "rule"),
    [
        (store_no_pass_for_a_part, "split edit:x.txt part", "a part that passed is accepted"),
        (blame_an_earlier_part, "split edit:x.txt edit:x.txt part land edit:y.txt short", "stays accepted"),
        (read_every_part_again, "split edit:x.txt part edit:y.txt part", "shows only what is new"),
        (take_the_next_part_for_read, "split edit:x.txt part edit:y.txt part", "unread line"),
        (forget_how_a_turn_began, "edit turn", "a turn with no edit"),
    ],
)
def test_the_oracle_objects_to_a_fault_in_parts_or_turns(tmp_path, monkeypatch, mutate, steps, rule):
    mutate(monkeypatch)
    with pytest.raises(Broken, match=rule):
        play(tmp_path.resolve(), 0, steps.split(), in_memory=True)
