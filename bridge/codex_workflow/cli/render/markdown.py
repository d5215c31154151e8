"""A workflow as a report for a pull request. It names no folder or session of this machine."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from codex_workflow.cli.render.escaping import blocks, code, inline, nested, table
from codex_workflow.cli.render.local_paths import without_local_paths
from codex_workflow.cli.render.wording import (
    QUICK,
    Item,
    amendment_text,
    aside,
    awaiting_text,
    coverage_text,
    grade,
    group,
    judge,
    no_verdict,
    remarks,
    round_changes,
    title,
    usage_text,
    verdict,
    worst_first,
)
from codex_workflow.workflow.checks import checks_text
from codex_workflow.workflow.messages import location
from codex_workflow.workflow.text import code_block, counted, one_line, printable
from codex_workflow_protocol.views import Criterion, Excerpts, Finding, History, View

_MAX_OMITTED = 40


def markdown_report(history: History, excerpts: Excerpts) -> str:
    history = without_local_paths(history, history.workflow)
    return _joined([*_overview(history.workflow), *_folds(history, excerpts)]) + "\n"


def _overview(view: View) -> Iterator[str]:
    word, _, detail = verdict(view)
    if view.action == "report":
        yield f"## Codex report: {detail[0].lower()}{detail[1:].removesuffix('.')}"
    else:
        yield f"## Codex review: {word.lower()}"
        yield no_verdict(view) or detail
    if view.latest_review and not no_verdict(view):
        yield nested("> ", "> ", blocks(view.latest_review.summary))
    if listed := [*worst_first(view), *worst_first(view, ("waived",))]:
        yield table([("", "Weight", "Finding", "Where"), *(_row(item, view) for item in listed)])
    not_read = len(view.coverage.omitted) if view.coverage else 0
    facts = [
        ("Awaiting", awaiting_text(view)),
        ("Changed", view.moved_files and f"{counted(len(view.moved_files), 'file')}, since the verdict"),
        ("Subject", view.subject),
        ("Depth", view.quick and QUICK),
        ("Focus", view.focus),
        *(("Amended", amendment_text(amendment)) for amendment in view.amendments),
        ("Checks", checks_text(view.checks)),
        ("Not read", not_read and f"{counted(not_read, 'file')}, listed under Coverage"),
        ("Access", view.access == "read" and "Codex could read but not run the code."),
        # Only a notice's first sentence is shown. The rest may quote an error, which can name a folder.
        *(("Note", re.split(r"(?<=\.) ", notice)[0]) for notice in view.notices),
    ]
    yield "\n".join(f"- **{label}:** {inline(one_line(text, 500))}" for label, text in facts if text)


def _row(item: Item, view: View) -> tuple[str, ...]:
    weight = "waived" if item.status == "waived" else f"{grade(item)}, {group(item, view).lower()}"
    place = code(location(item)) if isinstance(item, Finding) else ""
    return item.id, weight, inline(one_line(title(item), 200)), place


def _folds(history: History, excerpts: Excerpts) -> Iterator[str]:
    view = history.workflow
    for label, alike in groupby(worst_first(view), key=lambda item: group(item, view)):
        items = list(alike)
        yield _folded(f"{label}: {', '.join(i.id for i in items)}", (_item(i, excerpts) for i in items))
    yield _folded("Settled", (_item(f, excerpts) for f in view.findings if f.status != "open"))
    gaps = view.latest_review.test_gaps if view.latest_review else ()
    yield _folded("Untested", ["\n".join(f"- {inline(one_line(gap))}" for gap in gaps)])
    yield _folded("Criteria", ["\n".join(map(_criterion, view.criteria))])
    yield _folded("Task", [nested("> ", "> ", blocks(history.task))])
    if not view.report_only:
        yield _folded("Rounds", _rounds(history))
    yield _folded("Coverage", _coverage(view))


def _folded(label: str, parts: Iterable[str]) -> str:
    body = _joined(parts)
    return body and f"<details>\n<summary>{label}</summary>\n\n{body}\n\n</details>"


def _item(item: Item, excerpts: Excerpts) -> str:
    status = grade(item) if item.status == "open" else item.status
    parts = [f"#### {item.id}, {status}: {inline(title(item))}"]
    if isinstance(item, Finding):
        parts.append(f"{code(location(item))} {aside(item)}".strip())
        if excerpt := excerpts.findings.get(item.id):
            rows = (f"{'>' if r.number == item.line else ' '} {r.number:>4} | {r.text}" for r in excerpt)
            parts.append(code_block("\n".join(rows)))
        parts.append(code_block(printable(item.body)) if item.kind == "check" else blocks(item.body))
        if shown := item.reproduction:
            parts += [
                "Reproduced by:",
                code_block(printable(shown.command)),
                code_block(printable(shown.output)),
            ]
    return _joined([*parts, _remarks(item)])


def _criterion(criterion: Criterion) -> str:
    head = f"**{criterion.id}, {criterion.status}:** {inline(criterion.text)}".rstrip()
    return nested("- ", "  ", _joined([head, _remarks(criterion) if criterion.status == "waived" else ""]))


def _remarks(item: Item) -> str:
    return _joined(
        nested("> ", "> ", _joined([f"**{label}**", blocks(text)])) for label, text in remarks(item)
    )


def _rounds(history: History) -> Iterator[str]:
    for number, entry in enumerate(history.rounds, 1):
        head = f"**Round {number}, {entry.verdict.replace('_', ' ')}{judge(entry)}** ({entry.at})."
        yield f"{head} {round_changes(entry)}".rstrip()
        yield nested("> ", "> ", blocks(entry.summary))


def _coverage(view: View) -> Iterator[str]:
    if view.coverage and view.latest_review:
        omitted = view.coverage.omitted
        yield coverage_text(view.coverage)
        yield "\n".join(f"- {code(o.path)} ({inline(o.reason)})" for o in omitted[:_MAX_OMITTED])
        yield f"And {len(omitted) - _MAX_OMITTED} more." if len(omitted) > _MAX_OMITTED else ""
        yield f"Content `{view.latest_review.fingerprint}`. Tokens: {usage_text(view.usage)}."


def _joined(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))
