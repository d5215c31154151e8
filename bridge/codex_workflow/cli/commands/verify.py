"""`verify`. It runs in git hooks, so it opens no engine."""

import os
import sys

import click

from codex_workflow.cli.options import here, json_option
from codex_workflow.cli.render.layout import coverage_lines, path_list
from codex_workflow.cli.render.output import report
from codex_workflow.cli.render.page import labelled, line
from codex_workflow.cli.render.wording import amendment_text
from codex_workflow.engine import instant
from codex_workflow.workflow.checks import checks_text


@click.command(short_help="Say whether the present content has passed review.")
@click.option("--staged", is_flag=True, help="Verify what is about to be committed, as a pre-commit hook.")
@click.option("--commit", metavar="REV", help="Verify one commit, or a range A..B.")
@click.option("--push", is_flag=True, help="Verify what is about to be pushed, as a pre-push hook.")
@json_option
def verify(staged: bool, commit: str | None, push: bool, as_json: bool) -> None:
    """Verify that passing reviews cover the whole change, nothing blocks it, and its checks have passed.

    Exits 0 if so, 1 if it is blocked, stale or unreviewed, and 2 if that cannot be told.
    """
    if staged + push + (commit is not None) > 1 or commit == "":
        raise click.UsageError("Give one of --staged, --commit REV and --push.")
    results = instant.verify_push(here(), _pushes()) if push else [instant.verify(here(), staged, commit)]
    for result in results:
        style = "bold green" if result.state == "passed" else "bold red"
        page = [line(result.message, lead=[(result.state.title().ljust(9) + " ", style)])]
        facts = {
            "Blocks": "\n".join(result.blockers),
            "Differs": path_list(result.differing),
            "Not read": path_list(result.not_covered),
            "Scope": result.scope,
            "Files": path_list(result.coverage.reviewed if result.coverage else ()),
            "Checks": checks_text(result.checks),
            "Waived": ", ".join(result.waived),
            "Amended": "\n".join(map(amendment_text, result.amendments)),
            "Remains": "\n".join(result.later),
            "Notes": "\n".join(result.notes),
        }
        page += [labelled(label, text) for label, text in facts.items() if text]
        page += coverage_lines(result.coverage) if result.coverage else []
        page += [labelled("Workflow", result.workflow_id)] if result.workflow_id else []
        page += [labelled("Run", (result.cure, "cyan"))] if result.cure else []
        report(result, page, as_json)
    sys.exit(0 if all(result.state == "passed" for result in results) else 1)


def _pushes() -> list[tuple[str, str, str | None]] | None:
    """Each ref that is being pushed: its name, its commit, and the commit that it replaces.

    Git lists them on stdin. The pre-commit tool consumes that list, and passes on the first in variables.
    None if there is no list, as when an earlier line of the hook has read it.
    """
    if name := os.environ.get("PRE_COMMIT_LOCAL_BRANCH"):
        return [(name, os.environ.get("PRE_COMMIT_TO_REF") or name, os.environ.get("PRE_COMMIT_FROM_REF"))]
    if sys.stdin is None or sys.stdin.isatty():
        return None
    rows = [row.rsplit(maxsplit=3) for row in sys.stdin if row.strip()]
    if any(len(row) != 4 for row in rows):
        raise click.UsageError("--push reads what git gives a pre-push hook: four words on each line.")
    return [(name, commit, replaced) for name, commit, _, replaced in rows] or None
