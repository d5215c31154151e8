"""`review`, `submit` and `review_only`: three ways into the same run."""

from collections.abc import Sequence
from dataclasses import dataclass

from codex_workflow.engine.caller import Caller
from codex_workflow.engine.operations import continuing
from codex_workflow.engine.operations.founding import found_review
from codex_workflow.engine.operations.plan import relaunch
from codex_workflow.engine.presenting import moved_since_verdict, present
from codex_workflow.engine.runtime.conversation import choose_model
from codex_workflow.engine.runtime.supervisor import Overtaken, Supervisor, deadline_of, until_settled
from codex_workflow.engine.runtime.work import make_review, pin_round
from codex_workflow.engine.services import Services, digest
from codex_workflow.engine.sessions import access
from codex_workflow.review.pinning import Pinned, holds_all, is_same_round
from codex_workflow.review.rules import job_secrets
from codex_workflow.review.subject import select
from codex_workflow.workflow import jobs, verdicts
from codex_workflow.workflow.continuation import Place
from codex_workflow.workflow.messages import message_text
from codex_workflow.workflow.passes import basis_of, with_origins
from codex_workflow.workflow.phases import wrong_phase
from codex_workflow.workflow.record import Depth, ReviewJob, Selection, Workflow
from codex_workflow.workflow.sessions import ANONYMOUS, anonymous_session
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import Dispute, ReviewOnlyParams, ReviewParams, WorkReport
from codex_workflow_protocol.views import View


async def review(supervisor: Supervisor, caller: Caller, params: ReviewParams) -> View:
    request = ReviewRequest(supervisor, caller, params, params.disputes)
    return await request.next_round(params.workflow_id, params.cwd, deadline_of(caller, params))


async def submit(supervisor: Supervisor, caller: Caller, params: ReviewParams) -> View:
    request = ReviewRequest(supervisor, caller, params, params.disputes, background=True)
    return await request.next_round(
        params.workflow_id, params.cwd, deadline_of(Caller(wait_seconds=0), params)
    )


async def review_only(supervisor: Supervisor, caller: Caller, params: ReviewOnlyParams) -> View:
    return await review_unnamed(supervisor, caller, params, disputes=(), afresh=False)


async def review_unnamed(
    supervisor: Supervisor,
    caller: Caller,
    params: ReviewOnlyParams,
    disputes: Sequence[Dispute],
    afresh: bool,
) -> View:
    """The next round of the loop that the request belongs to, or the first of a new one."""
    services, deadline = supervisor.services, deadline_of(caller, params)
    place = await continuing.place_of(services, params.cwd)
    session_id = access.named_session(caller, params) or anonymous_session(place.root)
    selection = await services.offload(select, services.workspaces, place.root, params)
    request = ReviewRequest(supervisor, caller, params, disputes, selection=selection)

    async def found() -> Workflow:
        return await services.offload(
            found_review, services, place, session_id, selection, params, services.store.now()
        )

    async def report() -> Workflow:
        new = await found()
        last = services.store.records.in_lane(session_id, new.lane, place.repository)
        request.selection = new.selection
        return await request.enter(last if last and last.active else new, place)

    async def attempt() -> Workflow:
        occupant = continuing.occupant_of(services, session_id, place)
        record = await continuing.workflow_for(services, session_id, place, selection)
        if record and goes_on_with(record, place, caller, params, afresh):
            request.background = caller.person and record.origin == "codex_bridge"  # its session is told too
            return await request.enter_found(record, place, params)
        if disputes:
            raise WorkflowError(
                "invalid_params", "This folder has no unfinished loop, so nothing to dispute."
            )
        new = await found()
        if not selection.lane:
            if continuing.occupant_of(services, session_id, place) != occupant:
                raise Overtaken  # perhaps by an identical call, which this one can join
            await continuing.await_occupant(supervisor, session_id, place)
            continuing.make_room(supervisor, session_id, place)
        elif record and record.cleared and record.active:
            await supervisor.admit(record, None)
            continuing.accept_notes(supervisor, record)
        return await request.enter(new, place)

    return await request.result(await until_settled(report if params.report_only else attempt), deadline)


