"""`amend`."""

import sys
from difflib import unified_diff
from typing import BinaryIO

import click

from codex_workflow.cli import options
from codex_workflow.cli.calls import Person, act
from codex_workflow.cli.commands.plan import converse
from codex_workflow.cli.outcome import conclude, obtain
from codex_workflow.cli.render.output import remark
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import History, View

_DIVIDER = "<!-- Say what has changed above this line, or edit the text below. To cancel, change nothing. -->"


@click.command(short_help="Change the task or the plan.")
@click.argument("words", nargs=-1, metavar="[INSTRUCTION]")
@click.option(
    "--file", type=click.File("rb"), metavar="FILE", help="The instruction, from a file; - is stdin."
)
@options.id_option
@options.json_option
def amend(words: tuple[str, ...], file: BinaryIO | None, workflow_id: str | None, as_json: bool) -> None:
    """Change the task, and have the Planner revise its plan. The baseline and the findings stay.

    With no INSTRUCTION, the task and the plan open in your editor.
    """
    if words and file:
        raise click.UsageError("Give an instruction or --file, not both.")
    instruction = options.read_text(file) if file else " ".join(words)
    edited = not (words or file)

    async def read(person: Person) -> History:
        key = await person.id_or_latest(workflow_id, unfinished=True)
        history: History = await person.call("workflow/history", workflow_id=key)
        return history

    async def send(person: Person) -> View:
        key = await person.id_or_latest(workflow_id, unfinished=True)
        return await person.view("workflow/amend", workflow_id=key, instruction=instruction)

    if edited:
        history = act(read)
        workflow_id, instruction = history.workflow.id, _from_editor(history)
    try:
        outcome = converse(obtain(send, as_json), as_json)
    except WorkflowError:
        if edited:
            remark(f"You wrote:\n{instruction}")
        raise
    code = conclude(outcome, as_json)
    sys.exit(0 if outcome.view.action == "implement" else code)


def _from_editor(history: History) -> str:
    view = history.workflow
    in_force = (c for c in view.criteria if c.status not in ("waived", "dropped"))
    sections = {
        "Task": "\n\n".join([history.task, *(amendment.instruction for amendment in view.amendments)]),
        "Plan": view.plan_markdown or "",
        "Criteria": "\n".join(f"- {criterion.id}: {criterion.text}" for criterion in in_force),
    }
    before = "\n\n".join(f"# {title}\n\n{text.strip()}" for title, text in sections.items() if text.strip())
    try:
        saved = click.edit(f"\n\n{_DIVIDER}\n\n{before}\n", extension=".md", require_save=False) or ""
    except click.ClickException as error:
        raise WorkflowError(
            "invalid_params", f"{error.message}. Set EDITOR, or give the instruction."
        ) from None
    said, _, after = saved.partition(_DIVIDER)
    edits = list(unified_diff(_rows(before), _rows(after), n=1, lineterm=""))[2:] if after.strip() else []
    lead = ["I have edited the task and the plan like this:"] if edits else []
    if instruction := "\n".join([said.strip(), *lead, *edits]).strip():
        return instruction
    raise WorkflowError("interrupted", "Nothing was changed, so there is no amendment.")


def _rows(text: str) -> list[str]:
    """Trailing spaces are dropped, since editors trim them as they save and that is no edit."""
    return [row.rstrip() for row in text.strip().splitlines()]
