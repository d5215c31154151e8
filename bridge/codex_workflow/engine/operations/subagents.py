"""Finds the plan of which a subagent's work in another worktree is a part.

The plan itself stays in its folder, so that several subagents can work under it at once. Each gets a workflow
of its own, with a copy of the plan: see `workflow/parts.py`.
"""

from codex_workflow.engine.caller import Caller
from codex_workflow.engine.operations.continuing import place_of
from codex_workflow.engine.services import Services
from codex_workflow.engine.sessions import access
from codex_workflow.store.loops import plans_above
from codex_workflow.workflow import amendments, verdicts
from codex_workflow.workflow.continuation import Place
from codex_workflow.workflow.record import Workflow
from codex_workflow_protocol.params import ReviewOnlyParams, ReviewParams


async def plan_in_another_folder(services: Services, caller: Caller, params: ReviewParams) -> Workflow | None:
    """The workflow that the request names, if that is another agent's plan in another worktree."""
    if not (params.agent_id and params.cwd):
        return None
    record = access.find(services, caller, params, params.workflow_id)
    if record.agent == params.agent_id or record.task.parent or not record.task.plan_markdown:
        return None
    verdicts.check_reviewable(record, background=True)
    return record if _is_beside(record, await place_of(services, params.cwd)) else None


def plan_above(
    services: Services, session_id: str, place: Place, params: ReviewOnlyParams
) -> Workflow | None:
    """The plan that a subagent works under, if its request names no workflow.

    A report, a review of commits, or a request with its own task is under no plan.
    """
    if not params.agent_id or params.task or params.commit or params.report_only:
        return None
    plans = plans_above(services.store.db, session_id, params.agent_id)
    records = (services.store.records.get(plan.workflow_id) for plan in plans)
    return next((record for record in records if record and _is_beside(record, place)), None)


def with_latest_plan(services: Services, record: Workflow) -> Workflow:
    """The record, with any amendments that its parent's plan has had since it was copied."""
    if not (record.task.parent and (plan := services.store.records.get(record.task.parent))):
        return record
    max_rounds = services.settings.under(record.rules.in_force).max_review_cycles
    return amendments.following(record, plan, max_rounds)


def _is_beside(plan: Workflow, place: Place) -> bool:
    return plan.site.repository == place.repository and plan.root != place.root
