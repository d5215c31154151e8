"""The command group. A command's module is imported only when that command runs."""

import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Any

import click

from codex_workflow import __version__
from codex_workflow_protocol.errors import ErrorKind, WorkflowError

# The groups of `--help`, in its order. Each command has the module in `commands/` that defines it.
_GROUPS = {
    "Every day": {
        "review": "review",
        "status": "status",
        "show": "reports",
        "ask": "ask",
        "waive": "control",
        "publish": "publish",
    },
    "Setting up": {
        "init": "init",
        "login": "login",
        "install": "install",
        "uninstall": "install",
        "trust": "trust",
        "doctor": "doctor",
        "demo": "demo",
    },
    "Planning and steering": {
        "plan": "plan",
        "amend": "amend",
        "decide": "control",
        "respond": "control",
        "resume": "control",
        "cancel": "control",
    },
    "Looking back": {
        "verify": "verify",
        "workflows": "reports",
        "watch": "watch",
        "usage": "usage",
        "prune": "prune",
    },
    "For agents' hosts and editors": {
        "dispatch": "dispatch",
        "sessions": "dispatch",
        "queue": "dispatch",
        "retry": "dispatch",
        "reassign": "control",
        "serve": "serve",
        "lsp": "lsp",
        "hook": "install",
    },
}
_COMMANDS = {name: module for group in _GROUPS.values() for name, module in group.items()}
# These commands nearly always mask secrets. The scanner for credentials takes longer to load than they take
# to import, and it loads without the GIL, so it is started first.
_MASKING = ("review", "plan", "ask", "amend", "resume")


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for title, names in _GROUPS.items():
            commands = ((name, self.get_command(ctx, name)) for name in names)
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(width), each.get_short_help_str(64)) for name, each in commands if each]
                )

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(
            import_module(f"{__package__}.commands.{_COMMANDS[cmd_name]}"), cmd_name
        )
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in _MASKING and not (ctx.resilient_parsing or {*ctx.help_option_names} & {*args}):
            from codex_workflow.engine import instant

            instant.load_scanner()
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command. Any error exits with 2, because 1 means that a review has found something."""
        as_json = "--json" in ctx.args
        for stream in (sys.stdin, sys.stdout, sys.stderr):
            if isinstance(stream, TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except WorkflowError as error:
            _complain(error.kind, error.message, as_json)
        except (KeyboardInterrupt, click.Abort):
            _complain("interrupted", "Stopped.", as_json)
        except (click.ClickException, click.exceptions.Exit) as error:
            if not (as_json and isinstance(error, click.UsageError)):
                raise
            _complain("invalid_params", error.format_message(), as_json)
        except Exception:
            import logging

            logging.getLogger(__name__).exception("a command hit a bug")
            _complain("internal", "codex-workflow hit a bug.", as_json)
        raise click.exceptions.Exit(2)


def _complain(kind: ErrorKind, message: str, as_json: bool) -> None:
    from codex_workflow.cli.render.output import print_json, remark

    if as_json:
        print_json({"error": {"kind": kind, "message": message}})
    else:
        remark(message if kind == "interrupted" else f"Error: {message}")


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def cli() -> None:
    """A read-only Codex Planner and Reviewer for your coding agent.

    In a new project, run `codex-workflow init`, and then `codex-workflow review`.
    """
