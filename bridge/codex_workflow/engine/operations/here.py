"""`reviewHere` and `planHere`: a person's requests, which may also name any workflow, or start afresh."""

from collections.abc import Awaitable

from codex_workflow.engine.caller import Caller
from codex_workflow.engine.operations import continuing, decide, plan
from codex_workflow.engine.operations.review import ReviewRequest, review_unnamed
from codex_workflow.engine.presenting import moved_since_verdict, present
from codex_workflow.engine.runtime.supervisor import Supervisor, deadline_of
from codex_workflow.engine.services import Services
from codex_workflow.engine.sessions import access
from codex_workflow.review.subject import select
from codex_workflow.workflow.record import Selection, Workflow
from codex_workflow.workflow.sessions import anonymous_session
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import PlanHereParams, ResumeParams, ReviewHereParams, WorkflowParams
from codex_workflow_protocol.views import View


async def review_here(supervisor: Supervisor, caller: Caller, params: ReviewHereParams) -> View:
    services, old = supervisor.services, None
    if params.report_only and (params.workflow_id or params.disputes):
        raise WorkflowError(
            "invalid_params",
            "A report stands alone: it continues no workflow. Use --report without --id or --dispute.",
        )
    if params.workflow_id is not None:
        return await _review_named(supervisor, caller, params, params.workflow_id)
    if params.new and not params.report_only:
        place = await continuing.place_of(services, params.cwd)
        selection = await services.offload(select, services.workspaces, place.root, params)
        if params.base:  # check it first, so that a mistyped base does not close the old loop
            await services.offload(services.workspaces.base_commit, place.root, params.base)
        old = await continuing.workflow_for(services, anonymous_session(place.root), place, selection)
    closed = await _close(supervisor, caller, old)
    return await _noting(closed, review_unnamed(supervisor, caller, params, params.disputes, params.new))


async def plan_here(supervisor: Supervisor, caller: Caller, params: PlanHereParams) -> View:
    place = await continuing.place_of(supervisor.services, params.cwd)
    record = continuing.occupant_of(supervisor.services, anonymous_session(place.root), place)
    if (
        record
        and not (params.new or record.passed)
        and record.task.planned
        and (record.task.text, record.task.draft) == (params.task, params.plan_markdown)
    ):
        if record.phase == "planning":
            return await plan.resume(supervisor, caller, ResumeParams(workflow_id=record.id))
        return await present(supervisor.services, record)
    closed = await _close(supervisor, caller, record if params.new else None)
    return await _noting(closed, plan.start(supervisor, caller, params))


async def named_workflow(
    services: Services, params: ReviewHereParams, prefix: str
) -> tuple[Workflow, Selection]:
    """The workflow that `--id` names, and the subject of its next round."""
    record = access.find_any(services, prefix)
    other = record.differs_from(params.task, params.base, params.reviewer_model, params.reviewer_effort)
    selection = record.work.selection
    if params.staged or params.commit or params.paths:
        root = await access.root_of(services, params.cwd)
        selection = await services.offload(select, services.workspaces, root, params)
        other = other or ("has another subject" if selection.lane != record.lane else None)
    if other:
        raise WorkflowError("invalid_params", f"Workflow {record.id} {other}. Leave that option out.")
    return record, selection


async def _review_named(
    supervisor: Supervisor, caller: Caller, params: ReviewHereParams, prefix: str
) -> View:
    services = supervisor.services
    record, selection = await named_workflow(services, params, prefix)
    background = bool(record.dispatch)  # the session that got the plan is told the verdict too
    request = ReviewRequest(supervisor, caller, params, params.disputes, background, selection)
    if record.phase == "blocked":
        if not (caller.person and await moved_since_verdict(services, record)):
            return await present(services, record)
        # This raises if the work is elsewhere. It comes first, so that the workflow then stays blocked.
        await continuing.where_it_goes_on(services, record, params.cwd)
        request.unblocked(record)
    return await request.next_round(record.id, params.cwd, deadline_of(caller, params))


async def _close(supervisor: Supervisor, caller: Caller, record: Workflow | None) -> list[str]:
    """Cancel the workflow unless it has passed or ended. Returns the notices for the person."""
    if record is None or record.passed or not (record.active or record.phase == "blocked"):
        return []
    await decide.cancel(supervisor, caller, WorkflowParams(workflow_id=record.id))
    return [f"Closed workflow {record.id}."]


async def _noting(notices: list[str], beginning: Awaitable[View]) -> View:
    """Add `notices` to the new workflow's view or error, so the person learns that the old one closed."""
    try:
        view = await beginning
    except WorkflowError as error:
        raise WorkflowError(error.kind, " ".join([*notices, error.to_person]), error.retry_at) from None
    return view.but(notices=(*view.notices, *notices))
