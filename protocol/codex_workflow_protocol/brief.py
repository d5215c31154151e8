"""As much of a view as an agent needs for its next step. Everything in a result costs the host context."""

from typing import Any, Literal

from codex_workflow_protocol.envelope import Json
from codex_workflow_protocol.views import View

Detail = Literal["full", "brief", "answer"]

_ALWAYS = ("id", "phase", "outcome", "processState", "stale", "next", "error", "cursor")
_IF_ANY = (
    *("activity", "submissionState", "notices", "answer", "questions"),
    *("concerns", "planMarkdown", "assumptions", "findings", "criteria"),
)
_USUAL = {"kind": "defect", "place": "in_change", "support": "reasoned"}
_NOTICES_OF_A_PASS, _NOTICE_WIDTH = 2, 160


def needed(view: View, detail: Detail) -> View:
    """The view, with the long fields emptied that the next step does not call for."""
    if detail == "full":
        return view
    settled = detail == "answer" or view.action in ("wait", "none") or view.outcome == "stale"
    has_plan = not settled and view.action == "implement"
    has_verdict = not (settled or has_plan or view.error)
    due = ("unchecked", "met", "unmet") if has_plan else ("unmet",) if has_verdict else ()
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
        findings=tuple(
            finding.but(reproduction=None)
            for finding in view.findings
            if has_verdict and finding.status == "open"
        ),
        latest_review=view.latest_review if has_verdict else None,
        **dict.fromkeys(("moved_files", "checks", "guidance", "amendments"), ()),
        **dict.fromkeys(("coverage", "focus")),
    )


def trimmed(page: Json) -> Json:
    """A page of `needed`, without the keys that say nothing."""
    result = {key: page[key] for key in _ALWAYS} | {key: _lean(page[key]) for key in _IF_ANY if page[key]}
    if review := page["latestReview"]:
        result["latestReview"] = {"verdict": review["verdict"], "summary": review["summary"]}
        result["latestReview"] |= {"testGaps": review["testGaps"]} if review["testGaps"] else {}
    return result


def _lean(value: Any) -> Any:
    if isinstance(value, list):
        return [_lean(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {key: item for key, item in value.items() if item not in (None, "", [], _USUAL.get(key))}
