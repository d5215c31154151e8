"""`doctor`."""

import sys

import click

from codex_workflow.cli.options import json_option

_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red", "skipped": "dim"}


@click.command(short_help="Check the installation.")
@click.option("--offline", is_flag=True, help="Skip the checks for which Codex may contact its service.")
@json_option
def doctor(offline: bool, as_json: bool) -> None:
    """Check the settings, git, the store, Codex, its login, its sandbox and the hosts. Calls no model.

    Exits 1 if a check fails.
    """
    from codex_workflow.cli.checkup import examine
    from codex_workflow.cli.render.output import report
    from codex_workflow.cli.render.page import line

    result = examine(offline)
    width = max(len(check.name) for check in result.checks) + 2
    page = [
        line(check.detail, lead=[(check.state.ljust(9), _STYLES[check.state]), check.name.ljust(width)])
        for check in result.checks
    ]
    report(result, page, as_json)
    sys.exit(0 if result.ok else 1)
