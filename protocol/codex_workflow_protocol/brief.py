"""As much of a view as an agent needs for its next step. Every byte of a result uses up its context."""

from typing import Any, Literal

from codex_workflow_protocol.envelope import Json
from codex_workflow_protocol.views import Finding, Review, View

# `recap` is for an agent that may have lost its place: it adds the task, the plan and the amendments.
Detail = Literal["full", "brief", "answer", "recap"]

_ALWAYS = ("id", "phase", "outcome", "processState", "stale", "next", "error", "cursor")
_IF_ANY = (
    *("activity", "submissionState", "notices", "answer", "questions"),
    *("task", "amendments", "concerns", "planMarkdown", "assumptions", "findings", "criteria", "otherLoops"),
)
_USUAL = {"kind": "defect", "place": "in_change", "support": "reasoned"}
_NOTICES_OF_A_PASS, _NOTICE_WIDTH = 2, 160
_GAPS_OF_A_PASS, _GAP_WIDTH = 3, 120


def needed(view: View, detail: Detail) -> View:
    """The view, with the long fields emptied that the next step does not call for."""
    if detail == "full":
        return view
    if detail == "recap" and view.action not in ("none", "report"):
        kept = ("task", "plan_markdown", "assumptions", "amendments")
        return needed(view, "brief").but(
            criteria=tuple(criterion for criterion in view.criteria if criterion.status != "dropped"),
            findings=_open_findings(view),
            **{name: getattr(view, name) for name in kept},
        )
    settled = detail == "answer" or view.action in ("wait", "none") or view.outcome == "stale"
    has_plan = not settled and view.action == "implement"
    has_verdict = not (settled or has_plan or view.error)
    due: tuple[str, ...] = ()  # the statuses of the criteria to show
    if has_plan:
        due = ("unchecked", "met", "unmet", "later")
    elif has_verdict:
        due = ("unmet", "later")
    notices = view.notices
    if settled:
        recent = notices[-_NOTICES_OF_A_PASS:] if view.action != "wait" else ()
        notices = tuple(notice[:_NOTICE_WIDTH] for notice in recent)
    return view.but(
        notices=notices,
        concerns=view.concerns if has_plan and not view.amendments else (),
        plan_markdown=view.plan_markdown if has_plan else None,
        assumptions=view.assumptions if has_plan else (),
        criteria=tuple(criterion for criterion in view.criteria if criterion.status in due),
        task="",
        findings=_open_findings(view) if has_verdict else (),
        latest_review=view.latest_review if has_verdict else _gaps_of_a_pass(view, detail),
        moved_files=(),
        checks=(),
        guidance=(),
        amendments=(),
        coverage=None,
        focus=None,
    )


def _gaps_of_a_pass(view: View, detail: Detail) -> Review | None:
    """The review with only its first test gaps, which the agent may want to fill or to mention."""
    review = view.latest_review
    if not (review and review.test_gaps and view.outcome == "passed") or detail == "answer":
        return None
    first = review.test_gaps[:_GAPS_OF_A_PASS]
    gaps = [gap if len(gap) <= _GAP_WIDTH else gap[:_GAP_WIDTH] + "…" for gap in first]
    if more := len(review.test_gaps) - len(gaps):
        gaps.append(f'And {more} more, which status with detail "full" lists.')
    return review.but(summary="", test_gaps=tuple(gaps))


def _open_findings(view: View) -> tuple[Finding, ...]:
    return tuple(finding.but(reproduction=None) for finding in view.findings if finding.status == "open")


def trimmed(page: Json) -> Json:
    """A page of `needed`, without the keys that say nothing."""
    result = {key: page[key] for key in _ALWAYS} | {key: _lean(page[key]) for key in _IF_ANY if page[key]}
    if review := page["latestReview"]:
        result["latestReview"] = {
            key: review[key] for key in ("verdict", "summary", "testGaps") if review[key]
        }
    return result


def _lean(value: Any) -> Any:
    if isinstance(value, list):
        return [_lean(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {key: item for key, item in value.items() if item not in (None, "", [], _USUAL.get(key))}
