"""`login`."""

import subprocess
import sys

import click

from codex_workflow_protocol.errors import WorkflowError


@click.command(context_settings={"ignore_unknown_options": True}, short_help="Log Codex in.")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def login(arguments: tuple[str, ...]) -> None:
    """Run `codex login` with the Codex that reviews use.

    ARGUMENTS go to it as they are: --device-auth, --with-api-key, status, or help for its own list.
    """
    from codex_workflow.codex.link import codex_command
    from codex_workflow.settings import load_settings

    try:
        sys.exit(subprocess.call([*codex_command(load_settings().codex_command), "login", *arguments]))
    except OSError as error:
        message = f"Codex could not start ({error}). Check the `codex_command` setting."
        raise WorkflowError("codex_unavailable", message) from None
