"""Operations that call no model: `decide`, `waive`, `respond`, `cancel` and `reassign`."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

import trio

from codex_workflow.engine.caller import Caller
from codex_workflow.engine.operations.trust import trust_blocking
from codex_workflow.engine.presenting import moved_since, moved_since_verdict, present
from codex_workflow.engine.runtime.supervisor import Supervisor, until_settled
from codex_workflow.engine.sessions import access, handover
from codex_workflow.review.evidence import gather, places_of
from codex_workflow.workflow import decisions, jobs, verdicts
from codex_workflow.workflow.consent import question_for_user
from codex_workflow.workflow.messages import message_text
from codex_workflow.workflow.places import relative_path
from codex_workflow.workflow.record import Workflow
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import (
    DecideParams,
    ReassignParams,
    RespondParams,
    WaiveParams,
    WorkflowParams,
)
from codex_workflow_protocol.views import Review, View

Decision = Callable[[Workflow], Awaitable[Workflow]]


async def _settle(supervisor: Supervisor, caller: Caller, params: WorkflowParams, decision: Decision) -> View:
    services = supervisor.services

    async def attempt() -> Workflow:
        before = access.find(services, caller, params, params.workflow_id)
        await supervisor.admit(before, None)
        standing = jobs.without_question(before)
        after = await decision(standing)
        with supervisor.unchanged(before):
            if standing.job and not after.job and after.submission_state != "applied":
                after = after.but(submission_state=None)
            after = supervisor.save(after)
            if not caller.person:
                services.store.outbox.retire(after.id)
            elif after.phase != before.phase or after.rounds != before.rounds:
                tell_session(supervisor, after, "a person has ruled on this review")
        return after

    return await present(services, await until_settled(attempt))


def tell_session(supervisor: Supervisor, record: Workflow, lead: str) -> None:
    """Replace the workflow's pending messages with a new one, if its session can be expected to read it.

    A session that is not live and awaits no message learns the news from its next view instead.
    """
    store = supervisor.services.store
    undelivered = store.outbox.has_pending(record.id)
    store.outbox.retire(record.id)
    if undelivered or record.submission_state or record.session_id in store.presence.live(None):
        store.outbox.post(record, "verdict" if record.rounds else "notice", message_text(record, lead))


async def _is_fresh(supervisor: Supervisor, record: Workflow) -> bool:
    return await moved_since_verdict(supervisor.services, record) is None


async def decide(supervisor: Supervisor, caller: Caller, params: DecideParams) -> View:
    """An agent may decide about optional notes. For anything more it needs the user's consent."""
    if (params.decision == "waive") != bool(params.ids):
        raise WorkflowError(
            "invalid_params", "Give `ids` with the decision `waive`, and with no other decision."
        )

    if params.decision == "trust":
        return await trust_blocking(supervisor, caller, params)

    async def decided(record: Workflow, by_person: bool) -> Workflow:
        if params.decision == "fix":
            allowance = supervisor.services.settings.under(record.rules.in_force).max_review_cycles
            return decisions.fix(record, params.note, by_person, allowance if caller.person else None)
        fresh = await _is_fresh(supervisor, record)
        if params.decision == "waive":
            return decisions.waive(jobs.rewind(record), params.ids, params.note, fresh)
        return decisions.accept(record, params.note, by_person, fresh)

    async def decision(record: Workflow) -> Workflow:
        if caller.person or (record.phase == "waiting_review_decision" and params.decision != "waive"):
            return await decided(record, caller.person)
        # Work out what the decision would do, so that the user is asked about exactly that.
        after = await decided(record, by_person=True)
        question = question_for_user(record, after, params)
        if question.terms != caller.consent:
            raise question
        return after

    return await _settle(supervisor, caller, params, decision)


async def waive(supervisor: Supervisor, caller: Caller, params: WaiveParams) -> View:
    async def undo(record: Workflow) -> Workflow:
        return decisions.undo_waivers(jobs.rewind(record), params.ids)

    if params.undo:
        caller.require_person("take a waiver back")
        return await _settle(supervisor, caller, params, undo)
    asked = DecideParams(**params.model_dump(by_alias=False, exclude={"undo"}), decision="waive")
    return await decide(supervisor, caller, asked)


async def respond(supervisor: Supervisor, caller: Caller, params: RespondParams) -> View:
    caller.require_person("give a verdict")
    services, workspaces = supervisor.services, supervisor.services.workspaces

    async def decision(record: Workflow) -> Workflow:
        fingerprint = decisions.check_respondable(record)
        secrets = services.settings.under(record.rules.in_force).secrets
        evidence = await services.offload(gather, workspaces, services.settings, record, fingerprint, None)
        files = [relative_path(finding.file, record.root) for finding in params.findings]
        places = await services.offload(places_of, workspaces, record.root, evidence, secrets, files)
        if await moved_since(services, record, record.work.selection, fingerprint) is not None:
            raise decisions.content_moved()
        record, draft = decisions.respond(record, params, places)
        review = Review(
            verdict=params.verdict, summary=params.summary, test_gaps=(), fingerprint=fingerprint, by="person"
        )
        # If the person has judged content that the Reviewer has not seen, the Reviewer's next round must
        # start from the baseline.
        is_same = record.fingerprint == fingerprint
        record = record.with_thread("reviewer", has_read=record.reviewer.has_read and is_same)
        evidence = replace(evidence, checks=record.verdict.checks if is_same else ())
        return verdicts.apply_round(record, draft, review, evidence.verdict(record, services.store.now()))

    return await _settle(supervisor, caller, params, decision)


async def cancel(supervisor: Supervisor, caller: Caller, params: WorkflowParams) -> View:
    """End the workflow. Its run, in whichever process, sees that its job is gone and stops."""
    services, store = supervisor.services, supervisor.services.store
    with store.db.transaction():
        record = before = access.find(services, caller, params, params.workflow_id)
        if before.phase != "cancelled" or (caller.person and not before.allowance.renewed):
            record = store.records.save(jobs.cancel(before, caller.person))
            if caller.person:
                tell_session(supervisor, record, "a person cancelled this workflow")
            else:
                store.outbox.retire(record.id)
    if before.job and jobs.is_under_way(before.job):
        with trio.move_on_after(services.settings.interrupt_seconds + 1):
            await services.wakeups.until(
                lambda: (live := store.leases.liveness(record.id)).fence or not live.taken
            )
    return await present(services, record)


async def reassign(supervisor: Supervisor, caller: Caller, params: ReassignParams) -> View:
    services, store = supervisor.services, supervisor.services.store
    with store.db.transaction():
        record = access.find_any(services, params.workflow_id)
        session_id = params.to_session_id
        if params.must_exist:
            session_id = handover.known_session(store, record, session_id)
        if record.session_id != session_id:
            record = handover.hand_to(supervisor, record, session_id)
            store.outbox.post(record, "notice", message_text(record, "a person gave this workflow to you"))
    return await present(services, record)
