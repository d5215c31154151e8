"""`login`."""

import subprocess
import sys

import click

from codex_workflow.engine import instant
from codex_workflow_protocol.errors import WorkflowError


@click.command(context_settings={"ignore_unknown_options": True}, short_help="Log Codex in.")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def login(arguments: tuple[str, ...]) -> None:
    """Run `codex login` with the Codex that reviews use.

    ARGUMENTS go to it as they are: --device-auth, --with-api-key, status, or help for its own list.
    """
    sys.exit(run_login(arguments))


def run_login(arguments: tuple[str, ...]) -> int:
    try:
        return subprocess.call([*instant.codex_program(), "login", *arguments])
    except OSError as error:
        message = f"Codex could not start ({error}). Check the `codex_command` setting."
        raise WorkflowError("codex_unavailable", message) from None
