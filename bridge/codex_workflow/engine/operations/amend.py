"""`amend`: a change to the task of a workflow that has begun."""

from codex_workflow.engine.caller import Caller
from codex_workflow.engine.operations.decide import tell_session
from codex_workflow.engine.operations.plan import plan_job, relaunch
from codex_workflow.engine.presenting import present
from codex_workflow.engine.runtime.supervisor import Supervisor, deadline_of, until_settled
from codex_workflow.engine.runtime.work import AMENDED_BY_PERSON
from codex_workflow.engine.sessions import access
from codex_workflow.workflow import amendments
from codex_workflow.workflow.record import PlanJob, Workflow
from codex_workflow_protocol.params import AmendParams
from codex_workflow_protocol.views import View


async def amend(supervisor: Supervisor, caller: Caller, params: AmendParams) -> View:
    """Store the amendment at once, and then have the Planner revise the plan, if there is one.

    A run under way, in any process, sees that its job is gone and stops.
    """
    services, store, deadline = supervisor.services, supervisor.services.store, deadline_of(caller, params)
    with store.db.transaction():
        record = access.find(services, caller, params, params.workflow_id)
        if not amendments.is_repeat(record, params.instruction, caller.person):
            max_rounds = services.settings.under(record.rules.in_force).max_review_cycles
            job = plan_job(services, "amend")
            record = supervisor.save(
                amendments.amend(record, params.instruction, caller.person, job, max_rounds, store.now())
            )
            if caller.person and not record.job:
                tell_session(supervisor, record, AMENDED_BY_PERSON)
            else:
                store.outbox.retire(record.id)

    async def revise() -> Workflow:
        latest = access.find(services, caller, params, record.id)
        if isinstance(latest.job, PlanJob) and not await supervisor.admit(latest, latest.job.request):
            return relaunch(supervisor, latest)
        return latest

    record = await until_settled(revise)
    if isinstance(record.job, PlanJob):
        return await supervisor.follow(caller, record, deadline)
    return await present(services, record)
