"""`install`, `uninstall` and `hook`."""

import sys
from collections.abc import Callable
from pathlib import Path

import click

from codex_workflow.hosts.claude.hook import run_hook
from codex_workflow.hosts.git.scripts import OPTIONS
from codex_workflow.hosts.install.installer import CannotEdit
from codex_workflow.hosts.install.registry import known_hosts
from codex_workflow.workflow.text import printable

_HOSTS = ("dsh", "claude-code", "codex", "vscode", "cursor", "zed")
_HOST = click.argument("name", metavar="HOST|HOOK", type=click.Choice([*_HOSTS, *OPTIONS]))
_SHARED = click.option("--shared", is_flag=True, help="Edit a git hook even if other repositories use it.")
_PRINT = click.option("--print", "only_print", is_flag=True, help="Show the settings, and change nothing.")


@click.command(short_help="Add codex-workflow to a host, or to a git hook.")
@_HOST
@_PRINT
@_SHARED
def install(name: str, only_print: bool, shared: bool) -> None:
    """Add codex-workflow to a host: dsh, claude-code, codex, vscode, cursor or zed.

    Or, with pre-push or pre-commit, have git refuse what has not passed review in this repository. A hook
    that is already there goes on running.
    """
    if name in OPTIONS:
        _change_hook(name, only_print, shared, add=True)
        return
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


@click.command(short_help="Remove codex-workflow from a host, or from a git hook.")
@_HOST
@_PRINT
@_SHARED
def uninstall(name: str, only_print: bool, shared: bool) -> None:
    """Remove codex-workflow from a host, or from the pre-push or pre-commit hook. Stored workflows stay."""
    if name in OPTIONS:
        _change_hook(name, only_print, shared, add=False)
        return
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


def _change_hook(name: str, only_print: bool, shared: bool, add: bool) -> None:
    from codex_workflow.cli.render.output import print_page, remark
    from codex_workflow.cli.render.page import line
    from codex_workflow.cli.setup import hooks

    def say(text: str) -> None:
        print_page([line(text)])

    git_hook = hooks.hook_here(name)
    try:
        if only_print:
            hooks.print_hook(git_hook)
        elif not add:
            hooks.uninstall_hook(git_hook, shared, say)
        elif not hooks.install_hook(git_hook, shared, say):
            sys.exit(1)
    except CannotEdit as error:
        remark(f"{error}.")
        sys.exit(1)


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
