"""Derives the next phase from the ledger. A model's own claim of a pass decides nothing."""

from collections.abc import Mapping, Sequence

from codex_workflow.workflow import jobs, parts
from codex_workflow.workflow.ledger import Draft, canonical, record_disputes
from codex_workflow.workflow.phases import wrong_phase
from codex_workflow.workflow.record import Ledger, ReviewJob, Verdict, Workflow, timestamp
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import Dispute
from codex_workflow_protocol.views import Review, Round

MAX_CHECK_ROUNDS = 10


def check_reviewable(record: Workflow, background: bool) -> None:
    if record.dispatch and not background:
        raise WorkflowError(
            "wrong_entry",
            "This plan came from a Codex task. To have it reviewed, call codex_workflow_submit.",
        )
    if record.work.report_only and not record.active:
        raise wrong_phase("reported")
    if record.phase not in ("executing", "reviewing", "fixing") and not record.cleared:
        raise wrong_phase(record.phase)


def check_disputes(record: Workflow, disputes: Sequence[Dispute]) -> dict[str, str]:
    reasons: dict[str, str] = {}
    for dispute in disputes:
        identity = canonical(dispute.id)
        reasons[identity] = f"{reasons.get(identity, '')}\n{dispute.reason}".strip()
    status = {item.id: item.status for item in record.ledger.items}
    if unknown := [identity for identity in reasons if identity not in status]:
        raise WorkflowError(
            "invalid_params", f"disputes: there is no finding or criterion {unknown[0][:40]}."
        )
    if check := next((entry.id for entry in record.ledger.open_checks if entry.id in reasons), None):
        cause = f"{check} is a check that has not passed, and a check cannot be disputed. Fix it, or"
        raise WorkflowError(
            "invalid_params",
            f"disputes: {cause} ask the user to waive it. Each review runs it again.",
            to_person=f"{cause} run `codex-workflow waive {record.id} {check}`. Each review runs it again.",
        )
    # There is nothing left to argue about a settled one, so a repeated call is not an error.
    return {key: reason for key, reason in reasons.items() if status[key] in ("open", "unmet", "unchecked")}


def has_new_dispute(record: Workflow, disputes: Mapping[str, str]) -> bool:
    made = {(item.id, argument.reason) for item in record.ledger.items for argument in item.disputes}
    return not made.issuperset(disputes.items())


def repeat(record: Workflow, counted: bool) -> Workflow:
    """Give the stored verdict again.

    An agent's repeats are `counted`, and a person's are not. The second counted repeat with open blockers
    blocks the workflow, since the agent is neither fixing nor disputing them.
    """
    record = record.but(job=None, error=None).with_work(submitted=record.fingerprint)
    record = record.with_verdict(selection=record.work.selection)
    if record.phase == "passed":
        return record
    record = record.with_allowance(repeats=record.allowance.repeats + counted)
    if record.allowance.repeats >= 2 and record.ledger.blockers:
        return deadlock(record, "the same content was sent again twice, with no dispute")
    return conclude(record)


def queue(record: Workflow, job: ReviewJob) -> Workflow:
    record = jobs.rewind(record).but(job=job, error=None, submission_state=None)
    return jobs.submission(record.with_work(submitted=job.fingerprint), "queued")


def reopen(record: Workflow, rounds: int | None = None) -> Workflow:
    """Go back to `fixing`, with at least one round left, or with `rounds` fresh ones counted from one."""
    used = record.allowance.used
    if rounds:
        record = record.with_allowance(limit=used + rounds, before=used)
    record = record.with_allowance(
        limit=max(record.allowance.limit, used + 1), repeats=0, check_rounds=0, blocked_because=None
    )
    return (record.with_verdict(steps=()) if record.cleared else record).on("reopen")


def after_a_pass(record: Workflow, max_rounds: int) -> Workflow:
    """Reopen the workflow for more work, with fresh rounds."""
    if record.verdict.partial:
        return reopen(*parts.rounds_after_part(record, max_rounds))
    return reopen(record, max_rounds)


