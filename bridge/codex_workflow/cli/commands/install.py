"""`install`, `uninstall` and `hook`."""

import sys
from collections.abc import Callable
from pathlib import Path

import click

from codex_workflow.hosts.claude.hook import run_hook
from codex_workflow.hosts.install.installer import CannotEdit
from codex_workflow.hosts.install.registry import known_hosts
from codex_workflow.workflow.text import printable

_HOST = click.argument(
    "name", metavar="HOST", type=click.Choice(["dsh", "claude-code", "codex", "vscode", "cursor", "zed"])
)
_PRINT = click.option("--print", "only_print", is_flag=True, help="Show the settings, and change nothing.")


@click.command()
@_HOST
@_PRINT
def install(name: str, only_print: bool) -> None:
    """Add codex-workflow to a host: dsh, claude-code, codex, vscode, cursor or zed."""
    host = known_hosts()[name]
    if only_print:
        _say(f"For {host.settings}:", err=True)
        click.echo(host.snippet, nl=False)
        for path in host.files:
            _say(f"Without --print, also writes {path}", err=True)
        return
    advice = f"Add this to {host.settings.name} yourself"
    if host.files:
        advice += ", then install again for the plugin's files"
    if _edit(host.install, advice, host.snippet):
        _say(f"Installed in {host.title}. Restart it to load codex-workflow.")
    else:
        _say(f"Already installed in {host.title}: {host.settings}")


@click.command()
@_HOST
@_PRINT
def uninstall(name: str, only_print: bool) -> None:
    """Remove codex-workflow from a host. Stored workflows stay."""
    host = known_hosts()[name]
    if only_print:
        _say(f"To remove from {host.settings}:", err=True)
        click.echo(host.snippet, nl=False)
        for path in host.files:
            _say(f"Without --print, also removes {path}", err=True)
    elif _edit(host.uninstall, "Remove the entry that looks like this yourself", host.snippet):
        _say(f"Removed from {host.title}. Restart it to finish.")
    else:
        _say(f"Not installed in {host.title}: {host.settings}")


@click.command()
@click.argument("arguments", nargs=-1, metavar="NAME [VARIABLE=VALUE]...")
def hook(arguments: tuple[str, ...]) -> None:
    """Answer a Claude Code hook. The plugin runs this.

    NAME is session-start, pre-tool-use, stop, listen or session-end. The event is JSON, on stdin.
    """
    sys.exit(run_hook(list(arguments)))


def _edit(action: Callable[[], list[Path]], advice: str, snippet: str) -> bool:

    try:
        changed = action()
    except CannotEdit as error:
        _say(f"{error}. It was left as it is. {advice}:", err=True)
        click.echo(snippet, nl=False)
        sys.exit(1)
    for path in changed:
        _say(f"{'Wrote' if path.exists() else 'Removed'} {path}")
    return bool(changed)


def _say(text: str, err: bool = False) -> None:

    click.echo(printable(text), err=err)
