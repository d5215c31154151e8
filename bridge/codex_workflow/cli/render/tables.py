"""Several workflows as a table."""

import os
import time
from collections.abc import Iterable
from datetime import datetime

from codex_workflow.cli.render.page import Line, Span, dim, line, table
from codex_workflow.workflow.text import one_line
from codex_workflow_protocol.views import Outcome, Summary

_STATES: dict[Outcome, Span] = {
    "stopped": ("stopped", "yellow"),
    "error": ("error", "red"),
    "questions": ("questions", "yellow"),
    "planned": ("executing", ""),
    "unreviewed": ("unreviewed", ""),
    "changes_requested": ("fixing", "red"),
    "blocked": ("blocked", "bold red"),
    "part_passed": ("part passed", "green"),
    "passed": ("passed", "green"),
    "stale": ("stale", "yellow"),
    "cancelled": ("cancelled", "dim"),
}
_UNITS = (("d", 86_400), ("h", 3600), ("m", 60))


def state(summary: Summary) -> Span:
    if summary.action == "report":
        return "report", ""
    if summary.action == "decide":
        return "notes", "green"
    return (summary.phase, "cyan") if summary.outcome == "running" else _STATES[summary.outcome]


def subject(summary: Summary) -> str:
    branch = f" ({summary.branch})" if summary.branch else ""
    return one_line(f"{os.path.basename(os.path.normpath(summary.cwd))}{branch}: {summary.title}")


def workflow_table(summaries: Iterable[Summary]) -> list[Line]:
    summaries = list(summaries)
    head, *rows = table(("ID", "STATE", "ROUND", "BLOCKS", "AGE", "TASK"), map(_row, summaries))
    lines = [head]
    for summary, row in zip(summaries, rows, strict=True):
        below = filter(None, (_reviewed(summary), summary.activity))
        lines += [row, *(line(dim(text), indent=14, clip=True) for text in below)]
    return lines


def _reviewed(summary: Summary) -> str | None:
    """The line that names the subject. None if the title says the same, as it does when there is no task."""
    text = f"Review of {summary.subject}"
    return one_line(text) if summary.subject and one_line(text, len(summary.title)) != summary.title else None


def _row(summary: Summary) -> tuple[str | Span, ...]:
    rounds = "-" if summary.report_only else f"{summary.round}/{summary.round_limit}"
    blocks = "-" if summary.report_only else str(summary.counts.blocking or "-")
    return summary.id, state(summary), rounds, blocks, dim(_age(summary.updated_at)), subject(summary)


def _age(moment: str) -> str:
    seconds = max(0, int(time.time() - datetime.fromisoformat(moment).timestamp()))
    return next((f"{seconds // size}{unit}" for unit, size in _UNITS if seconds >= size), f"{seconds}s")
