"""`reviewHere` and `planHere`: which workflow a person's request goes on with, and when it lets one go.

Open blockers are never dropped on a guess. Commits do not end a loop, since a fix is often committed. A loop
is left only if nothing in it blocks, or on `new`; if it looks like other work, the person is asked.
"""

from collections.abc import Awaitable

from codex_workflow.engine.caller import Caller, anonymous_session
from codex_workflow.engine.operations import decide, plan
from codex_workflow.engine.operations.review import ReviewRequest, review_only
from codex_workflow.engine.presenting import moved_since_verdict, present
from codex_workflow.engine.runtime.supervisor import Supervisor, deadline_of
from codex_workflow.engine.sessions import access
from codex_workflow.review.subject import select
from codex_workflow.store.branch_notes import checkout_of
from codex_workflow.workflow.record import MAIN_LANE, Selection, Workflow
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import (
    DecideParams,
    PlanHereParams,
    ResumeParams,
    ReviewHereParams,
    WorkflowParams,
)
from codex_workflow_protocol.views import View


async def review_here(supervisor: Supervisor, caller: Caller, params: ReviewHereParams) -> View:
    services = supervisor.services
    if params.workflow_id is not None:
        return await _review_named(supervisor, caller, params, params.workflow_id)
    root = await access.root_of(services, params.cwd)
    selection = await services.offload(select, services.workspaces, root, params)
    loop = _Loop(supervisor, caller, root, selection.lane)
    if params.base and loop.latest and loop.latest.active:  # a slip of the keyboard must not close it
        await services.offload(services.workspaces.base, root, params.base)
    if params.new:
        await loop.close()
    elif record := await loop.continued(params):
        return await _next_round(supervisor, caller, params, record, selection)
    if params.disputes:
        raise WorkflowError("invalid_params", "This folder has no unfinished loop, so nothing to dispute.")
    return await loop.afresh(review_only(supervisor, caller, params))


async def plan_here(supervisor: Supervisor, caller: Caller, params: PlanHereParams) -> View:
    loop = _Loop(supervisor, caller, await access.root_of(supervisor.services, params.cwd), MAIN_LANE)
    if (record := loop.latest) and record.active:
        if params.new or record.cleared:
            await loop.close()
        elif record.task == params.task and record.phase == "planning":
            return await plan.resume(supervisor, caller, ResumeParams(workflow_id=record.id))
        elif record.task == params.task and record.mode == "planned":
            return await present(supervisor.services, record)
        else:
            message = f"Workflow {record.id} is unfinished. Add --new to cancel it and start afresh."
            raise WorkflowError("busy", message)
    return await loop.afresh(plan.start(supervisor, caller, params))


async def _review_named(
    supervisor: Supervisor, caller: Caller, params: ReviewHereParams, prefix: str
) -> View:
    services = supervisor.services
    record, selection = access.find_any(services, prefix), None
    other = _differs(record, params)
    if params.staged or params.commit or params.paths:
        selection = await services.offload(select, services.workspaces, record.root, params)
        other = other or ("has another subject" if selection.lane != record.lane else None)
    if other:
        raise WorkflowError("invalid_params", f"Workflow {record.id} {other}. Leave that option out.")
    return await _next_round(supervisor, caller, params, record, selection or record.selection)


async def _next_round(
    supervisor: Supervisor, caller: Caller, params: ReviewHereParams, record: Workflow, selection: Selection
) -> View:
    if record.phase == "blocked":
        return await present(supervisor.services, record)
    if record.phase in ("planning", "waiting_input"):
        raise WorkflowError(
            "wrong_phase",
            f"Workflow {record.id} has no plan yet. Add --new to review without one, "
            f"or finish it: codex-workflow resume {record.id}",
        )
    background = record.origin == "codex_bridge"  # its session is told the verdict too
    request = ReviewRequest(supervisor, caller, params, params.disputes, background, selection)
    return await request.next_round(record.id, deadline_of(caller, params))


def _differs(record: Workflow, params: ReviewHereParams) -> str | None:
    return record.differs_from(params.task, params.base, params.reviewer_model, params.reviewer_effort)


class _Loop:
    """The workflows in one lane of a folder's anonymous session."""

    def __init__(self, supervisor: Supervisor, caller: Caller, root: str, lane: str) -> None:
        self._supervisor, self._caller, self._root = supervisor, caller, root
        self._services = supervisor.services
        self._closed: str | None = None
        self.latest = self._services.store.records.in_lane(anonymous_session(root), lane)

    async def continued(self, params: ReviewHereParams) -> Workflow | None:
        """The workflow that this review belongs to."""
        record, offload = self.latest, self._services.offload
        if record is None or record.phase in ("failed", "cancelled"):
            return None
        other = _differs(record, params)
        if record.lane == MAIN_LANE:
            other = await offload(self._branch_left, record) or other
            done = record.phase == "waiting_review_decision" or (record.phase, record.mode) == (
                "passed",
                "planned",
            )
            gone_on = not other and await offload(self._is_behind_us if done else self._base_moved, record)
        else:
            gone_on = False  # the lane itself names the commits
        if not record.active:
            return None if other or gone_on else record
        if record.cleared and (other or gone_on):
            await self.close()
            return None
        if other:
            raise WorkflowError(
                "busy",
                f"Workflow {record.id} is unfinished, and {other}. Add --new to cancel it and start afresh, "
                f"or go on with it: codex-workflow review --id {record.id}",
            )
        return record

    async def close(self) -> None:
        """Make room for a new workflow. A pass with notes that still holds stays a pass."""
        record = self.latest
        if record is None or not (record.active or record.phase == "blocked"):
            return
        if record.cleared and await moved_since_verdict(self._services, record) is None:
            accept = DecideParams(workflow_id=record.id, decision="accept")
            await decide.decide(self._supervisor, self._caller, accept)
        else:
            await decide.cancel(self._supervisor, self._caller, WorkflowParams(workflow_id=record.id))
        self._closed = record.id

    async def afresh(self, beginning: Awaitable[View]) -> View:
        """However the new workflow begins, the person learns that the old one was closed for it."""
        closed = [f"Closed workflow {self._closed}."] if self._closed else []
        try:
            view = await beginning
        except WorkflowError as error:
            raise WorkflowError(error.kind, " ".join([*closed, error.message]), error.retry_at) from None
        return view.but(notices=(*view.notices, *closed))

    def _branch_left(self, record: Workflow) -> str | None:
        """Content cannot tell a commit from a switch of branch. A new name for the same commit is no move."""
        then = checkout_of(self._services.store.db.path.parent, record)
        if not (then and (now := self._services.workspaces.checkout(self._root))):
            return None
        commit, branch = then
        moved = branch != now.branch and commit != now.commit
        return f"was on {commit[:12] if branch == 'HEAD' else branch}" if moved else None

    def _base_moved(self, record: Workflow) -> bool:
        if record.mode == "planned" or record.active:
            return False
        try:
            return self._services.workspaces.base(self._root, record.base_ref) != record.baseline
        except WorkflowError:  # its base branch was deleted
            return True

    def _is_behind_us(self, record: Workflow) -> bool:
        """The reviewed change has been committed as it was, and the files have gone on from there."""
        assert record.fingerprint and record.coverage
        workspaces, root = self._services.workspaces, self._root
        if record.base_ref or workspaces.fingerprint(root) == record.fingerprint:
            return False
        uncommitted = workspaces.changed_paths(root, workspaces.base(root, None), record.fingerprint)
        return set(uncommitted).isdisjoint(record.coverage.reviewed)
