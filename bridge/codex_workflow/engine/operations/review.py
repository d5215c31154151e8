"""`review`, `submit` and `review_only`: three ways into the same run."""

from collections.abc import Sequence
from dataclasses import dataclass

from codex_workflow.engine.caller import Caller, anonymous_session
from codex_workflow.engine.operations.founding import found_review
from codex_workflow.engine.operations.plan import relaunch
from codex_workflow.engine.presenting import moved_since_verdict, present
from codex_workflow.engine.runtime.conversation import choose_model
from codex_workflow.engine.runtime.supervisor import Supervisor, deadline_of, until_settled
from codex_workflow.engine.runtime.work import make_review
from codex_workflow.engine.services import digest
from codex_workflow.engine.sessions import access
from codex_workflow.review.pinning import Pinned, pin
from codex_workflow.review.subject import select
from codex_workflow.workflow import verdicts
from codex_workflow.workflow.phases import wrong_phase
from codex_workflow.workflow.record import ReviewJob, Selection, Workflow
from codex_workflow.workflow.steering import message_text
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import Dispute, ReviewOnlyParams, ReviewParams, WorkReport
from codex_workflow_protocol.views import View


async def review(supervisor: Supervisor, caller: Caller, params: ReviewParams) -> View:
    request = ReviewRequest(supervisor, caller, params, params.disputes)
    return await request.next_round(params.workflow_id, deadline_of(caller, params))


async def submit(supervisor: Supervisor, caller: Caller, params: ReviewParams) -> View:
    request = ReviewRequest(supervisor, caller, params, params.disputes, background=True)
    return await request.next_round(params.workflow_id, deadline_of(Caller(wait_seconds=0), params))


async def review_only(supervisor: Supervisor, caller: Caller, params: ReviewOnlyParams) -> View:
    services, deadline = supervisor.services, deadline_of(caller, params)
    root = await access.root_of(services, params.cwd)
    session_id = access.named_session(caller, params) or anonymous_session(root)
    selection = await services.offload(select, services.workspaces, root, params)
    request = ReviewRequest(supervisor, caller, params, selection=selection)
    asked = (params.task, params.base, params.reviewer_model, params.reviewer_effort)

    async def attempt() -> Workflow:
        latest = services.store.records.in_lane(session_id, selection.lane)
        if latest and latest.active and (latest.mode, latest.root) == ("review_only", root):
            if other := latest.differs_from(*asked):
                remedy = "Go on with it by calling review, or cancel it."
                raise WorkflowError("busy", f"Workflow {latest.id} is unfinished, and {other}. {remedy}")
            return await request.enter(latest)
        access.check_vacant(services, session_id, selection.lane)
        new = await services.offload(found_review, services, root, session_id, selection, params)
        if latest and latest.phase == "blocked":
            # A new workflow for the same work would forget its findings, which only a person may decide.
            same_work = (latest.root, latest.baseline) == (root, new.baseline)
            if same_work and not (caller.person and (params.new_review_round or latest.differs_from(*asked))):
                return await request.enter_blocked(latest, same_question=latest.review_key == new.review_key)
        # Going on from a pass keeps its waivers, and sends the Reviewer only what is new.
        reopens = (
            latest and latest.phase == "passed" and (latest.root, latest.review_key) == (root, new.review_key)
        )
        return await request.enter(latest if latest and reopens else new)

    return await request.result(await until_settled(attempt), deadline)


