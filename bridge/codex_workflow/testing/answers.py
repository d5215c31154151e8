"""Well-formed answers for a scripted model. Keywords are the fields of the answer, as on the wire."""

from typing import Any

from codex_workflow.testing.replies import Json


def plan_answer(**fields: Any) -> Json:
    """A ready plan with one criterion, `C1`; or, given `questions`, a request for input."""
    asking = bool(fields.get("questions"))
    return {
        "status": "needs_input" if asking else "ready",
        "planMarkdown": "" if asking else "1. Make the change.\n2. Test it.",
        "criteria": [] if asking else [{"id": "C1", "text": "The change does what the task asks."}],
        "assumptions": [],
        "questions": [],
        "message": "",
        "answer": None,
    } | fields


def reply_answer(text: str = "The empty list reaches line 3.") -> Json:
    """The answer to an `ask`."""
    return {"answer": text}


def question(**fields: Any) -> Json:
    return {"id": "Q1", "question": "Which database?", "options": ["SQLite", "PostgreSQL"]} | fields


def review_answer(**fields: Any) -> Json:
    """A pass; or, given `findings`, a request for changes. A plan's pass also needs `criteria=met(...)`."""
    objecting = bool(fields.get("findings"))
    return {
        "verdict": "changes_requested" if objecting else "pass",
        "summary": "The change has defects." if objecting else "No defects found.",
        "findings": [],
        "testGaps": [],
        "earlierFindings": [],
        "criteria": [],
        "answer": None,
    } | fields


def finding(**fields: Any) -> Json:
    """A high finding. Unless told otherwise it blocks when it is critical or high."""
    severity = fields.get("severity", "high")
    return {
        "severity": severity,
        "blocking": severity in ("critical", "high"),
        "title": "Empty input crashes",
        "body": "An empty list raises IndexError.",
        "file": None,
        "line": None,
        "support": "reasoned",
        "command": None,
        "output": None,
    } | fields


def statuses(status: str, *ids: str, note: str = "") -> list[Json]:
    """Entries for a review's `criteria` or `earlierFindings`."""
    return [{"id": entry, "status": status, "note": note} for entry in ids]


def met(*ids: str) -> list[Json]:
    return statuses("met", *ids)


def resolved(*ids: str) -> list[Json]:
    return statuses("resolved", *ids)
