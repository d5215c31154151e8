"""`install`, `uninstall` and `hook`."""

import sys
from collections.abc import Callable
from pathlib import Path

import click

from codex_workflow.hosts.git.scripts import OPTIONS
from codex_workflow.hosts.hooks.run import run_hook
from codex_workflow.hosts.install.installer import CannotEdit, Host, InTheWay
from codex_workflow.hosts.install.old_servers import old_server_warnings
from codex_workflow.hosts.install.registry import known_hosts
from codex_workflow.workflow.text import printable

_HOSTS = (
    "dsh",
    "claude-code",
    "opencode",
    "gemini",
    "copilot",
    "codex",
    "codex-implementer",
    "vscode",
    "cursor",
    "zed",
)
_HOST = click.argument("name", metavar="HOST|HOOK", type=click.Choice([*_HOSTS, *OPTIONS]))
_SHARED = click.option("--shared", is_flag=True, help="Edit a git hook even if other repositories use it.")
_PRINT = click.option("--print", "only_print", is_flag=True, help="Show the settings, and change nothing.")


@click.command(short_help="Add codex-workflow to a host, or to a git hook.")
@_HOST
@_PRINT
@_SHARED
def install(name: str, only_print: bool, shared: bool) -> None:
    """Add codex-workflow to a host: dsh, claude-code, opencode, gemini, copilot, vscode, cursor or zed.

    With codex, your own Codex can send plans to those hosts. With codex-implementer, it writes the code.

    Or, with pre-push or pre-commit, have git refuse what has not passed review in this repository. A hook
    that is already there goes on running.
    """
    if name in OPTIONS:
        _change_hook(name, only_print, shared, add=True)
        return
    host = known_hosts()[name]
    if only_print:
        _show_entries(host, "For")
        for path in host.files:
            _say(f"Without --print, also writes {path}", err=True)
        return
    advice = "Add this yourself"
    if host.files:
        advice += ", then install again for the plugin's files"
    if _edit(host, host.install, advice):
        _say(f"Installed in {host.title}. Restart it to load codex-workflow.")
    else:
        _say(f"Already installed in {host.title}: {host.location}")
    for step in (*host.remarks(), *old_server_warnings()):
        _say(step)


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
        _show_entries(host, "To remove from")
        for path in host.files:
            _say(f"Without --print, also removes {path}", err=True)
        return
    steps = host.steps_after_removal()
    if _edit(host, host.uninstall, "Remove what looks like this yourself"):
        _say(f"Removed from {host.title}. Restart it to finish.")
        for step in steps:
            _say(step)
    else:
        _say(f"Not installed in {host.title}: {host.settings}")


@click.command()
@click.argument("arguments", nargs=-1, metavar="[HOST] NAME [VARIABLE=VALUE]...")
def hook(arguments: tuple[str, ...]) -> None:
    """Answer a host's hook. `install` has the host run this.

    HOST is gemini, copilot or codex, and is left out for Claude Code.
    NAME is session-start, compacting, compacted, turn-start, pre-tool-use, pre-shell, stop, listen or
    session-end.
    The event is JSON, on stdin.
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


def _show_entries(host: Host, lead: str) -> None:
    for shared in host.shared_files:
        _say(f"{lead} {shared.path}:", err=True)
        click.echo(shared.format.put("", shared.entry), nl=False)


def _edit(host: Host, action: Callable[[], list[Path]], advice: str) -> bool:
    try:
        changed = action()
    except InTheWay as error:
        _say(f"{error}.", err=True)
        sys.exit(1)
    except CannotEdit as error:
        _say(f"{error}. It was left as it is. {advice}.", err=True)
        _show_entries(host, "In")
        sys.exit(1)
    for path in changed:
        _say(f"{'Wrote' if path.exists() else 'Removed'} {path}")
    return bool(changed)


def _say(text: str, err: bool = False) -> None:
    click.echo(printable(text), err=err)