def goes_on_with(
    record: Workflow, place: Place, caller: Caller, params: ReviewOnlyParams, afresh: bool
) -> bool:
    """Whether the request continues `record`.

    One with another task, base, model or effort is other work. That begins a new workflow, but is refused
    while this one is unfinished.
    """
    other = record.differs_from(params.task, params.base, params.reviewer_model, params.reviewer_effort)
    if record.phase in ("failed", "cancelled") or afresh:
        return False
    if not other:
        return True
    if record.cleared or (not record.lane and record.branch not in (None, place.branch)):
        return False
    if record.phase == "blocked":
        return not caller.person  # a new workflow would bring new rounds, which only a person may allow
    raise WorkflowError(
        "busy",
        f"Workflow {record.id} is unfinished, and {other}. Go on with it by calling review, or cancel it.",
        to_person=f"Workflow {record.id} is unfinished, and {other}. Add --new to cancel it and start "
        f"afresh, or go on with it: codex-workflow review --id {record.id}",
    )


def _depth(report: WorkReport) -> Depth:
    if not isinstance(report, ReviewOnlyParams):
        return Depth()
    return Depth(report.thorough, (report.focus or "").strip() or None)


def asks_anew(record: Workflow, report: WorkReport, disputes: dict[str, str]) -> bool:
    """Whether the latest verdict does not answer the request, even if nothing has changed."""
    deeper = _depth(report).exceeds(record.depth)
    return report.new_review_round or deeper or verdicts.has_new_dispute(record, disputes)


