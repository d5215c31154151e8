"""The words that the terminal and the Markdown report share."""

from codex_workflow.workflow.text import counted
from codex_workflow_protocol.views import Amendment, Counts, Coverage, Criterion, Finding, Round, Usage, View


def verdict(view: View) -> tuple[str, str, str]:
    """A headline, its colour, and a sentence."""
    notes = sum(finding.status == "open" and not finding.blocking for finding in view.findings)
    match view.outcome:
        case "running":
            return "Running", "cyan", view.activity or "Codex is working."
        case "stopped" | "error" if view.error:
            when = f" Try again after {view.error.retry_at}." if view.error.retry_at else ""
            return view.outcome.title(), "red", view.error.message + when
        case "stopped" | "error":
            return "Stopped", "yellow", "The run ended before it had an answer."
        case "cancelled":
            return "Cancelled", "yellow", "The work in it has no passing review."
        case "questions":
            return "Waiting", "yellow", f"The Planner has {counted(len(view.questions), 'question')}."
        case "blocked":
            since = " The files have changed since." if view.stale else ""
            spent = view.review_cycles >= view.cycle_limit
            why = "Every round is used" if spent else "The implementer and the Reviewer do not agree"
            return "Blocked", "red", f"{_tally(view.counts)} {why}, so a person must settle it.{since}"
        case "stale":
            return "Stale", "yellow", "The files have changed since the verdict."
        case "passed" if (
            view.coverage
            and not view.coverage.reviewed
            and view.latest_review
            and view.latest_review.by == "code"
        ):
            return "Nothing to read", "green", _tally(view.counts, notes)
        case "passed":
            return "Passed", "green", _tally(view.counts, notes)
        case "changes_requested":
            return "Changes requested", "red", _tally(view.counts, notes)
        case "planned":
            return "Planned", "green", "The work has not been reviewed yet."
        case "unreviewed" if view.latest_review:
            return "Reopened", "yellow", "It needs another review."
        case "unreviewed":
            return "Waiting", "yellow", "The change has not been reviewed yet."


def _tally(counts: Counts, notes: int = 0) -> str:
    parts = [counted(counts.blocking, "blocking item") if counts.blocking else "Nothing blocks"]
    parts += [counted(notes, "optional note")] if notes else []
    parts += [f"{counts.waived} waived by a person"] if counts.waived else []
    return "; ".join(parts) + "."


def weight(finding: Finding) -> str:
    kind = ", test gap" if finding.kind == "test_gap" else ""
    return f"{finding.severity}, {'blocking' if finding.blocking else 'optional'}{kind}"


def remarks(item: Finding | Criterion) -> list[tuple[str, str]]:
    """What has been said about it, each with its label."""
    said = [("Demoted", item.demoted or "")] if isinstance(item, Finding) else []
    for argument in item.disputes:
        said += [("Disputed", argument.reason), ("Reviewer", argument.reply or "(no reply)")]
    if item.note not in (text for _, text in said):
        said.append(("Note", item.note))
    return [(label, text) for label, text in said if text]


def amendment_text(amendment: Amendment) -> str:
    dropped = f", dropping {', '.join(amendment.dropped)}" if amendment.dropped else ""
    return f"By {'a person' if amendment.by == 'person' else 'an agent'}{dropped}: {amendment.instruction}"


def judge(entry: Round) -> str:
    return {"person": ", by a person", "code": ", with no model"}.get(entry.by, "")


def round_changes(entry: Round) -> str:
    groups = {"Raised": entry.raised, "Settled": entry.settled, "Still open": entry.still_open}
    return " ".join(f"{label}: {', '.join(ids)}." for label, ids in groups.items() if ids)


def coverage_text(coverage: Coverage) -> str:
    omitted = f", {len(coverage.omitted)} not read:" if coverage.omitted else ""
    return f"{counted(len(coverage.reviewed), 'file')} reviewed{omitted}"


def usage_text(usage: Usage) -> str:
    turns = counted(usage.turns, "turn")
    if usage.total_tokens is None:
        return f"not reported, {turns}"
    bound = "" if usage.complete else "at least "
    cached = f" ({usage.cached_input_tokens:,} cached)" if usage.cached_input_tokens else ""
    return f"{bound}{usage.input_tokens or 0:,} in{cached}, {usage.output_tokens or 0:,} out, {turns}"
