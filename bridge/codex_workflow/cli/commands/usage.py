"""`usage`."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime

import click

from codex_workflow.cli import options
from codex_workflow.cli.calls import call
from codex_workflow.cli.render.output import report
from codex_workflow.cli.render.page import Line, labelled, line, paragraphs, table
from codex_workflow.workflow.text import counted, one_line
from codex_workflow_protocol.spending import Allowance, Spending, Spent


@click.command(short_help="Show the tokens spent, by day, project and model.")
@click.option(
    "--days",
    default=30,
    show_default=True,
    type=click.IntRange(1, 36_500),
    metavar="N",
    help="Count this many days back.",
)
@click.option("--here", is_flag=True, help="Count only this project.")
@click.option("--offline", is_flag=True, help="Do not ask Codex's service what is left.")
@options.json_option
def usage(days: int, here: bool, offline: bool, as_json: bool) -> None:
    """Show the tokens that plans and reviews have used, and what is left of a ChatGPT allowance."""
    result = call("usage/report", days=days, cwd=options.here() if here else None, offline=offline)
    report(result, _page(result, days), as_json)


def _page(result: Spending, days: int) -> list[Line]:
    groupings: dict[str, Callable[[Spent], str]] = {
        "DAY": lambda each: each.day,
        "PROJECT": lambda each: each.project.replace(os.path.expanduser("~") + os.sep, "~" + os.sep, 1),
        "MODEL": lambda each: each.model or "not recorded",
    }
    tables = [_totals(result.spent, title, key) for title, key in groupings.items() if result.spent]
    left = [labelled("Left", _allowance_text(each)) for each in result.allowances]
    left += [labelled("Note", result.notice)] if result.notice else []
    return paragraphs(*(tables or [[line(f"No tokens were used in the last {counted(days, 'day')}.")]]), left)


def _totals(spent: Sequence[Spent], title: str, key: Callable[[Spent], str]) -> list[Line]:
    groups = defaultdict[str, list[tuple[int, int, int]]](list)
    for each in spent:
        groups[key(each)].append((each.input_tokens, each.cached_input_tokens, each.output_tokens))
    rows = (
        (*(f"{sum(counts):>13,}" for counts in zip(*group, strict=True)), one_line(name))
        for name, group in sorted(groups.items())
    )
    return table([*(word.rjust(13) for word in ("INPUT", "OF IT CACHED", "OUTPUT")), title], rows, clip=False)


def _allowance_text(allowance: Allowance) -> str:
    hours = round((allowance.minutes or 0) / 60)
    window = f" for {counted(hours // 24, 'day') if hours >= 48 else counted(hours, 'hour')}" if hours else ""
    resets = allowance.resets_at and datetime.fromisoformat(allowance.resets_at).astimezone()
    until = f", until {resets:%Y-%m-%d %H:%M}" if resets else ""
    return f"{allowance.percent_left}% of the plan's allowance{window}{until}"
