"""The oracle of `week` holds for seeded weeks, and objects to each known kind of false pass."""

import pytest

from codex_workflow.engine import presenting
from codex_workflow.review.audit import Audit
from codex_workflow.store.findings import Findings
from codex_workflow.workflow.changes import Edit
from codex_workflow.workspace.snapshot.merging import Merger
from tests.everyday.week import Broken, play


@pytest.mark.parametrize("seed", [0, 25, 64, 73, 79])
def test_the_oracle_holds(tmp_path, seed):
    play(tmp_path.resolve(), seed)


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
    play(tmp_path.resolve() / "sound", 0, steps.split())
    mutate(monkeypatch)
    with pytest.raises(Broken, match=rule):
        play(tmp_path.resolve() / "mutated", 0, steps.split())
