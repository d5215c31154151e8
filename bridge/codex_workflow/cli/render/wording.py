"""The words, and the order of findings, that the terminal and the reports share."""

from typing import get_args

from codex_workflow.workflow.text import counted
from codex_workflow_protocol.views import (
    PASSES,
    Amendment,
    Counts,
    Coverage,
    Criterion,
    Finding,
    Round,
    Severity,
    Usage,
    View,
)

Item = Finding | Criterion
QUICK = "A quick review, which finds fewer defects."


def verdict(view: View) -> tuple[str, str, str]:
    """A headline, its colour, and a sentence."""
    notes = sum(finding.status == "open" and not finding.blocking for finding in view.findings)
    since = " The files have changed since." if view.stale else ""
    if view.action == "report":
        colour = "red" if view.counts.blocking else "yellow" if view.stale else "green"
        return "Report", colour, _found(view, notes) + since
    if view.action == "implement" and view.latest_review:
        still = f" Still open: {_tally(view.counts, notes)}" if view.counts.blocking else ""
        return "Amended", "yellow", f"The new task has not been reviewed yet.{still}"
    match view.outcome:
        case "running":
            return "Running", "cyan", view.activity or "Codex is working."
        case "stopped" | "error" if view.error:
            when = f" Try again after {view.error.retry_at}." if view.error.retry_at else ""
            return view.outcome.title(), "red", view.error.message + when
        case "stopped" | "error":
            return "Stopped", "yellow", "The run ended before it had an answer."
        case "cancelled":
            return "Cancelled", "yellow", "The workflow is over. Its passes and its blockers still count."
        case "questions":
            return "Waiting", "yellow", f"The Planner has {counted(len(view.questions), 'question')}."
        case "blocked":
            why = _why_blocked(view)
            return "Blocked", "red", f"{_tally(view.counts)} {why}, so a person must settle it.{since}"
        case "stale":
            return "Stale", "yellow", "The files have changed since the verdict."
        case "part_passed":
            later = ", ".join(each.id for each in view.criteria if each.status == "later")
            rest = f"Left for later: {later}." if later else "The plan still needs a review as a whole."
            return "Part passed", "green", f"{_tally(view.counts, notes)} {rest}"
        case "passed" if _read_nothing(view):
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


def _why_blocked(view: View) -> str:
    if not view.latest_review:
        return "An earlier workflow ended without settling that"
    if view.round >= view.round_limit:
        return "Every round is used"
    return "The implementer and the Reviewer do not agree"


def no_verdict(view: View) -> str | None:
    """Why no verdict stands, if none does. An error's own words are left out: they may name a folder."""
    if view.error:
        return f"The last run gave no verdict ({view.error.kind})."
    if view.outcome in (*PASSES, "changes_requested", "blocked") and view.action != "implement":
        return None
    return "The review is still running." if view.outcome == "running" else verdict(view)[2]


def _read_nothing(view: View) -> bool:
    by_code = view.latest_review is not None and view.latest_review.by == "code"
    return by_code and view.coverage is not None and not view.coverage.reviewed


def by_weight(serious: int, minor: int) -> str:
    """Such as "2 serious findings and 1 minor". It is empty if there are none."""
    if serious:
        return counted(serious, "serious finding") + (f" and {minor} minor" if minor else "")
    return counted(minor, "minor finding") if minor else ""


def _found(view: View, minor: int) -> str:
    if found := by_weight(view.counts.blocking, minor):
        return f"{found}."
    if view.counts.waived:
        return f"No open findings; {view.counts.waived} waived by a person."
    return "There was nothing to read." if _read_nothing(view) else "No findings."


def _tally(counts: Counts, notes: int = 0) -> str:
    parts = [counted(counts.blocking, "blocking item") if counts.blocking else "Nothing blocks"]
    parts += [counted(notes, "optional note")] if notes else []
    parts += [f"{counts.waived} waived by a person"] if counts.waived else []
    return "; ".join(parts) + "."


def worst_first(view: View, statuses: tuple[str, ...] = ("open", "unmet")) -> list[Item]:
    """The findings and criteria that have one of the statuses. A criterion weighs as a high finding does."""
    items: list[Item] = [*view.findings, *view.criteria]

    def rank(item: Item) -> tuple[bool, int]:
        severity = item.severity if isinstance(item, Finding) else "high"
        return not is_blocker(item), get_args(Severity).index(severity)

    return sorted((item for item in items if item.status in statuses), key=rank)


def is_blocker(item: Item) -> bool:
    return isinstance(item, Criterion) or item.blocking


def awaiting(view: View) -> list[str]:
    """The blockers that an agent's amendment would remove. They keep blocking until a person waives them."""
    named = {key for amendment in view.amendments for key in amendment.awaiting}
    return [item.id for item in worst_first(view) if item.id in named and is_blocker(item)]


def awaiting_text(view: View) -> str:
    ids = ", ".join(awaiting(view))
    return ids and f"An agent's amendment would remove {ids}. Only a person's waiver can remove them."


def title(item: Item) -> str:
    return item.title if isinstance(item, Finding) else item.text


def grade(item: Item) -> str:
    return item.severity if isinstance(item, Finding) else "unmet"


def group(item: Item, view: View) -> str:
    """The heading for an item. A report blocks nothing, so there it is "Serious" or "Minor"."""
    if view.report_only:
        return "Serious" if is_blocker(item) else "Minor"
    return "Blocking" if is_blocker(item) else "Optional"


def aside(finding: Finding) -> str:
    """The remark in brackets that is printed after a finding's file and line."""
    places = {"outside_change": "outside the change", "not_found": "no such place"}
    facts = (
        places.get(finding.place or ""),
        "test gap" if finding.kind == "test_gap" else None,
        "reproduced" if finding.support == "reproduced" else None,
    )
    return f"({text})" if (text := ", ".join(filter(None, facts))) else ""


def remarks(item: Item) -> list[tuple[str, str]]:
    """What has been said about a finding or a criterion, as pairs of a label and a text."""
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
