"""`review`, `submit` and `review_only`: three ways into the same run."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from codex_workflow.engine.caller import Caller
from codex_workflow.engine.operations import continuing, subagents
from codex_workflow.engine.operations.founding import found_review
from codex_workflow.engine.operations.plan import relaunch
from codex_workflow.engine.presenting import moved_since_verdict, present
from codex_workflow.engine.runtime.conversation import choose_model
from codex_workflow.engine.runtime.pipeline import prepare
from codex_workflow.engine.runtime.supervisor import Overtaken, Supervisor, deadline_of, until_settled
from codex_workflow.engine.runtime.work import make_review
from codex_workflow.engine.services import Services, digest
from codex_workflow.engine.sessions import access
from codex_workflow.review.baselines import site_at
from codex_workflow.review.pinning import Request
from codex_workflow.review.rules import check_reviewer
from codex_workflow.review.subject import select
from codex_workflow.workflow import parts, verdicts
from codex_workflow.workflow.continuation import Place
from codex_workflow.workflow.messages import message_text
from codex_workflow.workflow.phases import wrong_phase
from codex_workflow.workflow.record import Depth, ReviewJob, Selection, Workflow
from codex_workflow.workflow.sessions import ANONYMOUS, anonymous_session
from codex_workflow.workspace.masking import scanner
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import Dispute, ReviewOnlyParams, ReviewParams, WorkReport
from codex_workflow_protocol.views import View


async def review(supervisor: Supervisor, caller: Caller, params: ReviewParams) -> View:
    return await _review_named(supervisor, caller, params, background=False)


async def submit(supervisor: Supervisor, caller: Caller, params: ReviewParams) -> View:
    """Review in the background, and send the verdict as a message.

    A subagent's call waits for the verdict instead. No host can wake a subagent, so the message would go to
    the main agent.
    """
    return await _review_named(supervisor, caller, params, background=not params.agent_id)


async def _review_named(
    supervisor: Supervisor, caller: Caller, params: ReviewParams, background: bool
) -> View:
    if plan := await subagents.plan_in_another_folder(supervisor.services, caller, params):
        report = {name: getattr(params, name) for name in WorkReport.model_fields}
        here = ReviewOnlyParams(cwd=params.cwd or "", **report)
        return await review_unnamed(supervisor, caller, here, params.disputes, afresh=False, plan=plan)
    request = ReviewRequest(supervisor, caller, params, params.disputes, background)
    deadline = deadline_of(Caller(wait_seconds=0) if background else caller, params)
    return await request.next_round(params.workflow_id, params.cwd, deadline)


async def review_only(supervisor: Supervisor, caller: Caller, params: ReviewOnlyParams) -> View:
    return await review_unnamed(supervisor, caller, params, disputes=(), afresh=False)


async def review_unnamed(
    supervisor: Supervisor,
    caller: Caller,
    params: ReviewOnlyParams,
    disputes: Sequence[Dispute],
    afresh: bool,
    plan: Workflow | None = None,
) -> View:
    """The next round of the workflow that the request belongs to, or the first of a new one."""
    services, deadline = supervisor.services, deadline_of(caller, params)
    place = await continuing.place_of(services, params.cwd)
    session_id = access.named_session(caller, params) or anonymous_session(place.root)
    request = ReviewRequest(supervisor, caller, params, disputes)

    async def attempt() -> Workflow:
        occupant = continuing.occupant_of(services, session_id, place)
        record, request.selection, last = await resolve(
            services, caller, params, place, session_id, afresh, plan
        )
        if record.revision:
            # The session that got a dispatched plan is told the verdict too.
            request.background = caller.at_console and bool(record.dispatch)
            return await request.enter_found(record, place, params)
        if disputes:
            raise WorkflowError(
                "invalid_params",
                "This folder has no unfinished loop, so nothing to dispute. Name a workflow with --id.",
            )
        if not record.lane:
            if continuing.occupant_of(services, session_id, place) != occupant:
                raise Overtaken  # perhaps by an identical call, which this one can join
            await continuing.await_occupant(supervisor, session_id, place)
            continuing.make_room(supervisor, session_id, place)
        elif last and last.cleared and last.active:
            await supervisor.admit(last, None)
            continuing.accept_notes(supervisor, last)
        return await request.enter(record, place)

    return await request.result(await until_settled(attempt), deadline)


async def resolve(
    services: Services,
    caller: Caller,
    params: ReviewOnlyParams,
    place: Place,
    session_id: str,
    afresh: bool,
    plan: Workflow | None = None,
) -> tuple[Workflow, Selection, Workflow | None]:
    """The workflow of a request that names none, its subject, and the last workflow of that work.

    A record with revision 0 is a new workflow. It is a part of `plan`, if a subagent has named one.
    """
    selection = await services.offload(select, services.workspaces, place.root, params)
    last = None
    if not params.report_only:
        last = await continuing.workflow_for(services, session_id, place, selection, params.agent_id)
    is_under_other_plan = plan and last and last.task.parent != plan.id
    if last and not is_under_other_plan and goes_on_with(last, place, caller, params, afresh):
        return last, selection, last
    services.codex.warm()
    scanner.load_in_background()
    now = services.store.now()
    plan = plan or subagents.plan_above(services, session_id, place, params)
    new = await services.offload(found_review, services, place, session_id, selection, params, now, plan)
    if plan:
        earlier = services.store.records.recent(session_id=session_id, root=place.root, limit=1)
        new = parts.part_of(plan, new, next(iter(earlier), None))
    if not caller.person:
        check_reviewer(
            services.settings.under(new.rules.in_force), params.reviewer_model, params.reviewer_effort
        )
    if params.report_only:
        last = services.store.records.in_lane(session_id, new.lane, place.repository)
        if last and last.active:  # the very same report has been asked for already
            return last, new.work.selection, last
    return new, new.work.selection, last


def goes_on_with(
    record: Workflow, place: Place, caller: Caller, params: ReviewOnlyParams, afresh: bool
) -> bool:
    """Whether the request continues `record`.

    A request with another task, base, model or effort is other work. It begins a new workflow, but is refused
    while `record` is unfinished.
    """
    other = record.differs_from(params.task, params.base, params.reviewer_model, params.reviewer_effort)
    if record.phase in ("failed", "cancelled") or afresh:
        return False
    if not other:
        return True
    if record.passed or (not record.lane and record.site.branch != place.branch):
        return False
    if record.phase == "blocked":
        return not caller.person  # a new workflow would bring new rounds, which only a person may allow
    raise WorkflowError(
        "busy",
        f'Workflow {record.id}, for "{record.title}", is unfinished, and {other}. '
        "Go on with it by calling review, or cancel it.",
        to_person=f"Workflow {record.id} is unfinished, and {other}. Add --new to cancel it and start "
        f"afresh, or go on with it: codex-workflow review --id {record.id}",
    )


def review_job(
    services: Services, caller: Caller, record: Workflow, report: WorkReport, disputes: Sequence[Dispute]
) -> ReviewJob:
    """The job as the caller asks for it. Its fingerprint is added when the subject is pinned."""
    identity, rules = services.new_id(), services.settings.under(record.rules.in_force)
    depth = _depth(report)
    reviewers: tuple[str | None, ...] = ()
    if depth.thorough:  # it takes at least two Reviewers. None stands for the usual model
        reviewers = (*rules.reviewers, None, None)[: max(len(rules.reviewers), 2)]
    return ReviewJob(
        id=identity,
        request="",
        turn_key=identity,
        summary=report.implementation_summary,
        changed_files=tuple(report.changed_files),
        test_results=report.test_results,
        disputes=verdicts.check_disputes(record, disputes),
        insists=report.new_review_round,
        reviewers=reviewers,
        focus=depth.focus,
        quick=depth.quick,
        partial=parts.is_partial(record, report.partial),
        block_at=rules.block_at,
        by_person=caller.person,
        part_bytes=services.settings.part_bytes,
    )


def _depth(report: WorkReport) -> Depth:
    if not isinstance(report, ReviewOnlyParams):
        return Depth(quick=report.quick)
    if report.quick and report.thorough:
        raise WorkflowError("invalid_params", "A review cannot be both quick and thorough. Choose one.")
    return Depth(report.thorough, (report.focus or "").strip() or None, report.quick)


def subject_for(record: Workflow) -> Selection:
    """What a request that names no subject is about. A plan is about all of the work."""
    return Selection() if record.task.planned else record.work.selection


@dataclass
class ReviewRequest:
    supervisor: Supervisor
    caller: Caller
    report: WorkReport
    disputes: Sequence[Dispute] = ()
    background: bool = False
    selection: Selection | None = None  # None is the workflow's own subject

    async def next_round(self, workflow_id: str, cwd: str | None, deadline: float) -> View:
        services = self.supervisor.services

        async def attempt() -> Workflow:
            record = access.find(services, self.caller, self.report, workflow_id)
            self._check_reviewable(record)
            return await self.enter(record, await continuing.where_it_goes_on(services, record, cwd))

        return await self.result(await until_settled(attempt), deadline)

    async def result(self, record: Workflow, deadline: float) -> View:
        if isinstance(record.job, ReviewJob):
            return await self.supervisor.follow(self.caller, record, deadline)
        return await present(self.supervisor.services, record)

    async def enter(self, record: Workflow, place: Place) -> Workflow:
        """Launch or join a round, or give the stored verdict. A record with revision 0 is a new workflow."""
        supervisor, services, report = self.supervisor, self.supervisor.services, self.report
        self._check_reviewable(record)
        selection = self.selection or subject_for(record)
        request = self._identity(selection)
        if await supervisor.admit(record, request):
            return record
        if record.session_id.startswith(ANONYMOUS):  # such a loop follows its work to another worktree
            here = record.but(session_id=anonymous_session(place.root))
        else:
            here = record
        here = subagents.with_latest_plan(services, here)
        site = here.site if record.lane else site_at(place, "")
        supervisor.check_place(here.but(site=site))
        job = review_job(services, self.caller, record, report, self.disputes)
        job = job.but(request=request, background=self.background)
        step, pinned, evidence = await prepare(services, here, Request(place, selection, job))
        if step == "join":
            return relaunch(supervisor, record)
        pinned = pinned.with_work(sent_by=report.agent_id)
        if step in ("repeat", "person", "failed"):
            return self._answer_without_run(record, pinned)
        if step == "round" and not record.revision:
            await choose_model(services, record, "reviewer")  # a workflow that could never run is not stored
        return supervisor.launch(record, pinned, partial(make_review, evidence=evidence))

    async def enter_found(self, record: Workflow, place: Place, params: ReviewOnlyParams) -> Workflow:
        """Like `enter`, for a workflow that the request did not name, which may be planning or blocked."""
        if record.phase in ("planning", "waiting_input"):
            raise WorkflowError(
                "wrong_phase" if self.caller.at_console else "busy",
                f"Workflow {record.id} has no plan yet. Finish that, or cancel it.",
                to_person=f"Workflow {record.id} has no plan yet. Add --new to review without one, "
                f"or finish it: codex-workflow resume {record.id}",
            )
        if record.phase != "blocked":
            return await self.enter(record, place)
        asks_more = params.new_review_round or record.differs_from(
            params.task, params.base, params.reviewer_model, params.reviewer_effort
        )
        has_changed = await moved_since_verdict(self.supervisor.services, record)
        if self.caller.person:
            # A workflow has no rounds if it was blocked at once, by what an earlier one had left.
            is_new = has_changed or not record.rounds
            return await self.enter(self.unblocked(record), place) if is_new else record
        if asks_more or has_changed:
            raise wrong_phase("blocked", f"This work is in workflow {record.id}. ")
        return record

    def unblocked(self, record: Workflow) -> Workflow:
        """A person who has changed the code and asks for a review has allowed one more round."""
        with self.supervisor.unchanged(record):
            return self.supervisor.save(verdicts.reopen(record))

    def _identity(self, selection: Selection) -> str:
        """A digest that is equal for calls that ask the same, so that a retry joins the running job."""
        claims = {name: getattr(self.report, name) for name in WorkReport.model_fields}
        claims |= {"wait_seconds": None, "session_id": None, "agent_id": None}
        options = (selection.description, selection.paths, *_depth(self.report))
        return digest(claims, self.disputes, self.background, *(each for each in options if each))

    def _check_reviewable(self, record: Workflow) -> None:
        verdicts.check_reviewable(record, self.background or bool(self.report.agent_id))

    def _answer_without_run(self, before: Workflow, record: Workflow) -> Workflow:
        """Store an outcome that needs no run: a repeated verdict, a question for a person, or an error."""
        outbox = self.supervisor.services.store.outbox
        state = "failed" if record.error else "applied"
        lead = "the review gave no verdict" if record.error else "nothing changed, so the verdict stands"
        record = record.but(submission_state=state if self.background else None, answer=None)
        with self.supervisor.unchanged(before):
            if record != before or self.background:
                record = self.supervisor.save(record)
                outbox.retire(record.id)
            if self.background:  # the agent ends its turn on submit, and is woken only by a message
                outbox.post(record, "notice" if record.error else "verdict", message_text(record, lead))
        return record
