"""Calls an operation that returns a view, prints the view, and chooses the exit code."""

import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

import click

from codex_workflow.cli.calls import Person, act
from codex_workflow.cli.commands.login import run_login
from codex_workflow.cli.render.hints import Implied, next_steps
from codex_workflow.cli.render.layout import outcome_page
from codex_workflow.cli.render.output import remark, report
from codex_workflow.cli.render.page import paragraphs
from codex_workflow.engine.caller import at_console
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import PASSES, Excerpts, View

Action = Callable[[Person], Awaitable[View]]


class Outcome(NamedTuple):
    view: View
    excerpts: Excerpts
    implied: Implied = Implied()


def obtain(action: Action, as_json: bool, progress: bool = True) -> Outcome:
    """Run `action`, and fetch what its page needs. If Codex has no login, offer one and try again."""

    async def for_the_page(person: Person) -> Outcome:
        view = await action(person)
        return Outcome(
            view, await person.excerpts(view), Implied() if as_json else await implied(person, view)
        )

    try:
        return act(for_the_page, progress and not as_json)
    except WorkflowError as error:
        if error.kind != "not_logged_in" or as_json or not _logs_in(error.message):
            raise
    return act(for_the_page, progress)


def _logs_in(why: str) -> bool:
    """Offers a login to whoever is at the terminal. True if they have now logged in."""
    if not (sys.stdin.isatty() and sys.stderr.isatty() and at_console().person):
        return False
    remark(why.partition(". ")[0] + ".")
    agrees = click.confirm("Log in now?", default=True, err=True)
    return agrees and run_login(()) == 0


async def implied(person: Person, view: View) -> Implied:
    """Finds out which commands need no id for this workflow.

    The engine is asked just as a command would ask it, so a hint cannot lead to another workflow.
    """

    async def is_default(unfinished: bool) -> bool:
        with suppress(WorkflowError):  # there is no default here, or several could be meant
            return await person.id_or_latest(None, unfinished) == view.id
        return False

    return Implied() if view.action == "none" else Implied(await is_default(False), await is_default(True))


def conclude(outcome: Outcome, as_json: bool) -> int:
    view, excerpts, defaults = outcome
    page = [] if as_json else paragraphs(outcome_page(view, excerpts), next_steps(view, defaults))
    report(view, page, as_json)
    return exit_code(view)


def exit_code(view: View) -> int:
    if view.outcome in (*PASSES, "planned"):
        return 0
    return 2 if view.outcome in ("running", "stopped", "error", "cancelled") else 1