def apply_round(record: Workflow, draft: Draft, review: Review, verdict: Verdict) -> Workflow:
    """Enter a verdict. `review.verdict` is replaced by what the ledger says."""
    assert verdict.at is not None
    job = record.job if isinstance(record.job, ReviewJob) else None
    disputes = job.disputes if job and review.by == "reviewer" else {}
    ledger = record_disputes(draft.ledger, disputes)
    unsettled = [item.id for item in ledger.items if item.status in ("open", "unmet")]
    was_unsettled = [item.id for item in record.ledger.items if item.status in ("open", "unmet")]
    remaining, raised = set(unsettled), set(draft.raised)
    entered = Round(
        **dict(review.but(verdict="changes_requested" if ledger.blockers else "pass")),
        at=timestamp(verdict.at),
        implementation_summary=job.summary if job else "",
        raised=draft.raised,
        settled=tuple(key for key in (*was_unsettled, *draft.raised) if key not in remaining),
        still_open=tuple(key for key in unsettled if key not in raised),
    )
    # A step can have fixed only the findings that were open when the previous round ended.
    were_open = {key for last in record.rounds[-1:] for key in (*last.raised, *last.still_open)}
    fixed = [
        record.key_of(i)
        for i in ledger.items
        if i.id in were_open and i.status in ("resolved", "met", "later")
    ]
    verdict = verdict.but(steps=tuple(step.but(settled=(*step.settled, *fixed)) for step in verdict.steps))
    record = jobs.submission(record, "applied").but(
        job=None, error=None, ledger=ledger, rounds=(*record.rounds, entered), verdict=verdict
    )
    if review.by != "code":
        record = record.but(doubted=None).with_task(amended=False)
    is_agents_failed_check = ledger.open_checks and job and not job.by_person
    record = record.with_allowance(
        used=record.allowance.used + _uses_up_a_round(review, ledger, verdict),
        check_rounds=record.allowance.check_rounds + 1 if is_agents_failed_check else 0,
        repeats=0,
        note=record.allowance.note if verdict.unread else None,
    )
    return _in_next_phase(record, disputes)


def _in_next_phase(record: Workflow, disputes: Mapping[str, str]) -> Workflow:
    """End the round that has just been entered, and block the workflow if it has reached a limit."""
    ledger = record.ledger
    if record.work.report_only:
        return conclude(record)
    for item in ledger.blockers:
        if item.id in disputes and sum(argument.upheld for argument in item.disputes) >= 2:
            return deadlock(record, f"{item.id} was disputed and upheld twice")
    allowance = record.allowance
    if len(ledger.blockers) > len(ledger.open_checks) and allowance.used >= allowance.limit:
        return deadlock(record, f"all {allowance.limit - allowance.before} review rounds are used")
    if allowance.check_rounds >= MAX_CHECK_ROUNDS:
        return deadlock(record, f"a check has not passed in {MAX_CHECK_ROUNDS} tries")
    if ledger.open_checks:  # keep one round, since a model may have to read the check's fix
        record = record.with_allowance(limit=max(allowance.limit, allowance.used + 1))
    return conclude(record)


def _uses_up_a_round(review: Review, ledger: Ledger, verdict: Verdict) -> bool:
    """A round with no model counts only if a flag on a file blocks, and no failed check cut it short."""
    is_flagged = any(entry.is_flag and entry.file for entry in ledger.open)
    return review.by != "code" or (is_flagged and not verdict.unread)


def deadlock(record: Workflow, because: str) -> Workflow:
    return record.with_allowance(blocked_because=because).on("deadlock", job=None, error=None)


def conclude(record: Workflow) -> Workflow:
    # A waiver cannot pass content that nobody has read, or that nobody has judged against the amended task.
    if record.ledger.blockers or record.verdict.unread or record.task.amended or not record.rounds:
        return record.on("report" if record.work.report_only else "blockers")
    return record.on(parts.clearance(record), doubted=None)


def adopt(record: Workflow, source: Workflow) -> Workflow:
    """A new workflow with the verdict that `source` had on the same change."""
    entries = tuple(entry.but(origin=source.key_of(entry)) for entry in source.ledger.entries)
    if record.work.report_only:  # a report lists the minor findings too that an author chose to leave
        entries = tuple(e.but(status="open", note="") if e.status == "accepted" else e for e in entries)
    met = (source.key_of(each) for each in source.ledger.criteria if each.status == "met")
    record = record.but(
        ledger=Ledger(entries=entries),
        rounds=source.rounds[-1:],
        verdict=source.verdict.but(steps=(), settled=source.verdict.settled | dict.fromkeys(met, 0)),
        access=source.access,
        guidance=source.guidance,
    )
    record = record.with_thread("reviewer", chosen=source.reviewer.chosen)
    return record.with_notices(
        f"The same change was reviewed at {source.rounds[-1].at}; this is that verdict."
    )
