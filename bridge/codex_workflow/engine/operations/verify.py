"""Whether the present content has a passing review. It runs in git hooks, so it imports no trio."""

from contextlib import closing
from typing import Literal

from codex_workflow.store.store import Store
from codex_workflow.system.paths import state_dir
from codex_workflow.workflow.changes import OUTSIDE_PATHS
from codex_workflow.workflow.record import MAIN_LANE, Workflow
from codex_workflow.workflow.text import counted, one_line
from codex_workflow.workspace.diff.scope import Scope
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.base import Model
from codex_workflow_protocol.views import Coverage

_STAGED_OTHERWISE = (
    "What is staged is not what passed. Stage all that was reviewed, or run `codex-workflow review --staged`."
)
_RUN = "Run `codex-workflow review`."


class Verification(Model):
    state: Literal["passed", "blocking", "stale", "unreviewed"]
    message: str
    fingerprint: str
    workflow_id: str | None = None
    scope: str | None = None  # what the review took as the change
    coverage: Coverage | None = None
    waived: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # open findings that do not block
    not_covered: tuple[str, ...] = ()  # uncommitted before the review's baseline, so no part of it
    differing: tuple[str, ...] = ()  # otherwise than they were reviewed


def verify(cwd: str, staged: bool) -> Verification:
    with closing(Store(state_dir())) as store:
        return _verify(store, Workspaces(state_dir()), cwd, staged)


def _verify(store: Store, workspaces: Workspaces, cwd: str, staged: bool) -> Verification:
    root = workspaces.root(cwd)
    content = workspaces.staged(root) if staged else workspaces.fingerprint(root)
    record = store.records.last_judged(root, content)
    if record is None:
        record = _latest_judged(store, root)
        if not (record and record.cleared):
            message = f"This content has no passing review. {_RUN}"
            return Verification(state="unreviewed", message=message, fingerprint=content)
        differing = _differing(workspaces, record, content) if staged else _moved(workspaces, record)
        if differing:
            message = _STAGED_OTHERWISE if staged else f"The files have changed since they passed. {_RUN}"
            return Verification(
                state="stale",
                message=message,
                fingerprint=content,
                workflow_id=record.id,
                differing=differing,
            )
    # A pass in one workflow does not answer the findings that another still has on the same content.
    others = store.records.judged(root, record.fingerprint)
    record = next((other for other in others if other.ledger.blockers and other.phase != "cancelled"), record)
    if blockers := record.ledger.blockers:
        message = f"This content was reviewed and has {counted(len(blockers), 'blocking item')}."
        return Verification(state="blocking", message=message, fingerprint=content, workflow_id=record.id)
    if not (record.cleared or record.phase == "cancelled"):  # cancelling a loop undoes no verdict
        message = f"The review of this content is unfinished. {_RUN}"
        return Verification(state="unreviewed", message=message, fingerprint=content, workflow_id=record.id)
    assert record.coverage
    if unread := _left_outside(workspaces, record, content, staged):
        message = f"The review passed only the paths that it was given, and did not read the rest. {_RUN}"
        return Verification(
            state="unreviewed", message=message, fingerprint=content, workflow_id=record.id, differing=unread
        )
    return Verification(
        state="passed",
        message=f"This content passed review at {record.rounds[-1].at}.",
        fingerprint=content,
        workflow_id=record.id,
        scope=_scope(record),
        coverage=record.coverage,
        waived=tuple(item.id for item in record.ledger.waivers),
        notes=tuple(f"{entry.id}: {one_line(entry.title)}" for entry in record.ledger.open),
        not_covered=_not_covered(workspaces, record),
    )


def _latest_judged(store: Store, root: str) -> Workflow | None:
    records = map(store.records.get, store.records.recent_ids(root=root))
    content = next(
        (
            record.fingerprint
            for record in records
            if record and record.fingerprint and record.lane == MAIN_LANE
        ),
        None,
    )
    return store.records.last_judged(root, content) if content else None


def _scope(record: Workflow) -> str:
    if record.judged.description:
        return record.judged.description
    if record.mode == "planned":
        return "the changes since the task began"
    return (
        f"the changes since {record.base_ref}, as of the first round"
        if record.base_ref
        else "the changes that were uncommitted"
    )


def _changed_in(record: Workflow) -> set[str]:
    assert record.coverage
    return {*record.coverage.reviewed, *(omission.path for omission in record.coverage.omitted)}


def _not_covered(workspaces: Workspaces, record: Workflow) -> tuple[str, ...]:
    head = record.head or record.baseline
    dirty_before = set(workspaces.changed_paths(record.root, head, record.baseline)) - _changed_in(record)
    return tuple(sorted(dirty_before))


def _moved(workspaces: Workspaces, record: Workflow) -> tuple[str, ...]:
    assert record.fingerprint
    return tuple(workspaces.moved_since(record.root, record.fingerprint, Scope((), record.judged.exclude)))


def _left_outside(workspaces: Workspaces, record: Workflow, content: str, staged: bool) -> tuple[str, ...]:
    """The changed paths in `content` that a review of some paths did not cover."""
    judged = record.judged
    if not judged.paths:
        return ()
    assert record.fingerprint
    start, end = (
        (record.head or record.baseline, content) if staged else (record.baseline, record.fingerprint)
    )
    changed, covered = (
        workspaces.changed_paths(record.root, start, end, Scope(paths, judged.exclude))
        for paths in ((), judged.paths)
    )
    return tuple(sorted({*changed} - {*covered}))


def _differing(workspaces: Workspaces, record: Workflow, staged: str) -> tuple[str, ...]:
    """A commit may leave out what the Reviewer did not read, such as a secret or an older scratch file."""
    assert record.fingerprint and record.coverage
    root, scope = record.root, Scope((), record.judged.exclude)
    committed_then = record.head or record.baseline
    matter = {*workspaces.changed_paths(root, committed_then, staged), *record.coverage.reviewed}
    matter |= {o.path for o in record.coverage.omitted if o.reason.startswith(OUTSIDE_PATHS)}
    differing = workspaces.changed_paths(root, record.fingerprint, staged, scope)
    return tuple(path for path in differing if path in matter)
