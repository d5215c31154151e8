"""`workflows` and `show`."""

import sys
from io import TextIOWrapper

import click

from codex_workflow.cli import options
from codex_workflow.cli.calls import Person, act, call
from codex_workflow.cli.render.hints import next_steps
from codex_workflow.cli.render.layout import history_page
from codex_workflow.cli.render.markdown import markdown_report
from codex_workflow.cli.render.output import remark, report, write
from codex_workflow.cli.render.page import line, paragraphs
from codex_workflow.cli.render.tables import workflow_table
from codex_workflow_protocol.views import Excerpts, History


@click.command()
@options.here_option
@click.option("--active", is_flag=True, help="Leave out finished ones.")
@click.option(
    "--limit", default=50, show_default=True, type=click.IntRange(1, 10_000), metavar="N", help="At most."
)
@options.json_option
def workflows(here: bool, active: bool, limit: int, as_json: bool) -> None:
    """List workflows, newest first."""
    result = call("workflow/list", cwd=options.here() if here else None, active=active, limit=limit)
    report(result, workflow_table(result.workflows) if result.workflows else [line("No workflows.")], as_json)
    if len(result.workflows) == limit and not as_json:
        remark(f"These are the latest {limit}; --limit shows more.")


@click.command(short_help="Show a workflow, round by round.")
@options.optional_id
@click.option("--markdown", is_flag=True, help="Print a report for a pull request.")
@options.json_option
def show(workflow_id: str | None, markdown: bool, as_json: bool) -> None:
    """Show a workflow, round by round. Without ID, the current one in this folder."""
    if markdown and as_json:
        raise click.UsageError("Give --markdown or --json, not both.")

    async def read(person: Person) -> tuple[History, Excerpts]:
        history = await person.call("workflow/history", workflow_id=await person.id_or_latest(workflow_id))
        return history, await person.excerpts(history.workflow)

    history, excerpts = act(read)
    if not markdown:
        report(history, paragraphs(history_page(history, excerpts), next_steps(history.workflow)), as_json)
        return
    if isinstance(sys.stdout, TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")  # Windows would write a file in its own code page
    write(markdown_report(history, excerpts))
