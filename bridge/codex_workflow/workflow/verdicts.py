"""The verdict table: from the ledger, and never from a model's word, to the next phase."""

from collections.abc import Mapping, Sequence

from codex_workflow.workflow import jobs
from codex_workflow.workflow.ledger import Draft, canonical, record_disputes
from codex_workflow.workflow.passes import latest_pass, with_origins
from codex_workflow.workflow.phases import wrong_phase
from codex_workflow.workflow.record import Basis, ReviewJob, Workflow, timestamp
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import Dispute
from codex_workflow_protocol.views import Coverage, Review, Round

_PASSES_KEPT = 20


def check_reviewable(record: Workflow, background: bool) -> None:
    if record.origin == "codex_bridge" and not background:
        raise WorkflowError(
            "wrong_entry", "This plan came from a Codex task, so its review goes through submit. Call that."
        )
    if record.report_only and not record.active:
        raise wrong_phase("reported")
    if record.phase not in ("executing", "reviewing", "fixing", "waiting_review_decision", "passed"):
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
    if check := next((entry.id for entry in record.ledger.failed_checks if entry.id in reasons), None):
        cause = f"{check} is a failed check, which no argument settles. Fix it, or"
        raise WorkflowError(
            "invalid_params",
            f"disputes: {cause} ask the user to waive it. To run it again, pass newReviewRound.",
            to_person=f"{cause} run `codex-workflow waive {record.id} {check}`. --again runs it again.",
        )
    # There is nothing left to argue about a settled one, so a repeated call is not an error.
    return {key: reason for key, reason in reasons.items() if status[key] in ("open", "unmet", "unchecked")}


def has_new_dispute(record: Workflow, disputes: Mapping[str, str]) -> bool:
    made = {(item.id, argument.reason) for item in record.ledger.items for argument in item.disputes}
    return not made.issuperset(disputes.items())


def repeat(record: Workflow, counted: bool) -> Workflow:
    """Give the stored verdict again.

    If `counted`, as an agent's request is and a person's is not, the second repeat with open blockers blocks
    the workflow.
    """
    record = record.but(job=None, error=None, submitted=record.fingerprint, judged=record.selection)
    if record.phase == "passed":
        return record
    record = record.but(repeats=record.repeats + counted)
    if record.repeats >= 2 and record.ledger.blockers:
        return record.on("deadlock", blocked_because="the same content was sent again twice, with no dispute")
    return conclude(record)


def queue(record: Workflow, job: ReviewJob, max_cycles: int) -> Workflow:
    job = job.but(reopened=record.cleared or (isinstance(record.job, ReviewJob) and record.job.reopened))
    if record.cleared:
        record = reopen(record, max_cycles if record.phase == "passed" else None)
    record = jobs.rewind(record).but(job=job, error=None, submitted=job.fingerprint, submission_state=None)
    return jobs.submission(record, "queued")


def reopen(record: Workflow, allowance: int | None = None) -> Workflow:
    """Go back to `fixing`, with at least one round left, or a fresh `allowance` counted from one."""
    if allowance:
        cycles = {"cycle_limit": record.review_cycles + allowance, "cycles_before": record.review_cycles}
    else:
        cycles = {"cycle_limit": max(record.cycle_limit, record.review_cycles + 1)}
    if record.cleared and (passed := latest_pass(record)) not in record.earlier_passes:
        record = record.but(earlier_passes=(*record.earlier_passes, passed)[-_PASSES_KEPT:])
    return record.on("reopen", **cycles, repeats=0, blocked_because=None)


def apply_round(
    record: Workflow, draft: Draft, review: Review, coverage: Coverage, basis: Basis, now: float
) -> Workflow:
    """Enter a verdict. `review.verdict` is replaced by what the ledger says."""
    job = record.job if isinstance(record.job, ReviewJob) else None
    disputes = job.disputes if job and review.by == "reviewer" else {}
    ledger = record_disputes(draft.ledger, disputes)
    unsettled = [item.id for item in ledger.items if item.status in ("open", "unmet")]
    was_unsettled = [item.id for item in record.ledger.items if item.status in ("open", "unmet")]
    remaining, raised = set(unsettled), set(draft.raised)
    entered = Round(
        **dict(review.but(verdict="changes_requested" if ledger.blockers else "pass")),
        at=timestamp(now),
        implementation_summary=job.summary if job else "",
        raised=draft.raised,
        settled=tuple(key for key in (*was_unsettled, *draft.raised) if key not in remaining),
        still_open=tuple(key for key in unsettled if key not in raised),
    )
    record = jobs.submission(record, "applied").but(
        job=None,
        error=None,
        ledger=ledger,
        rounds=(*record.rounds, entered),
        judged=record.selection,
        basis=basis,
        judged_at=now,
        coverage=coverage,
        unread=False,
        amended=record.amended and review.by == "code",
        review_cycles=record.review_cycles + (review.by != "code" or bool(ledger.blockers)),
        repeats=0,
        decision_note=None,
    )
    if record.report_only:
        return conclude(record)
    for item in ledger.blockers:
        if item.id in disputes and sum(argument.upheld for argument in item.disputes) >= 2:
            return record.on("deadlock", blocked_because=f"{item.id} was disputed and upheld twice")
    if ledger.blockers and record.review_cycles >= record.cycle_limit:
        allowed = record.cycle_limit - record.cycles_before
        return record.on("deadlock", blocked_because=f"all {allowed} review cycles are used")
    return conclude(record)


def conclude(record: Workflow) -> Workflow:
    # A waiver cannot pass content that nobody has read, or that nobody has judged against the amended task.
    if record.ledger.blockers or record.unread or record.amended:
        return record.on("report" if record.report_only else "blockers")
    return record.on("notes_only" if record.ledger.open and not record.report_only else "all_clear")


def adopt(record: Workflow, source: Workflow) -> Workflow:
    """Give a new `review_only` workflow the verdict that the same review already had."""
    record = record.but(
        ledger=source.ledger.but(entries=tuple(with_origins(source))),
        basis=Basis(baseline=record.baseline, commit=record.commit),
        rounds=source.rounds[-1:],
        judged=record.selection,
        judged_at=source.judged_at,
        access=source.access,
        coverage=source.coverage,
        checks=source.checks,
        unread=source.unread,
        guidance=source.guidance,
        thorough=source.thorough,
        focus=source.focus,
        submitted=source.fingerprint,
        notices=(
            *record.notices,
            f"The same change was reviewed at {source.rounds[-1].at}; this is that verdict.",
        ),
    )
    return conclude(record)
