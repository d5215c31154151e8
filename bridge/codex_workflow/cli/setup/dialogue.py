"""How `init` speaks and asks."""

from dataclasses import dataclass

import click

from codex_workflow.cli.render.output import print_page
from codex_workflow.cli.render.page import Piece, line
from codex_workflow.engine.caller import at_console


@dataclass(frozen=True)
class Dialogue:
    takes_defaults: bool

    @property
    def has_person(self) -> bool:
        """Whether a person gives the answers, and not `--yes` or an agent."""
        return not self.takes_defaults and at_console().person

    def agrees(self, question: str, default: bool) -> bool:
        if not self.takes_defaults:
            return click.confirm(f"  {question}", default=default)
        say(f"{question} ", ("yes" if default else "no", "bold"))
        return default


def heading(title: str) -> None:
    print_page([line(), line((title, "bold"))])


def say(*pieces: Piece) -> None:
    print_page([line(*pieces, indent=2)])
