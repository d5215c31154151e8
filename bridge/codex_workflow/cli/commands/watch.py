"""`watch`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import click

from codex_workflow.cli import options
from codex_workflow.cli.calls import Person, act
from codex_workflow.cli.render.output import is_screen, print_json, print_page
from codex_workflow.cli.render.page import dim, line, paragraphs
from codex_workflow.cli.render.tables import state, subject, workflow_table
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Summary

Display = Callable[[Sequence[Summary]], bool]  # returns False once nobody reads the output

_FINISHED_SHOWN = 20


@click.command(short_help="Follow all workflows, live.")
@options.here_option
@options.json_option
def watch(here: bool, as_json: bool) -> None:
    """Follow the workflows of every process until Ctrl-C. Piped or as JSON, it prints a line per change."""
    cwd = options.here() if here else None

    async def follow(person: Person) -> None:
        with _screen() if is_screen(sys.stdout) and not as_json else _stream(as_json) as display:
            while True:
                changed = person.next_change()
                active = await person.call("workflow/list", cwd=cwd, active=True, limit=200)
                recent = await person.call("workflow/list", cwd=cwd, limit=_FINISHED_SHOWN)
                summaries = {summary.id: summary for summary in (*active.workflows, *recent.workflows)}
                if not display(sorted(summaries.values(), key=lambda s: s.process_state != "running")):
                    return
                await changed()

    try:
        act(follow)
    except WorkflowError as error:
        if error.kind != "interrupted":
            raise


@contextmanager
def _screen() -> Iterator[Display]:
    from rich.live import Live

    from codex_workflow.cli.render.screen import Sheet, console_on

    with Live(console=console_on(sys.stdout), screen=True, auto_refresh=False) as live:

        def display(summaries: Sequence[Summary]) -> bool:
            running = sum(summary.process_state == "running" for summary in summaries)
            head = line(("codex-workflow", "bold"), f"  {running} running", dim("  Ctrl-C quits"))
            rows = workflow_table(summaries) if summaries else [line("No workflows yet.")]
            live.update(Sheet(paragraphs([head], rows)), refresh=True)
            return True

        yield display


@contextmanager
def _stream(as_json: bool) -> Iterator[Display]:

    shown: dict[str, Summary] = {}

    def announce(summary: Summary) -> bool:
        if as_json:
            return print_json(summary)
        activity = f" ({summary.activity})" if summary.activity else ""
        return print_page([line(f"{summary.id}  {state(summary)[0]:<9}  {subject(summary)}{activity}")])

    def display(summaries: Sequence[Summary]) -> bool:
        news = [summary for summary in reversed(summaries) if shown.get(summary.id) != summary]
        shown.clear()
        shown.update((summary.id, summary) for summary in summaries)
        return all(map(announce, news))

    yield display
