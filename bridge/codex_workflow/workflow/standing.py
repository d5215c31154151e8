"""Where a workflow stands, and what is to be done next. Only this module decides; faces word the result."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from codex_workflow.workflow import jobs
from codex_workflow.workflow.record import Workflow
from codex_workflow_protocol.views import Action, Outcome


class Moved(NamedTuple):
    """How a subject differs from what its verdict is about."""

    files: Sequence[str] = ()  # the paths that differ; empty if they cannot be found out
    work: Literal["here", "committed", "elsewhere"] = "here"


class Standing(NamedTuple):
    outcome: Outcome
    action: Action


def standing_of(
    record: Workflow, *, running: bool = False, fenced: bool = False, moved: Moved | None = None
) -> Standing:
    work = moved.work if moved else "here"
    if record.phase == "cancelled":
        return Standing("cancelled", "wait" if fenced else "none")
    if fenced or (running and record.job):
        return Standing("error" if fenced else "running", "wait")
    record = jobs.without_question(record)
    if record.phase == "failed" or (is_declined(record) and not record.job):
        return Standing("error", "none")
    if record.job or record.error:
        action: Action = "resume" if record.job else "review"
        if record.error and record.error.kind == "thread_unavailable":
            action = "replace_thread"
        return Standing("stopped" if jobs.is_parked(record) else "error", action)
    if record.phase == "waiting_input":
        return Standing("questions", "answer")
    if record.phase == "blocked":
        return Standing("blocked", "settle")
    if record.work.report_only and not record.active:
        verdict: Outcome = "stale" if moved else "passed"
        return Standing(verdict if record.cleared else "changes_requested", "report")
    if record.phase == "part_passed" and not moved:
        return Standing("part_passed", "next_part")
    if record.phase == "part_passed":
        return Standing("stale", "switch_back" if work == "elsewhere" else "next_part")
    if record.cleared and moved:
        return Standing("stale", "review" if work == "here" else "review_anew")
    if record.cleared:
        return Standing("passed", "decide" if record.ledger.open else "none")
    if not record.rounds:
        return Standing("planned", "implement") if record.task.planned else Standing("unreviewed", "review")
    outcome: Outcome = "changes_requested" if record.ledger.blockers else "unreviewed"
    if work == "elsewhere":
        return Standing(outcome, "switch_back")
    if record.task.amended and not record.verdict.unread:
        return Standing(outcome, "implement")
    has_work = record.ledger.blockers or (record.ledger.open and not record.verdict.unread)
    return Standing(outcome, "fix" if has_work else "review")


def is_declined(record: Workflow) -> bool:
    """Whether the service declined the latest request on policy. What follows is for a person to decide."""
    return record.error is not None and record.error.kind == "declined"
