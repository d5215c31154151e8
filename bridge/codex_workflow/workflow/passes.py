"""A pass: the proof that one change was read and that nothing blocked it. Once stored, it never changes."""

from collections.abc import Iterable, Sequence

from codex_workflow.workflow.changes import Edit, FileChange
from codex_workflow.workflow.omissions import SECRET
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
    round: int = 0  # its round's number, so that a later verdict on the same change is another pass
    quick: bool = False
    partial: bool = False
    later: tuple[str, ...] = ()  # the criteria that it left to later parts of its plan
    demands: str | None = None  # see `Workflow.demands`
    scope: str  # what the review took as the change, in words
    coverage: Coverage
    checks: tuple[Check, ...] = ()  # on the tree `new`, without their output
    waivers: dict[str, str]  # the id of each waived item, by its key
    notes: tuple[str, ...] = ()
    amendments: tuple[Amendment, ...] = ()


def has_new_pass(before: Workflow | None, after: Workflow) -> bool:
    if not (before and before.cleared and after.cleared):
        return after.cleared
    return (before.rounds, before.passed) != (after.rounds, after.passed)


def passes_of(record: Workflow) -> list[Pass]:
    """The passes to store for a workflow in which nothing blocks: `Verdict.steps`, then the whole change."""
    verdict, last = record.verdict, record.rounds[-1]
    if not (verdict.read and verdict.coverage):
        return []
    model = effort = None
    if last.by == "reviewer" and record.reviewer.chosen:
        model, effort = record.reviewer.chosen
    settled = (record.key_of(i) for i in record.ledger.items if i.status in ("resolved", "met", "later"))
    whole = Pass(
        **dict(verdict.read.but(settled=tuple(dict.fromkeys([*settled, *verdict.settled])))),
        workflow_id=record.id,
        at=last.at,
        by=last.by,
        model=model,
        effort=effort,
        round=len(record.rounds),
        quick=verdict.quick,
        partial=verdict.partial,
        later=tuple(f"{criterion.id}: {one_line(criterion.text, 200)}" for criterion in record.ledger.later),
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
    is_amended = record.task.amended and not record.allowance.renewed
    return record.doubted or (record.fingerprint if is_again or is_amended else None)


def _scope(record: Workflow) -> str:
    if description := record.verdict.selection.description:
        return description
    if record.task.planned:
        return "the changes since the task began"
    base = record.work.base_ref
    return f"the changes since {base}" if base else "the changes that were uncommitted"


def covered(changes: Iterable[FileChange]) -> tuple[Edit, ...]:
    """The edits that a pass of these changes covers. That leaves out secret files, unless they are held."""
    return tuple(c.edit for c in changes if c.edit and (c.omitted != SECRET or c.held))


def steps_after(earlier: Sequence[Change], step: Change, whole: Change) -> tuple[Change, ...]:
    """The new value of `Verdict.steps`, after a round that has read `step`.

    If an earlier step went from A to B and this one goes from B to C, the result is A to C, and B to C. A
    step is kept only if each of its files ends at the version that this round judged.
    """
    judged = {(edit.path, edit.after) for edit in (*whole.edits, *step.edits)}
    steps = filter(None, (*(_continued(first, step) for first in earlier), step))
    sound = (each for each in steps if each.edits and all((e.path, e.after) in judged for e in each.edits))
    return tuple(sound)[-_STEPS_KEPT:]


def _continued(first: Change, second: Change) -> Change | None:
    """The two changes as one. None if `second` does not simply go on from the files that `first` left."""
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
