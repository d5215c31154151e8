"""The command group. A command's module is imported only when that command runs."""

from importlib import import_module

import click

from codex_workflow import __version__

# Command name to the module of this package that defines it, in the order of `--help`.
_COMMANDS = {
    "review": "review",
    "plan": "plan",
    "verify": "verify",
    "watch": "watch",
    "workflows": "reports",
    "show": "reports",
    "decide": "control",
    "waive": "control",
    "respond": "control",
    "resume": "control",
    "cancel": "control",
    "reassign": "control",
    "dispatch": "dispatch",
    "sessions": "dispatch",
    "queue": "dispatch",
    "retry": "dispatch",
    "serve": "serve",
    "lsp": "lsp",
    "install": "install",
    "uninstall": "install",
    "hook": "install",
    "login": "login",
    "doctor": "doctor",
    "prune": "prune",
    "demo": "demo",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"{__package__}.{_COMMANDS[cmd_name]}"), cmd_name)
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def cli() -> None:
    """A read-only Codex Planner and Reviewer for your coding agent."""