def review_job(services: Services, pinned: Pinned, report: WorkReport, disputes: dict[str, str]) -> ReviewJob:
    identity, models = services.new_id(), services.settings.under(pinned.record.rules).reviewers
    return ReviewJob(
        id=identity,
        request="",
        turn_key=identity,
        fingerprint=pinned.fingerprint,
        summary=report.implementation_summary,
        changed_files=tuple(report.changed_files),
        test_results=report.test_results,
        disputes=disputes,
        inherited=pinned.inherited,
        insists=report.new_review_round,
        reviewers=(*models, None, None)[: max(len(models), 2)] if _depth(report).thorough else (),
        focus=_depth(report).focus,
        checks_only=pinned.checks_only,
        part_bytes=services.settings.part_bytes,
        secret_patterns=job_secrets(services.settings, pinned.record),
    )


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
            verdicts.check_reviewable(record, self.background)
            return await self.enter(record, await continuing.where_it_goes_on(services, record, cwd))

        return await self.result(await until_settled(attempt), deadline)

    async def result(self, record: Workflow, deadline: float) -> View:
        if isinstance(record.job, ReviewJob):
            return await self.supervisor.follow(self.caller, record, deadline)
        return await present(self.supervisor.services, record)

    async def enter(self, record: Workflow, place: Place) -> Workflow:
        """Launch or join a round, or give the stored verdict. A record with revision 0 is a new workflow."""
        supervisor, services, report = self.supervisor, self.supervisor.services, self.report
        verdicts.check_reviewable(record, self.background)
        # A plan is about all of the work, whatever part of it a person has had reviewed meanwhile.
        selection = self.selection or (Selection() if record.mode == "planned" else record.selection)
        claims = {name: getattr(report, name) for name in WorkReport.model_fields}
        claims |= {"wait_seconds": None, "session_id": None}
        subject = filter(None, (selection.description, selection.paths, *_depth(report)))
        request = digest(claims, self.disputes, self.background, *subject)
        if await supervisor.admit(record, request):
            return record
        if record.session_id.startswith(ANONYMOUS):  # such a loop follows its work to another worktree
            here = record.but(session_id=anonymous_session(place.root))
        else:
            here = record
        supervisor.check_place(
            here if record.lane else here.but(repository=place.repository, branch=place.branch)
        )
        disputes = verdicts.check_disputes(record, self.disputes)
        # New work nearly always needs Codex, which can start while the secret scanner loads.
        if not record.revision:
            services.codex.warm()
        anew = asks_anew(record, report, disputes)
        pinned = await pin_round(services, here, place, selection, anew, services.settings.max_parts)
        if isinstance(record.job, ReviewJob) and self._goes_on(record, pinned, request, disputes):
            return relaunch(supervisor, record)
        if stored := self._stored_verdict(pinned, place):
            return self._give(record, stored)
        if not record.revision and any(change.patch for change in pinned.changes):
            await choose_model(services, record, "reviewer")  # a workflow that could never run is not stored
        max_cycles = services.settings.under(pinned.record.rules).max_review_cycles
        job = review_job(services, pinned, report, disputes).but(request=request, background=self.background)
        return supervisor.launch(record, verdicts.queue(pinned.record, job, max_cycles), make_review)

    async def enter_found(self, record: Workflow, place: Place, params: ReviewOnlyParams) -> Workflow:
        """Like `enter`, for a workflow that the request did not name, which may be planning or blocked."""
        if record.phase in ("planning", "waiting_input"):
            raise WorkflowError(
                "wrong_phase" if self.caller.person else "busy",
                f"Workflow {record.id} has no plan yet. Finish that, or cancel it.",
                to_person=f"Workflow {record.id} has no plan yet. Add --new to review without one, "
                f"or finish it: codex-workflow resume {record.id}",
            )
        if record.phase != "blocked":
            return await self.enter(record, place)
        asks_more = params.new_review_round or record.differs_from(
            params.task, params.base, params.reviewer_model, params.reviewer_effort
        )
        if not self.caller.person and (
            asks_more or await moved_since_verdict(self.supervisor.services, record)
        ):
            raise wrong_phase("blocked", f"This work is in workflow {record.id}. ")
        return record

    def _goes_on(self, record: Workflow, pinned: Pinned, request: str, disputes: dict[str, str]) -> bool:
        """Whether the unfinished job answers this request. A new summary must not discard a paid step."""
        job = record.review_job
        same = job.background == self.background and is_same_round(record, pinned.record, pinned.fingerprint)
        same = same and not _depth(self.report).exceeds(job.depth)
        return same and (
            job.request == request or (jobs.has_answers(job) and disputes.items() <= job.disputes.items())
        )

    def _stored_verdict(self, pinned: Pinned, place: Place) -> Workflow | None:
        record = pinned.record
        if pinned.is_repeat:
            return verdicts.repeat(record, counted=not self.caller.person)
        if record.revision or self.report.new_review_round:
            return None
        for source in self.supervisor.services.store.records.judged(place, pinned.fingerprint):
            same = (source.review_key, basis_of(source).baseline) == (record.review_key, record.baseline)
            asked = source.coverage and not source.unread and holds_all(source.coverage, pinned.changes)
            if (
                same
                and asked
                and not _depth(self.report).exceeds(source.depth)
                and source.judged.same_scope(record.selection)
            ):
                knows = {entry.origin for entry in with_origins(source)}
                return (
                    verdicts.adopt(record, source)
                    if all(e.origin in knows for e in pinned.inherited)
                    else None
                )
        return None

    def _give(self, before: Workflow, record: Workflow) -> Workflow:
        outbox = self.supervisor.services.store.outbox
        record = record.but(submission_state="applied" if self.background else None, answer=None)
        with self.supervisor.unchanged(before):
            if record != before or self.background:
                record = self.supervisor.save(record)
                outbox.retire(record.id)
            if self.background:  # the agent ends its turn on submit, and is woken only by a message
                outbox.post(record, "verdict", message_text(record, "nothing changed, so the verdict stands"))
        return record
