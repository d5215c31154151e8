"""Several workflows as a table."""

import os
import time
from collections.abc import Iterable
from datetime import datetime

from codex_workflow.cli.render.page import Line, Span, dim, line, table
from codex_workflow.workflow.text import one_line
from codex_workflow_protocol.views import Phase, Summary

_PHASES: dict[Phase, Span] = {
    "planning": ("planning", "cyan"),
    "waiting_input": ("questions", "yellow"),
    "executing": ("executing", ""),
    "reviewing": ("reviewing", "cyan"),
    "fixing": ("fixing", "red"),
    "waiting_review_decision": ("notes", "green"),
    "passed": ("passed", "green"),
    "blocked": ("blocked", "bold red"),
    "failed": ("failed", "red"),
    "cancelled": ("cancelled", "dim"),
}
_UNITS = (("d", 86_400), ("h", 3600), ("m", 60))


def state(summary: Summary) -> Span:
    """The phase, unless the latest run needs attention."""
    if summary.process_state == "waiting":
        return "stopped", "yellow"
    if summary.process_state == "failed" and summary.phase != "failed":
        return "error", "red"
    return _PHASES[summary.phase]


def subject(summary: Summary) -> str:
    return one_line(f"{os.path.basename(os.path.normpath(summary.cwd))}: {summary.title}")


def workflow_table(summaries: Iterable[Summary]) -> list[Line]:
    summaries = list(summaries)
    head, *rows = table(("ID", "STATE", "ROUND", "BLOCKS", "AGE", "TASK"), map(_row, summaries))
    lines = [head]
    for summary, row in zip(summaries, rows, strict=True):
        lines += [row, line(dim(summary.activity), indent=14, clip=True)] if summary.activity else [row]
    return lines


def _row(summary: Summary) -> tuple[str | Span, ...]:
    rounds = f"{summary.review_cycles}/{summary.cycle_limit}"
    blocks = str(summary.counts.blocking or "-")
    return summary.id, state(summary), rounds, blocks, dim(_age(summary.updated_at)), subject(summary)


def _age(moment: str) -> str:
    seconds = max(0, int(time.time() - datetime.fromisoformat(moment).timestamp()))
    return next((f"{seconds // size}{unit}" for unit, size in _UNITS if seconds >= size), f"{seconds}s")
