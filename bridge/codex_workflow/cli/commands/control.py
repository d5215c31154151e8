"""The commands that steer one workflow."""

import re
import sys
from collections.abc import Callable
from typing import Any

import click

from codex_workflow.cli import options
from codex_workflow.cli.calls import Person, call
from codex_workflow.cli.commands.plan import converse
from codex_workflow.cli.options import id_argument, json_option
from codex_workflow.cli.outcome import conclude, obtain
from codex_workflow.cli.render.output import remark
from codex_workflow.engine import instant
from codex_workflow_protocol.views import View

_note_option = click.option("--note", metavar="TEXT", help="Your reason, which is kept with the workflow.")
_ITEM = re.compile(r"[FCfc]\d{1,3}")
_FINDING = re.compile(
    r"(?:(?P<severity>critical|high|medium|low):\s*)?(?:(?P<file>[^:\n]+):(?P<line>\d+):\s*)?"
    r"(?P<title>[^\n]*)\n?(?P<body>.*)",
    re.DOTALL,
)


def _settle(method: str, as_json: bool, workflow_id: str | None, **fields: Any) -> View:
    """Calls `method` and prints the result. The command then exits 0, whatever the verdict is."""

    async def action(person: Person) -> View:
        key = await person.id_or_latest(workflow_id, unfinished=True)
        return await person.view(method, workflow_id=key, **fields)

    outcome = obtain(action, as_json, progress=False)
    conclude(outcome, as_json)
    return outcome.view


def _id_and_choice(words: tuple[str, ...], *choices: str) -> tuple[str | None, str]:
    if len(words) > 2 or words[-1] not in choices:
        raise click.UsageError(f"End with {' or '.join(choices)}, after a workflow's id if you give one.")
    return words[0] if len(words) == 2 else None, words[-1]


def _after_optional_id(last: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Click cannot put an optional argument before a required one."""
    return click.argument(
        "words", nargs=-1, required=True, metavar=f"[ID] {last}", shell_complete=options.complete_id
    )


@click.command(short_help="Accept the work as it is, or go on fixing.")
@_after_optional_id("accept|fix")
@_note_option
@json_option
def decide(words: tuple[str, ...], **fields: Any) -> None:
    """Accept the work as it is, which waives whatever still blocks, or allow more rounds to fix it."""
    workflow_id, decision = _id_and_choice(words, "accept", "fix")
    _settle("workflow/decide", workflow_id=workflow_id, decision=decision, **fields)


@click.command(short_help="Waive findings or criteria.")
@_after_optional_id("ITEM...")
@click.option("--undo", is_flag=True, help="Take the waivers back, and any pass that needed them.")
@_note_option
@json_option
def waive(words: tuple[str, ...], **fields: Any) -> None:
    """Waive findings or criteria, such as F1 or C2. They stop blocking, and the pass lists them as waived."""
    first, *rest = words
    is_item = not rest or _ITEM.fullmatch(first)
    # `f1` could be the finding F1, or the start of a workflow's id.
    if is_item and rest and instant.workflows_starting(first):
        raise click.UsageError(
            f"{first} may be an item or a workflow. Write {first.upper()}, or more of the id."
        )
    _settle(
        "workflow/waive", workflow_id=None if is_item else first, ids=[*words] if is_item else rest, **fields
    )


@click.command(short_help="Give your own verdict.")
@_after_optional_id("pass|changes_requested")
@click.option("--summary", required=True, metavar="TEXT", help="Your verdict in words.")
@click.option(
    "--finding",
    "findings",
    multiple=True,
    metavar="TEXT",
    help="[SEVERITY:] [FILE:LINE:] TITLE; any further lines are its body. High by default.",
)
@json_option
def respond(words: tuple[str, ...], findings: tuple[str, ...], **fields: Any) -> None:
    """Give your own verdict on the content last sent for review. Refused if the files have changed since."""
    workflow_id, verdict = _id_and_choice(words, "pass", "changes_requested")
    own = list(map(_finding, findings))
    _settle("workflow/respond", workflow_id=workflow_id, verdict=verdict, findings=own, **fields)


def _finding(text: str) -> dict[str, Any]:
    match = _FINDING.fullmatch(text.strip())
    assert match
    parts = {name: value for name, value in match.groupdict().items() if value is not None}
    return parts | ({"line": int(parts["line"][:12])} if "line" in parts else {})


@click.command(short_help="Go on with a stopped run, or answer the Planner.")
@options.optional_id
@click.option("--instruction", metavar="TEXT", help="Something more to tell the model.")
@click.option(
    "--answer",
    "answers",
    multiple=True,
    metavar="Q1=TEXT",
    callback=options.pairs,
    help="Answer one of the Planner's questions, instead of being asked. Repeatable.",
)
@click.option("--replace-thread", is_flag=True, help="Rebuild a Codex thread that is gone.")
@json_option
def resume(workflow_id: str | None, answers: list[tuple[str, str]], as_json: bool, **fields: Any) -> None:
    """Go on with a plan or review that stopped, or answer the Planner's questions. Exits as `review` does."""

    async def go_on(person: Person) -> View:
        view = await person.view("workflow/status", workflow_id=await person.id_or_latest(workflow_id))
        if answers:
            return await person.view("workflow/continue", workflow_id=view.id, answers=dict(answers))
        if view.action == "answer":
            return view
        return await person.view("workflow/resume", workflow_id=view.id, **fields)

    sys.exit(conclude(converse(obtain(go_on, as_json), as_json), as_json))


@click.command(short_help="End a workflow for good.")
@options.optional_id
@json_option
def cancel(**fields: Any) -> None:
    """End a workflow for good, and stop its model work in whichever process runs it."""
    _settle("workflow/cancel", **fields)


@click.command(short_help="Move a workflow to another session.")
@id_argument
@click.argument("session")
@click.option("--force", is_flag=True, help="Move it even if no such session is known yet.")
@json_option
def reassign(session: str, force: bool, as_json: bool, **fields: Any) -> None:
    """Move a workflow to SESSION, as `sessions` names it. That session is told."""
    session = _settle(
        "workflow/reassign", as_json, to_session_id=session, must_exist=not force, **fields
    ).session_id
    live = any(entry.session_id == session for entry in call("session/list").sessions)
    remark(
        f"It now belongs to {session}{'.' if live else ', which is not live. It is told when it attaches.'}"
    )
