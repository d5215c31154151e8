"""A pass: the proof that one change was read and that nothing blocked it. Once stored, it never changes."""

from collections.abc import Iterable, Sequence

from codex_workflow.workflow.changes import SECRET, Edit, FileChange
from codex_workflow.workflow.record import Change, ReviewJob, Workflow
from codex_workflow.workflow.text import one_line
from codex_workflow_protocol.views import Amendment, Check, Coverage

_STEPS_KEPT = 4


class Pass(Change):
    number: int = 0  # given by the store; a later pass has a higher one
    workflow_id: str
    at: str
    by: str  # as in `Review`
    model: str | None = None
    effort: str | None = None
    quick: bool = False
    demands: str | None = None  # see `Workflow.demands`
    scope: str  # what the review took as the change, in words
    coverage: Coverage
    checks: tuple[Check, ...] = ()  # on the tree `new`, without their output
    waivers: dict[str, str]  # the id of each waived item, by its key
    notes: tuple[str, ...] = ()
    amendments: tuple[Amendment, ...] = ()


def passes_of(record: Workflow) -> list[Pass]:
    """What a workflow in which nothing blocks has passed: its latest steps, and last its whole change."""
    verdict, last = record.verdict, record.rounds[-1]
    if not (verdict.read and verdict.coverage):
        return []
    model, effort = (last.by == "reviewer" and record.reviewer.chosen) or (None, None)
    settled = (record.key_of(item) for item in record.ledger.items if item.status in ("resolved", "met"))
    whole = Pass(
        **dict(verdict.read.but(settled=tuple(dict.fromkeys([*settled, *verdict.settled])))),
        workflow_id=record.id,
        at=last.at,
        by=last.by,
        model=model,
        effort=effort,
        quick=verdict.quick,
        demands=record.demands,
        scope=_scope(record),
        coverage=verdict.coverage,
        checks=tuple(check.but(output="", baseline_output="") for check in verdict.checks),
        waivers={record.key_of(item): item.id for item in record.ledger.waivers},
        notes=tuple(f"{entry.id}: {one_line(entry.title)}" for entry in record.ledger.open),
        amendments=tuple(Amendment(**dict(amendment)) for amendment in record.task.amendments),
    )
    return [*(whole.but(**dict(step)) for step in verdict.steps), whole]


def doubted_content(record: Workflow) -> str | None:
    """The content whose pass is in question, because its task was amended or it is being reviewed again."""
    is_again = (
        isinstance(record.job, ReviewJob)
        and record.job.needs_model
        and record.work.submitted == record.fingerprint
    )
    return record.fingerprint if is_again or (record.task.amended and not record.allowance.renewed) else None


def _scope(record: Workflow) -> str:
    if description := record.verdict.selection.description:
        return description
    if record.task.planned:
        return "the changes since the task began"
    base = record.work.base_ref
    return f"the changes since {base}" if base else "the changes that were uncommitted"


def covered(changes: Iterable[FileChange]) -> tuple[Edit, ...]:
    """The edits that a pass of these changes is for. The user's own secret files are no part of it."""
    return tuple(c.edit for c in changes if c.edit and (c.omitted != SECRET or c.held))


def steps_after(earlier: Sequence[Change], step: Change, whole: Change) -> tuple[Change, ...]:
    """`step`, and each of the earlier steps continued by it, if that leads to the files that were judged."""
    judged = {(edit.path, edit.after) for edit in (*whole.edits, *step.edits)}
    steps = filter(None, (*(_continued(first, step) for first in earlier), step))
    sound = (each for each in steps if each.edits and all((e.path, e.after) in judged for e in each.edits))
    return tuple(sound)[-_STEPS_KEPT:]


def _continued(first: Change, second: Change) -> Change | None:
    edits = {edit.path: edit for edit in first.edits}
    names = {name for edit in first.edits for name in edit.names}
    for edit in second.edits:
        if not names.isdisjoint(edit.names):
            earlier = edits.get(edit.path)
            if not earlier or earlier.source or edit.source or earlier.after != edit.before:
                return None
            edit = edit._replace(before=earlier.before)
        edits[edit.path] = edit
    changed = (edit for edit in edits.values() if edit.source or edit.before != edit.after)
    return first.but(new=second.new, edits=tuple(changed))
