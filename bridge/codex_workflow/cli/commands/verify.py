"""`verify`. It runs in git hooks, so it opens no engine."""

import sys

import click

from codex_workflow.cli.options import here, json_option
from codex_workflow.cli.render.layout import coverage_lines, path_list
from codex_workflow.cli.render.output import report
from codex_workflow.cli.render.page import labelled, line
from codex_workflow.engine import instant


@click.command(short_help="Check that the present content has passed review.")
@click.option("--staged", is_flag=True, help="Check what is about to be committed, as a git hook.")
@json_option
def verify(staged: bool, as_json: bool) -> None:
    """Check that the present content has a passing review. Calls no model.

    Exits 0 if it has, 1 if it is blocked, stale or unreviewed, and 2 if that cannot be told.
    """
    result = instant.verify(here(), staged)
    passed = result.state == "passed"
    page = [
        line(
            result.message,
            lead=[(result.state.title().ljust(9) + " ", "bold green" if passed else "bold red")],
        )
    ]
    facts = {
        "Differs": path_list(result.differing),
        "Scope": result.scope,
        "Files": path_list(result.coverage.reviewed if result.coverage else ()),
        "Not seen": result.not_covered and f"{path_list(result.not_covered)} (changed before the task began)",
        "Waived": ", ".join(result.waived),
        "Notes": "\n".join(result.notes),
    }
    page += [labelled(label, text) for label, text in facts.items() if text]
    page += coverage_lines(result.coverage) if result.coverage else []
    page += [labelled("Workflow", result.workflow_id)] if result.workflow_id else []
    report(result, page, as_json)
    sys.exit(0 if passed else 1)
