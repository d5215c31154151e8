"""`workflows` and `show`."""

import sys
from io import TextIOWrapper

import click

from codex_workflow.cli import options
from codex_workflow.cli.calls import Person, act, call
from codex_workflow.cli.outcome import implied
from codex_workflow.cli.render.annotations import annotations_of
from codex_workflow.cli.render.hints import Implied, next_steps
from codex_workflow.cli.render.layout import history_page
from codex_workflow.cli.render.markdown import markdown_report
from codex_workflow.cli.render.output import print_json, remark, report, write
from codex_workflow.cli.render.page import line, paragraphs
from codex_workflow.cli.render.sarif import sarif_log
from codex_workflow.cli.render.tables import workflow_table
from codex_workflow.cli.render.texts import with_texts
from codex_workflow.engine import instant
from codex_workflow_protocol.views import Excerpts, History


@click.command()
@options.here_option
@click.option("--active", is_flag=True, help="Leave out finished ones.")
@click.option(
    "--limit",
    default=50,
    show_default=True,
    type=click.IntRange(1, 10_000),
    metavar="N",
    help="List at most this many.",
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
@click.option("--sarif", is_flag=True, help="Print the findings as SARIF 2.1.0, for code scanning.")
@click.option("--annotations", is_flag=True, help="Print the findings as GitHub Actions annotations.")
@options.json_option
def show(workflow_id: str | None, as_json: bool, **formats: bool) -> None:
    """Show a workflow, round by round. Without ID, the current one in this folder."""
    chosen = [name for name, wanted in formats.items() if wanted]
    if len(chosen) + as_json > 1:
        raise click.UsageError("Give only one of --markdown, --sarif, --annotations and --json.")

    async def read(person: Person) -> tuple[History, Excerpts, Implied]:
        history = await person.call("workflow/history", workflow_id=await person.id_or_latest(workflow_id))
        view = history.workflow
        return (
            history,
            await person.excerpts(view),
            Implied() if chosen or as_json else await implied(person, view),
        )

    history, excerpts, defaults = act(read)
    if not chosen:
        page = paragraphs(
            history_page(history, excerpts), next_steps(history.workflow, defaults, in_full=True)
        )
        report(history, page, as_json)
        return
    if isinstance(sys.stdout, TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")  # these formats are UTF-8, whatever the locale
    history = with_texts(history, instant.mask_for(history.workflow.id))  # these formats get published
    match chosen[0]:
        case "markdown":
            write(markdown_report(history, excerpts))
        case "sarif":
            print_json(sarif_log(history.workflow, excerpts))
        case "annotations":
            write(annotations_of(history.workflow))
