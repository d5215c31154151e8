"""A record as callers see it.

`running` is never stored. It is true while a living process owns the job's lease. So a crash needs no repair:
the job that was running is simply shown as parked.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from codex_workflow.workflow import jobs
from codex_workflow.workflow.checks import with_outputs
from codex_workflow.workflow.record import Workflow, timestamp
from codex_workflow.workflow.standing import Moved, Standing, standing_of
from codex_workflow.workflow.steering import next_step
from codex_workflow.workflow.text import one_line
from codex_workflow_protocol.errors import Fence, WorkflowError
from codex_workflow_protocol.views import (
    Continuation,
    Counts,
    Failure,
    ProcessState,
    Summary,
    TokenUsage,
    Usage,
    UsageSource,
    View,
)

_MAX_MOVED = 200


@dataclass(frozen=True)
class Liveness:
    """What the workflow's lease says right now."""

    taken: bool = False  # some run owns the lease, if only to clean up
    running: bool = False  # that run is working on the record's job
    fence: Fence | None = None
    activity: str | None = None


def fence_error(fence: Fence) -> WorkflowError:
    if fence == "start_receipt_pending":
        what = "acknowledged a turn that we tried to start"
    else:
        what = "confirmed that it has stopped a turn"
    return WorkflowError(
        fence,
        f"Codex has not yet {what}, so no new model work can start on this workflow. It clears by itself "
        "when the turn or its process ends.",
    )


def summary_of(record: Workflow, live: Liveness) -> Summary:
    record = record if live.running else jobs.without_question(record)
    return Summary(
        **_summary(record, live, standing_of(record, running=live.running, fenced=bool(live.fence)))
    )


def view_of(record: Workflow, live: Liveness, usage: Usage, moved: Moved | None) -> View:
    record = record if live.running else jobs.without_question(record)
    error = None if live.running else record.error
    standing = standing_of(record, running=live.running, fenced=bool(live.fence), moved=moved)
    if live.fence:
        error = Failure(kind=live.fence, message=fence_error(live.fence).message)
    resumable = record.job is not None and not (live.running or live.fence)
    answer = record.answer
    model, effort = record.reviewer.chosen or record.planner.chosen or (None, None)
    unanswered = [f"The question got no answer. {answer.message}"] if isinstance(answer, Failure) else []
    return View(
        **_summary(record, live, standing),
        next=next_step(record, standing, moved),
        error=error and error.but(message=one_line(error.message, 2000)),
        stale=moved is not None,
        moved_files=tuple(moved.files[:_MAX_MOVED]) if moved else (),
        access=record.access,
        root=record.root,
        review_attempt=record.allowance.attempts,
        continuation=Continuation(
            available=resumable, reason=(error.kind if error else "interrupted") if resumable else None
        ),
        usage=usage,
        notices=(*record.notices, *unanswered),
        latest_review=record.rounds[-1] if record.rounds else None,
        questions=record.task.questions,
        findings=with_outputs(record.ledger.entries, record.verdict.checks),
        criteria=record.ledger.criteria,
        task=record.task.text,
        plan_markdown=record.task.plan_markdown,
        assumptions=record.task.assumptions,
        concerns=record.task.concerns,
        amendments=record.task.amendments,
        answer=answer if isinstance(answer, str) else None,
        model=model,
        effort=effort,
        pull_request=record.work.selection.pull_request,
        baseline=record.verdict.basis.baseline or None,
        quick=record.verdict.quick,
        partial=record.verdict.partial,
        focus=record.verdict.focus,
        coverage=None if record.verdict.unread else record.verdict.coverage,
        checks=record.verdict.checks,
        guidance=record.guidance,
    )


def _process_state(record: Workflow, live: Liveness) -> ProcessState:
    if record.phase == "cancelled":
        return "cancelled"
    if live.running:
        return "running"
    if jobs.is_parked(record):
        return "waiting"
    return "failed" if record.error else "completed"


def _summary(record: Workflow, live: Liveness, standing: Standing) -> dict[str, Any]:
    ledger = record.ledger
    orphaned = jobs.is_queued(record) and not live.running
    return {
        name: getattr(record, name) for name in ("id", "revision", "session_id", "phase", "title", "subject")
    } | {
        **standing._asdict(),
        "cwd": record.site.cwd,
        "origin": "codex_bridge" if record.dispatch else "host",
        "mode": "planned" if record.task.planned else "review_only",
        "review_cycles": record.allowance.used,
        "cycle_limit": record.allowance.limit,
        "branch": None if (record.site.branch or "@").startswith("@") else record.site.branch,
        "process_state": _process_state(record, live),
        "submission_state": "queued" if orphaned else record.submission_state,
        "round": record.allowance.used - record.allowance.before,
        "round_limit": record.allowance.limit - record.allowance.before,
        "report_only": record.work.report_only,
        "activity": live.activity if live.running else None,
        "counts": Counts(
            findings=len(ledger.entries),
            open=len(ledger.open),
            blocking=len(ledger.blockers),
            waived=len(ledger.waivers),
        ),
        "updated_at": timestamp(record.updated_at),
    }


def usage_of(sources: Sequence[UsageSource], with_sources: bool) -> Usage:
    stages = {source.stage: None for source in sources}
    return Usage(
        **_total(sources),
        stages={stage: TokenUsage(**_total([s for s in sources if s.stage == stage])) for stage in stages},
        sources=tuple(sources) if with_sources else None,
    )


def _total(sources: Sequence[UsageSource]) -> dict[str, Any]:
    total: dict[str, Any] = {"complete": all(source.complete for source in sources)}
    for name in TokenUsage.model_fields.keys() - total.keys():
        known = [count for source in sources if (count := getattr(source, name)) is not None]
        total[name] = sum(known) if known or not sources else None
    return total
