"""A finding or a criterion as SARIF and annotations need it: a level, a place, and plain text."""

from typing import Literal, NamedTuple

from codex_workflow.cli.render.wording import Item, is_blocker, remarks, title
from codex_workflow.workflow.messages import location
from codex_workflow.workflow.spelling import named_path
from codex_workflow.workflow.text import one_line, printable
from codex_workflow_protocol.views import Criterion, Finding

Level = Literal["error", "warning", "note"]


class Alert(NamedTuple):
    level: Level
    path: bytes | None  # None unless it is a place in the project
    line: int | None
    title: str
    body: str


def alert_of(item: Item) -> Alert:
    said = [f"{label}: {text}" for label, text in remarks(item)]
    if isinstance(item, Criterion):
        return Alert("error", None, None, f"Not met: {one_line(item.text)}", _text(said))
    path = named_path(item.file) if item.file and item.place != "not_found" else None
    lost = [f"It names {location(item)}, which was not found."] if item.file and not path else []
    return Alert(
        _level(item),
        path,
        item.line if path else None,
        one_line(title(item)) or "Untitled",
        _text([item.body, *lost, *said]),
    )


def _level(finding: Finding) -> Level:
    if is_blocker(finding):
        return "error"
    return "note" if finding.severity == "low" else "warning"


def _text(parts: list[str]) -> str:
    return printable("\n\n".join(filter(None, map(str.strip, parts))))
