"""Whether the present content has a passing review. It runs in git hooks, so it imports no trio."""

from typing import Literal

from codex_workflow.store.store import Store
from codex_workflow.workflow.record import Workflow
from codex_workflow.workflow.text import counted, one_line
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.base import Model
from codex_workflow_protocol.views import Coverage

_RECENT = 20  # passes that a partial commit is compared with


class Verification(Model):
    state: Literal["passed", "blocking", "stale", "unreviewed"]
    message: str
    fingerprint: str
    workflow_id: str | None = None
    coverage: Coverage | None = None
    waived: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # open findings that do not block
    not_covered: tuple[str, ...] = ()  # uncommitted before the review's baseline, so no part of it


def verify(store: Store, workspaces: Workspaces, cwd: str, staged: bool) -> Verification:
    root = workspaces.root(cwd)
    content = workspaces.staged(root) if staged else workspaces.fingerprint(root)
    record = store.records.last_judged(root, content)
    if record is None and staged:
        record = _review_of_commit(store, workspaces, root, content)
    if record is None:
        return _unverified(store, root, content, staged)
    if not record.cleared:
        why = (
            counted(len(record.ledger.blockers), "blocking item") if record.ledger.blockers else record.phase
        )
        message = f"This content was reviewed and has not passed ({why})."
        return Verification(state="blocking", message=message, fingerprint=content, workflow_id=record.id)
    assert record.coverage
    return Verification(
        state="passed",
        message=f"This content passed review at {record.rounds[-1].at}.",
        fingerprint=content,
        workflow_id=record.id,
        coverage=record.coverage,
        waived=tuple(item.id for item in record.ledger.waivers),
        notes=tuple(f"{entry.id}: {one_line(entry.title)}" for entry in record.ledger.open),
        not_covered=_not_covered(workspaces, record, content),
    )


def _changed_in(record: Workflow) -> set[str]:
    assert record.coverage
    return {*record.coverage.reviewed, *(omission.path for omission in record.coverage.omitted)}


def _not_covered(workspaces: Workspaces, record: Workflow, content: str) -> tuple[str, ...]:
    if record.mode == "review_only":
        return ()
    head = workspaces.base(record.root, None)
    dirty_before = set(workspaces.changed_paths(record.root, head, record.baseline)) - _changed_in(record)
    return tuple(sorted(dirty_before))


def _review_of_commit(store: Store, workspaces: Workspaces, root: str, staged: str) -> Workflow | None:
    """A commit may leave out files that the reviewed change never touched, such as scratch files."""
    committed = set(workspaces.changed_paths(root, workspaces.base(root, None), staged))
    for record in store.records.recent(root=root, limit=_RECENT):
        if record.cleared and record.fingerprint and record.mode == "planned":
            differing = set(workspaces.changed_paths(root, record.fingerprint, staged))
            if differing.isdisjoint(committed | _changed_in(record)):
                return store.records.last_judged(root, record.fingerprint)
    return None


def _unverified(store: Store, root: str, content: str, staged: bool) -> Verification:
    latest = next(
        (record for record in store.records.recent(root=root, limit=_RECENT) if record.rounds), None
    )
    remedy = "Stage exactly what was reviewed, or run" if staged else "Run"
    if latest and latest.cleared:
        what = "What is staged differs from what" if staged else "The files have changed since they"
        message = f"{what} passed review. {remedy} `codex-workflow review`."
        return Verification(state="stale", message=message, fingerprint=content, workflow_id=latest.id)
    message = f"This content has no review. {remedy} `codex-workflow review`."
    return Verification(state="unreviewed", message=message, fingerprint=content)
