"""A review as comments on a pull request.

Only what is named here is posted. The task, disputes, waivers' reasons, notices, and the commands and output
of checks and reproductions stay on this machine. Ids stay too, since a later review gives other ones.
"""

from collections.abc import Iterable, Iterator, Sequence

from codex_workflow.cli.render.escaping import blocks, code, inline, nested
from codex_workflow.cli.render.wording import (
    QUICK,
    Item,
    aside,
    by_weight,
    grade,
    is_blocker,
    title,
    worst_first,
)
from codex_workflow.hosts.github.conversation import MAX_BODY
from codex_workflow.workflow.checks import checks_text
from codex_workflow.workflow.messages import location
from codex_workflow.workflow.text import counted, listed, one_line
from codex_workflow_protocol.views import Finding, View

_MAX_PROSE = 10_000  # bytes of a text in the summary, so that one cannot crowd out the others
_CUT = "*The rest is cut for length. `codex-workflow show` has it.*"
# These bodies are never posted. A check's is its output, which may quote the real, unmasked files. A
# credential's contains a hash of its value.
_IN_PLACE_OF_BODY = {
    "check": "Its output is not posted. See the review's log, or `codex-workflow show`.",
    "credential": "Revoke it, since it has been pushed, and take it out of the commits.",
}


def finding_text(item: Item, most: int = MAX_BODY - 5000) -> str:
    return _joined([_headline(item), _details(item, most)])


def closed_text(text: str, commit: str) -> str:
    note = f"**No longer open** in the review of {commit[:8]}."
    return f"{note}\n\n<details>\n<summary>What it said</summary>\n\n{text}\n\n</details>"


def lead_text(commit: str) -> str:
    return f"New findings from Codex's review of {commit[:8]}."


def summary_text(view: View, commit: str, unplaced: Sequence[Item]) -> str:
    """`unplaced` are the open items that have no comment of their own, and so are spelled out here."""
    assert view.latest_review
    parts = [
        f"## Codex review: {_tally(view)}",
        nested("> ", "> ", _prose(view.latest_review.summary, _MAX_PROSE)),
        "\n".join(_facts(view, commit)),
    ]
    placed = [item for item in worst_first(view) if item not in unplaced]
    if placed:
        parts += ["### In comments on their lines", *(f"- {_located(item)}" for item in placed)]
    if unplaced:
        parts += ["### Not on a line of the diff"]
        parts += [_joined([_located(item), _details(item, _MAX_PROSE)]) for item in unplaced]
    if waived := worst_first(view, ("waived",)):
        parts += ["### Waived by a person", *(f"- {inline(one_line(title(item), 200))}" for item in waived)]
    return _joined(_within(parts, MAX_BODY))


def _tally(view: View) -> str:
    serious = sum(map(is_blocker, items := worst_first(view)))
    if found := by_weight(serious, len(items) - serious):
        return found
    return "no open findings" if view.coverage and view.coverage.reviewed else "nothing was read"


def _facts(view: View, commit: str) -> Iterator[str]:
    coverage = view.coverage
    read = counted(len(coverage.reviewed), "file") if coverage else "nothing yet, since a check blocks"
    facts = [
        ("Commit", commit[:8]),
        ("Read", read + (f", by {view.model}" if coverage and view.model else "")),
        ("Not read", coverage and listed([omission.path for omission in coverage.omitted], 10, 100)),
        ("Checks", checks_text(view.checks)),
        ("Depth", view.quick and QUICK),
        ("Focus", view.focus),
        ("Access", view.access == "read" and "Codex could read but not run the code."),
    ]
    return (f"- **{label}:** {inline(one_line(text, 1200))}" for label, text in facts if text)


def _headline(item: Item) -> str:
    weight = "Serious" if is_blocker(item) else "Minor"
    return f"**{weight} ({grade(item)}):** {inline(one_line(title(item), 300)) or 'Untitled'}"


def _located(item: Item) -> str:
    place = code(one_line(location(item), 300)) if isinstance(item, Finding) else ""
    return _headline(item) + (f" ({place})" if place else "")


def _details(item: Item, most: int) -> str:
    if not isinstance(item, Finding):
        return _prose(item.note, most)
    return _IN_PLACE_OF_BODY.get(item.kind) or _joined([_prose(item.body, most), aside(item)])


def _prose(text: str, most: int) -> str:
    """The text, escaped, in at most about `most` bytes.

    The source is cut and not the result, so that every code block is still closed.
    """
    kept = text[:most]
    while len((written := blocks(kept)).encode()) > most:
        kept = kept[: len(kept) * 3 // 4]
    return written if kept == text else _joined([written, _CUT])


def _within(parts: Iterable[str], most: int) -> Iterator[str]:
    for part in parts:
        most -= len(part.encode()) + 2
        if most < len(_CUT):
            yield _CUT
            return
        yield part


def _joined(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))
