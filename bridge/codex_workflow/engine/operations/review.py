"""`review`, `submit` and `review_only`: three ways into the same run."""

from dataclasses import dataclass
from functools import partial

from codex_workflow.engine.caller import Caller
from codex_workflow.engine.operations.founding import found_review
from codex_workflow.engine.operations.plan import relaunch
from codex_workflow.engine.presenting import has_moved, present
from codex_workflow.engine.runtime.conversation import choose_model
from codex_workflow.engine.runtime.review_job import make_review
from codex_workflow.engine.runtime.supervisor import Supervisor, deadline_of, until_settled
from codex_workflow.engine.services import digest
from codex_workflow.engine.sessions import access
from codex_workflow.engine.sessions.nudge import anonymous_session
from codex_workflow.review.evidence import gather
from codex_workflow.workflow import verdicts
from codex_workflow.workflow.phases import wrong_phase
from codex_workflow.workflow.record import ReviewJob, Workflow
from codex_workflow.workflow.steering import message_text
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import Dispute, ReviewOnlyParams, ReviewParams, WorkReport
from codex_workflow_protocol.views import View


async def review(supervisor: Supervisor, caller: Caller, params: ReviewParams) -> View:
    return await _review(supervisor, caller, params, deadline_of(caller, params), background=False)


async def submit(supervisor: Supervisor, caller: Caller, params: ReviewParams) -> View:
    deadline = deadline_of(Caller(wait_seconds=0), params)
    return await _review(supervisor, caller, params, deadline, background=True)


async def _review(
    supervisor: Supervisor, caller: Caller, params: ReviewParams, deadline: float, background: bool
) -> View:
    entry = _Entry(supervisor, caller, params, params.disputes, background)

    async def attempt() -> Workflow:
        return await entry.enter(access.find(supervisor.services, caller, params, params.workflow_id))

    return await entry.result(await until_settled(attempt), deadline)


async def review_only(supervisor: Supervisor, caller: Caller, params: ReviewOnlyParams) -> View:
    services, deadline = supervisor.services, deadline_of(caller, params)
    root = await access.root_of(services, params.cwd)
    session_id = access.named_session(caller, params) or anonymous_session(root)
    entry = _Entry(supervisor, caller, params, [], background=False)
    asked = (params.task, params.base, params.reviewer_model, params.reviewer_effort)

    async def attempt() -> Workflow:
        latest = services.store.records.current(session_id)
        if latest and latest.active and (latest.mode, latest.root) == ("review_only", root):
            if other := latest.differs_from(*asked):
                remedy = "Go on with it by calling review, or cancel it."
                raise WorkflowError("busy", f"Workflow {latest.id} is unfinished, and {other}. {remedy}")
            return await entry.enter(latest)
        access.check_vacant(services, session_id)
        new = await services.offload(found_review, services, root, session_id, params)
        if latest and latest.phase == "blocked":
            # A new workflow for the same work would forget its findings, which only a person may decide.
            same_work = (latest.root, latest.baseline) == (root, new.baseline)
            if same_work and not (caller.person and (params.new_review_round or latest.differs_from(*asked))):
                return await entry.enter_blocked(latest, same_question=latest.review_key == new.review_key)
        # Going on from a pass keeps its waivers, and sends the Reviewer only what is new.
        reopens = latest and latest.phase == "passed" and latest.review_key == new.review_key
        return await entry.enter(latest if latest and reopens else new)

    return await entry.result(await until_settled(attempt), deadline)


@dataclass
class _Entry:
    supervisor: Supervisor
    caller: Caller
    report: WorkReport
    disputes: list[Dispute]
    background: bool

    async def result(self, record: Workflow, deadline: float) -> View:
        if record.job:
            return await self.supervisor.follow(self.caller, record, deadline)
        return await present(self.supervisor.services, record, just_checked=True)

    async def enter(self, record: Workflow) -> Workflow:
        """The record with a running job, or with the stored verdict. Revision 0 is a new workflow."""
        supervisor, services, report = self.supervisor, self.supervisor.services, self.report
        verdicts.check_reviewable(record, self.background)
        claims = {name: getattr(report, name) for name in WorkReport.model_fields}
        request = digest(claims | {"wait_seconds": None, "session_id": None}, self.disputes, self.background)
        if await supervisor.admit(record, request):
            return record
        supervisor.check_place(record)
        disputes = verdicts.check_disputes(record, self.disputes)
        settings = services.settings.under(record.project)
        fingerprint = await services.offload(services.workspaces.snapshot, record.root, settings.secrets)
        if record.job and (record.job.request == request or self._has_answers(record, fingerprint, disputes)):
            return relaunch(supervisor, record)
        if not report.new_review_round and (stored := self._stored_verdict(record, fingerprint, disputes)):
            return self._give(record, stored)
        if fingerprint != record.baseline:
            services.codex.warm()
        evidence = await services.offload(gather, services.workspaces, record, fingerprint, settings.secrets)
        if not record.revision:
            await choose_model(services, record, "reviewer")  # a workflow that could never run is not stored
        identity = services.new_id()
        job = ReviewJob(
            id=identity,
            request=request,
            turn_key=identity,
            background=self.background,
            fingerprint=fingerprint,
            summary=report.implementation_summary,
            changed_files=tuple(report.changed_files),
            test_results=report.test_results,
            disputes=disputes,
            part_bytes=settings.part_bytes,
        )
        queued = verdicts.queue(record, job, settings.max_review_cycles)
        return supervisor.launch(record, queued, partial(make_review, evidence=evidence))

    async def enter_blocked(self, record: Workflow, same_question: bool) -> Workflow:
        """The stored verdict, if that is all that was asked for."""
        moved = await has_moved(self.supervisor.services, record.root, record.fingerprint)
        if moved or self.report.new_review_round or not same_question:
            raise WorkflowError(
                "wrong_phase", f"This work is in workflow {record.id}. {wrong_phase('blocked')}"
            )
        return record

    def _has_answers(self, record: Workflow, fingerprint: str, disputes: dict[str, str]) -> bool:
        """An unfinished round has the Reviewer's word on this content. A new summary must not discard it."""
        job = record.review_job
        same = (job.fingerprint, job.background) == (fingerprint, self.background)
        return bool(job.answers) and same and disputes.items() <= job.disputes.items()

    def _stored_verdict(
        self, record: Workflow, fingerprint: str, disputes: dict[str, str]
    ) -> Workflow | None:
        if verdicts.is_repeat(record, fingerprint, disputes):
            return verdicts.repeat(record, counted=not self.caller.person)
        if record.revision:
            return None
        source = self.supervisor.services.store.records.last_judged(
            record.root, fingerprint, record.review_key
        )
        return source and verdicts.adopt(record, source)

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