@dataclass
class ReviewRequest:
    supervisor: Supervisor
    caller: Caller
    report: WorkReport
    disputes: Sequence[Dispute] = ()
    background: bool = False
    selection: Selection | None = None  # None is the workflow's own subject

    async def next_round(self, workflow_id: str, deadline: float) -> View:
        async def attempt() -> Workflow:
            return await self.enter(
                access.find(self.supervisor.services, self.caller, self.report, workflow_id)
            )

        return await self.result(await until_settled(attempt), deadline)

    async def result(self, record: Workflow, deadline: float) -> View:
        if record.job:
            return await self.supervisor.follow(self.caller, record, deadline)
        return await present(self.supervisor.services, record)

    async def enter(self, record: Workflow) -> Workflow:
        """The record with a running job, or with the stored verdict. Revision 0 is a new workflow."""
        supervisor, services, report = self.supervisor, self.supervisor.services, self.report
        verdicts.check_reviewable(record, self.background)
        # A plan is about all of the work, whatever part of it a person has had reviewed meanwhile.
        selection = self.selection or (Selection() if record.mode == "planned" else record.selection)
        claims = {name: getattr(report, name) for name in WorkReport.model_fields}
        claims |= {"wait_seconds": None, "session_id": None}
        subject = filter(None, (selection.description, selection.paths))
        request = digest(claims, self.disputes, self.background, *subject)
        if await supervisor.admit(record, request):
            return record
        supervisor.check_place(record)
        disputes = verdicts.check_disputes(record, self.disputes)
        pinned = await services.offload(
            pin, services.workspaces, services.settings, record, selection, disputes, report.new_review_round
        )
        if record.job and self._goes_on(record, pinned, request, disputes):
            return relaunch(supervisor, record)
        if stored := self._stored_verdict(pinned):
            return self._give(record, stored)
        if not record.revision:
            await choose_model(services, record, "reviewer")  # a workflow that could never run is not stored
        settings, identity = services.settings.under(pinned.record.rules), services.new_id()
        job = ReviewJob(
            id=identity,
            request=request,
            turn_key=identity,
            background=self.background,
            fingerprint=pinned.fingerprint,
            summary=report.implementation_summary,
            changed_files=tuple(report.changed_files),
            test_results=report.test_results,
            disputes=disputes,
            part_bytes=settings.part_bytes,
            secret_patterns=settings.secret_patterns,
        )
        return supervisor.launch(
            record, verdicts.queue(pinned.record, job, settings.max_review_cycles), make_review
        )

    async def enter_blocked(self, record: Workflow, same_question: bool) -> Workflow:
        """The stored verdict, if that is all that was asked for."""
        moved = await moved_since_verdict(self.supervisor.services, record) is not None
        if moved or self.report.new_review_round or not same_question:
            raise WorkflowError(
                "wrong_phase", f"This work is in workflow {record.id}. {wrong_phase('blocked')}"
            )
        return record

    def _goes_on(self, record: Workflow, pinned: Pinned, request: str, disputes: dict[str, str]) -> bool:
        """Whether the unfinished job answers this request. A new summary must not discard a paid step."""
        job = record.review_job
        same = (job.fingerprint, job.background, record.selection) == (
            pinned.fingerprint,
            self.background,
            pinned.record.selection,
        )
        return same and (
            job.request == request or (bool(job.steps) and disputes.items() <= job.disputes.items())
        )

    def _stored_verdict(self, pinned: Pinned) -> Workflow | None:
        record = pinned.record
        if pinned.is_repeat:
            return verdicts.repeat(record, counted=not self.caller.person)
        if record.revision or self.report.new_review_round:
            return None
        records = self.supervisor.services.store.records
        source = records.last_judged(record.root, pinned.fingerprint, record.review_key)
        return (
            verdicts.adopt(record, source) if source and source.judged.same_scope(record.selection) else None
        )

    def _give(self, before: Workflow, record: Workflow) -> Workflow:
        outbox = self.supervisor.services.store.outbox
        record = record.but(submission_state="applied" if self.background else None)
        with self.supervisor.unchanged(before):
            if record != before or self.background:
                record = self.supervisor.save(record)
                outbox.retire(record.id)
            if self.background:  # the agent ends its turn on submit, and is woken only by a message
                outbox.post(record, "verdict", message_text(record, "nothing changed, so the verdict stands"))
        return record
