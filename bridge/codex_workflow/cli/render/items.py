"""Findings and criteria at the terminal. The worst comes last, nearest the verdict."""

import posixpath
from collections.abc import Sequence

from codex_workflow.cli.render.page import Line, Span, dim, labelled, line, paragraphs
from codex_workflow.cli.render.wording import Item, aside, grade, group, remarks, title, worst_first
from codex_workflow.workflow.messages import location
from codex_workflow.workflow.text import one_line
from codex_workflow_protocol.views import Criterion, Excerpts, Finding, SourceLine, View

_FEW = 3  # with more open findings than this, each is shown in fewer lines
_STYLES = {
    "critical": "bold red",
    "high": "red",
    "medium": "yellow",
    "low": "blue",
    "unmet": "red",
    "met": "green",
    "resolved": "green",
    "waived": "yellow",
}


def shortlist(view: View) -> list[Line]:
    """One row for each thing that is open."""
    lines, above = [], None
    for item in reversed(worst_first(view)):
        label, word = group(item, view), grade(item)
        place = posixpath.basename(location(item)) if isinstance(item, Finding) else ""
        lead = [dim((label if label != above else "").ljust(10)), _id(item), (word.ljust(9), _STYLES[word])]
        lines.append(line(one_line(title(item), 200), dim(f"  {place}"), lead=lead, clip=True))
        above = label
    return lines


def details(view: View, excerpts: Excerpts, in_full: bool) -> list[Line]:
    """Each finding with its code and remarks.

    With `in_full` the criteria are left out, since the plan printed above has them.
    """
    blocks = [_settled(view.findings, in_full), [] if in_full else _judged(view.criteria)]
    ran = dict[str, str]()
    crowded = not in_full and view.counts.open > _FEW
    for item in reversed(worst_first(view)):
        if isinstance(item, Finding) and (in_full or item.blocking or not only_lists_notes(view)):
            excerpt = excerpts.findings.get(item.id, ())
            rows = [row for row in excerpt if row.number == item.line or not crowded]
            blocks.append(_finding(item, rows) + (_reproduction(item, ran) if in_full else []))
    return paragraphs(*blocks)


def only_lists_notes(view: View) -> bool:
    """Whether the notes get only a row each, because there are many findings.

    The blockers are still spelled out, and `show` has the rest.
    """
    weights = {finding.blocking for finding in view.findings if finding.status == "open"}
    return view.counts.open > _FEW and weights == {True, False}


def criteria(entries: Sequence[Criterion]) -> list[Line]:
    lines, words = [], [criterion.status.replace("unchecked", "") for criterion in entries]
    for criterion, word in zip(entries, words, strict=True):
        status = [_status(word, max(map(len, words)))] if any(words) else []
        text = dim(criterion.text) if word == "dropped" else criterion.text
        part = [dim(f" (part {criterion.part})")] if criterion.part else []
        lines.append(line(text, *part, lead=[_id(criterion), *status]))
        lines += _remarks(criterion) if word != "met" else []
    return lines


def _judged(entries: Sequence[Criterion]) -> list[Line]:
    """The criteria after a review. If any is unmet, those that are met are only named, to save room."""
    if not any(criterion.status == "unmet" for criterion in entries):
        return criteria(entries)
    met = ", ".join(criterion.id for criterion in entries if criterion.status == "met")
    return ([labelled("Met", met)] if met else []) + criteria([c for c in entries if c.status != "met"])


def _settled(findings: Sequence[Finding], in_full: bool) -> list[Line]:
    lines = []
    for finding in (f for f in findings if f.status != "open"):
        lines.append(line(one_line(finding.title), lead=[_id(finding), _status(finding.status)]))
        if in_full:
            lines += [line(dim(text), indent=4) for text in (location(finding), finding.body) if text]
        if in_full or finding.status in ("waived", "withdrawn"):
            lines += _remarks(finding)
    return lines


def _finding(finding: Finding, excerpt: Sequence[SourceLine]) -> list[Line]:
    style = _STYLES[finding.severity]
    lines = [line((one_line(finding.title), "bold"), lead=[_id(finding), (f"{finding.severity}  ", style)])]
    if place := f"{location(finding)} {aside(finding)}".strip():
        lines.append(line((place, "cyan"), indent=4))
    digits = len(str(excerpt[-1].number)) if excerpt else 0
    for number, text in ((row.number, row.text) for row in excerpt):
        marked = number == finding.line
        gutter = [("> " if marked else "  ", style), dim(f"{number:>{digits}} | ")]
        lines.append(line(text if marked else dim(text), lead=gutter, indent=4, clip=True))
    lines += [line(finding.body.strip(), indent=4)] if finding.body.strip() else []
    return lines + _remarks(finding)


def _reproduction(finding: Finding, ran: dict[str, str]) -> list[Line]:
    """The command that reproduces a finding.

    One that several findings share is printed once: `ran` maps each printed command to the first of them.
    """
    if not (shown := finding.reproduction):
        return []
    first = ran.setdefault(shown.command, finding.id)
    command = shown.command if first == finding.id else f"the same command as for {first}"
    return [
        line(text, lead=[dim(label)], indent=4)
        for label, text in (("Ran:     ", command), ("Printed: ", shown.output or "nothing"))
    ]


def _remarks(item: Item) -> list[Line]:
    return [line(text, lead=[dim(f"{label}: ")], indent=4) for label, text in remarks(item)]


def _id(item: Item) -> Span:
    return item.id.ljust(3) + " ", "bold"


def _status(status: str, width: int = 0) -> Span:
    return status.ljust(width) + "  ", _STYLES.get(status, "dim")
