"""The reference of commands and options, from their `--help`."""

from inspect import cleandoc

import click

from codex_workflow.cli.main import cli

INTRODUCTION = """# Commands

This page has the `--help` of every command. An `ID` can be any unique start of a workflow's id.
[Output](output.md) describes the exit codes and formats.
"""


def commands_page() -> str:
    context = click.Context(cli)
    names = cli.list_commands(context)
    lines = [INTRODUCTION, ", ".join(f"[`{name}`](#{name})" for name in names), ""]
    for name in names:
        command = cli.get_command(context, name)
        assert command is not None
        lines += command_section(name, command, context)
    return "\n".join(lines)


def command_section(name: str, command: click.Command, context: click.Context) -> list[str]:
    usage = " ".join(["codex-workflow", name, *command.collect_usage_pieces(context)])
    lines = [f"## `{name}`", "", "```text", usage, "```", "", cleandoc(command.help or ""), ""]
    options = [param for param in command.params if isinstance(param, click.Option)]
    records = filter(None, (option.get_help_record(context) for option in options))
    rows = [f"| `{spelling}` | {meaning} |" for spelling, meaning in records]
    return [*lines, "| Option | Meaning |", "|---|---|", *rows, ""] if rows else lines
