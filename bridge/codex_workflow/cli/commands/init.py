"""`init`."""

import sys

import click

from codex_workflow.cli.options import here
from codex_workflow_protocol.errors import WorkflowError


@click.command(short_help="Set this project up: checks, the push hook and hosts.")
@click.option(
    "--yes", "-y", is_flag=True, help="Take the default answer to every question. No check is then trusted."
)
def init(yes: bool) -> None:
    """Find and try the project's test, lint and type commands, and keep those that pass as its checks.

    Then offer the push hook, the hosts on this machine, and a login. Each step can be declined, and what is
    already done is left as it is. It calls no model.
    """
    if not (yes or (sys.stdin.isatty() and sys.stdout.isatty())):
        message = (
            "init asks questions, and there is no terminal. To take the defaults: codex-workflow init --yes"
        )
        raise WorkflowError("invalid_params", message)
    from codex_workflow.cli.setup.dialogue import Dialogue
    from codex_workflow.cli.setup.steps import set_up

    sys.exit(0 if set_up(here(), Dialogue(takes_defaults=yes)) else 1)
