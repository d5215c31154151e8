"""`prune`."""

import click

from codex_workflow.cli.calls import call
from codex_workflow.cli.options import json_option
from codex_workflow.cli.render.output import report
from codex_workflow.cli.render.page import labelled, line, paragraphs
from codex_workflow.cli.render.tables import workflow_table
from codex_workflow.workflow.text import counted


@click.command(short_help="Remove old, finished workflows.")
@click.option(
    "--older-than",
    type=float,
    default=30,
    show_default=True,
    metavar="DAYS",
    help="Only workflows that have not changed for this long.",
)
@click.option("--commit", is_flag=True, help="Really remove them. Without it, only list them.")
@json_option
def prune(older_than: float, commit: bool, as_json: bool) -> None:
    """Remove old, finished workflows, with their snapshots and Codex threads.

    A workflow is kept until its session has been told the outcome.
    """
    result = call("workflow/prune", older_than_days=older_than, commit=commit)
    amount = counted(len(result.workflows), "workflow")
    done = f"Removed {amount}." if commit else f"Would remove {amount}. Add --commit to do it."
    page = paragraphs(
        workflow_table(result.workflows) if result.workflows else [],
        [labelled("Kept", reason) for reason in result.kept],
        [line(done if result.workflows else "Nothing to remove.")],
    )
    report(result, page, as_json)
