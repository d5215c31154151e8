"""`start`, `continue` and `resume`."""

from functools import partial

from codex_workflow.engine.caller import Caller
from codex_workflow.engine.operations import continuing
from codex_workflow.engine.operations.founding import found_planned
from codex_workflow.engine.presenting import present
from codex_workflow.engine.runtime.conversation import choose_model
from codex_workflow.engine.runtime.supervisor import Supervisor, deadline_of, until_settled
from codex_workflow.engine.runtime.work import make_plan, resume_review
from codex_workflow.engine.services import Services, digest
from codex_workflow.engine.sessions import access, handover
from codex_workflow.workflow import jobs, plans
from codex_workflow.workflow.phases import wrong_phase
from codex_workflow.workflow.record import PlanJob, RoleThread, Task, Workflow
from codex_workflow.workflow.sessions import anonymous_session
from codex_workflow_protocol.params import ContinueParams, ResumeParams, StartParams
from codex_workflow_protocol.views import View


def plan_job(services: Services, request: str) -> PlanJob:
    identity = services.new_id()
    return PlanJob(id=identity, request=request, turn_key=identity)


def relaunch(
    supervisor: Supervisor, record: Workflow, instruction: str | None = None, replace_thread: bool = False
) -> Workflow:
    """Run a stored job that has no run."""
    work = make_plan if isinstance(record.job, PlanJob) else resume_review
    after = jobs.replace_thread(record, "on request") if replace_thread else record
    return supervisor.launch(record, after, partial(work, instruction=instruction))


def _asks_the_same(record: Workflow, root: str, params: StartParams) -> bool:
    """Whether `params` repeats the request that `record` is still planning, as a retry would."""
    return (
        record.phase == "planning"
        and isinstance(record.job, PlanJob)
        and record.root == root
        and (record.task.text, record.task.draft) == (params.task, params.plan_markdown)
        and (record.planner.model, record.planner.effort) == (params.planner_model, params.planner_effort)
        and not (record.task.clarifications or record.task.amendments)
    )


async def start(supervisor: Supervisor, caller: Caller, params: StartParams) -> View:
    services, deadline = supervisor.services, deadline_of(caller, params)
    place = await continuing.place_of(services, params.cwd)
    session_id = access.named_session(caller, params) or anonymous_session(place.root)
    planner = RoleThread(model=params.planner_model, effort=params.planner_effort)

    async def attempt() -> Workflow:
        record = continuing.occupant_of(services, session_id, place)
        if record and record.job and _asks_the_same(record, place.root, params):
            return (
                record if await supervisor.admit(record, record.job.request) else relaunch(supervisor, record)
            )
        await continuing.await_occupant(supervisor, session_id, place)
        continuing.make_room(supervisor, session_id, place)
        record = await found_planned(
            services,
            place,
            params.cwd,
            session_id=session_id,
            agent=params.agent_id,
            phase="planning",
            task=Task(text=params.task, planned=True, draft=params.plan_markdown),
            planner=planner,
            job=plan_job(services, "start"),
        )
        await choose_model(services, record, "planner")  # a workflow that could never run is not stored
        return supervisor.launch(record, record, make_plan)

    return await supervisor.follow(caller, await until_settled(attempt), deadline)


async def continue_(supervisor: Supervisor, caller: Caller, params: ContinueParams) -> View:
    services, deadline = supervisor.services, deadline_of(caller, params)
    request = digest("continue", params.answers)

    async def attempt() -> Workflow:
        record = access.find(services, caller, params, params.workflow_id)
        if await supervisor.admit(record, request):
            return record
        if record.job and record.job.request == request:
            return relaunch(supervisor, record)
        answered = plans.answer_questions(record, params.answers, plan_job(services, request))
        return supervisor.launch(record, answered, make_plan)

    return await supervisor.follow(caller, await until_settled(attempt), deadline)


async def resume(supervisor: Supervisor, caller: Caller, params: ResumeParams) -> View:
    services, deadline = supervisor.services, deadline_of(caller, params)
    workflow_id = params.workflow_id
    if workflow_id is None:
        session_id = await access.session_of(services, caller, params, params.cwd)
        workflow_id = (await continuing.current(services, session_id, params.agent_id, params.cwd)).id
    taken = handover.take_over(supervisor, access.named_session(caller, params), workflow_id)
    if taken and jobs.without_question(taken).job is None:
        view = await present(services, taken)
        whole = 'It is yours now; codex_workflow_status with detail "full" has its plan. '
        return view if view.action == "implement" else view.but(next=whole + view.next)

    async def attempt() -> Workflow:
        record = access.find(services, caller, params, workflow_id)
        joins = not (params.instruction or params.replace_thread)  # a live run would ignore them
        if await supervisor.admit(record, record.job.request if record.job and joins else None):
            return record
        if jobs.without_question(record).job is None:
            raise wrong_phase(record.phase, "Nothing is waiting to be resumed. ")
        return relaunch(supervisor, record, params.instruction, params.replace_thread)

    return await supervisor.follow(caller, await until_settled(attempt), deadline)
