"""A workflow laid out for a person: as rows for an editor's tree, or as one text."""

from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import indent

from codex_workflow.server.lsp.messages import PREFIX, Command
from codex_workflow.workflow.messages import describe
from codex_workflow.workflow.text import counted, one_line, printable
from codex_workflow_protocol.envelope import Json
from codex_workflow_protocol.views import PASSES, Criterion, Finding, View

_MAX_ROWS = 200  # in one section of the tree; the text has them all
_OUTCOMES = {"unreviewed": "not reviewed", "stale": "changed since the verdict", "questions": "has questions"}
# The mark beside a row, by the status of its item. Any other status is `pending`, and is shown by its name.
_MARKS = {
    "met": "good",
    "resolved": "good",
    "unmet": "bad",
    **dict.fromkeys(("waived", "dropped", "withdrawn", "accepted"), "dismissed"),
}
_NEXT: dict[str, tuple[str, Command]] = {
    "answer": ("Answer the Planner's questions", "resume"),
    "resume": ("Go on where it stopped", "resume"),
    "decide": ("Accept the work with its notes", "accept"),
    "settle": ("Reopen it for more fixes", "reopen"),
}


@dataclass(frozen=True)
class _Entry:
    label: str
    text: str
    detail: str = ""
    mark: str | None = None


def status_of(view: View, has_unread: bool = False, has_unsaved: bool = False) -> str:
    """A few words for a status line. None of them comes from a model or a user.

    A bare "passed" is about all that the person sees. `has_unread` says that the working files have a change
    that no pass covers, and `has_unsaved` that the editor has edits that are not on disk.
    """
    if view.outcome in PASSES and has_unsaved:
        return "unsaved edits are not reviewed"
    if view.outcome == "passed" and view.subject:
        return "only a selection passed"
    if view.outcome == "passed" and has_unread:
        return "passed, but other changes are not reviewed"
    if view.outcome == "running":
        return "planning" if view.phase == "planning" else "working"
    if view.outcome == "changes_requested":
        return counted(view.counts.blocking, "blocker")
    return _OUTCOMES.get(view.outcome, view.outcome.replace("_", " "))


def tree_of(view: View, project: str, status: str) -> Json:
    """The project's row, with the others as its children."""

    def command(name: Command) -> Json:
        return {"command": PREFIX + name, "arguments": [{"workflowId": view.id}]}

    def leaf(entry: _Entry) -> Json:
        label, tooltip = one_line(entry.label, 200), printable(entry.text[:2000])
        row = {"label": label, "detail": entry.detail, "tooltip": tooltip, "mark": entry.mark}
        return row | {"command": command("show")}

    rows: list[Json] = []
    if step := _NEXT.get(view.action):
        rows.append({"label": step[0], "mark": "action", "command": command(step[1])})
    for heading, entries in _sections(view):
        shown = [entry for entry in entries if entry.label.strip()][:_MAX_ROWS]
        rows.append({"label": heading, "children": [*map(leaf, shown)]})
    return {
        "label": one_line(project),
        "detail": status,
        "tooltip": f"Workflow {view.id}",
        "children": rows,
    }


def text_of(view: View) -> str:
    parts = [f"Workflow {view.id}: {status_of(view)}"]
    for heading, entries in _sections(view):
        parts.append(f"{heading}\n" + indent("\n".join(entry.text for entry in entries), "  "))
    return "\n\n".join(parts)


def _sections(view: View) -> Iterator[tuple[str, list[_Entry]]]:
    def plain(*texts: str) -> list[_Entry]:
        return [_Entry(text, text) for text in texts]

    sections = {
        "Task": plain(view.task or view.title),
        "Error": plain(view.error.message) if view.error else [],
        "Questions": plain(*(question.question for question in view.questions)),
        "Plan": plain(*(view.plan_markdown or "").splitlines()),
        "Criteria": [*map(_criterion, view.criteria)],
        "Findings": [*map(_finding, view.findings)],
        "Latest review": plain(view.latest_review.summary) if view.latest_review else [],
        "Amendments": plain(*(amendment.instruction for amendment in view.amendments)),
        "Assumptions": plain(*view.assumptions),
    }
    return ((heading, entries) for heading, entries in sections.items() if entries)


def _criterion(item: Criterion) -> _Entry:
    # The status comes before the text, because a narrow view cuts off the end of a row.
    return _Entry(f"{item.id} {item.status}", describe(item), one_line(item.text, 200), _mark(item))


def _finding(item: Finding) -> _Entry:
    text = describe(item) if item.status == "open" else f"{item.id} ({item.status}): {item.title}"
    return _Entry(f"{item.id} {item.status}", text, one_line(item.title, 200), _mark(item))


def _mark(item: Finding | Criterion) -> str:
    if isinstance(item, Finding) and item.status == "open":
        return "bad" if item.blocking else "note"
    return _MARKS.get(item.status, "pending")
