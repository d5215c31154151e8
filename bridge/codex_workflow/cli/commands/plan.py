"""`plan`, and the Planner's questions at the prompt."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, BinaryIO

import click

from codex_workflow.cli import options
from codex_workflow_protocol.errors import WorkflowError

if TYPE_CHECKING:
    from codex_workflow.cli.calls import Person
    from codex_workflow.cli.outcome import Outcome
    from codex_workflow_protocol.views import Question, View


@click.command(short_help="Have Codex plan a task.")
@click.argument("words", nargs=-1, metavar="[TASK]")
@click.option("--file", type=click.File("rb"), metavar="FILE", help="The task, from a file; - is stdin.")
@click.option("--new", is_flag=True, help="Cancel this folder's unfinished loop first.")
@options.model_option
@options.effort_option
@options.json_option
def plan(
    words: tuple[str, ...],
    file: BinaryIO | None,
    new: bool,
    model: str | None,
    effort: str | None,
    as_json: bool,
) -> None:
    """Have Codex plan TASK, and answer its questions. `review` then checks the work against the plan.

    Exits 0 with a plan, 1 while questions are unanswered, and 2 if there is no plan.
    """
    if bool(words) == bool(file):
        raise click.UsageError("Give either a task or --file.")
    task = options.read_text(file) if file else " ".join(words)
    from codex_workflow.cli.loop import Loop
    from codex_workflow.cli.outcome import conclude, obtain
    from codex_workflow_protocol.params import StartParams

    fields = {"cwd": options.here(), "task": task, "planner_model": model, "planner_effort": effort}
    options.checked(StartParams, **fields)

    async def start(person: "Person") -> "View":
        loop = await Loop.here(person)
        record = loop.latest
        if record and record.active:
            if new or record.cleared:
                await loop.close()
            elif record.task == task and record.phase == "planning":
                return await person.view("workflow/resume", workflow_id=record.id)
            elif record.task == task and record.mode == "planned":
                return await person.view("workflow/status", workflow_id=record.id)
            else:
                message = f"Workflow {record.id} is unfinished. Add --new to cancel it and start afresh."
                raise WorkflowError("busy", message)
        with loop.running():
            return await person.view("workflow/start", **fields)

    sys.exit(conclude(converse(obtain(start, as_json), as_json), as_json))


def converse(outcome: "Outcome", as_json: bool) -> "Outcome":
    """Ask at the prompt until there is a plan, or the input ends."""
    while outcome[0].phase == "waiting_input" and not as_json:
        view = outcome[0]
        try:
            answers = {question.id: _ask(question) for question in view.questions}
        except EOFError:
            break
        except KeyboardInterrupt:
            raise WorkflowError(
                "interrupted", f"\nStopped. To go on: codex-workflow resume {view.id}"
            ) from None
        outcome = answer(view.id, answers, as_json)
    return outcome


def answer(workflow_id: str, answers: Mapping[str, str], as_json: bool) -> "Outcome":
    from codex_workflow.cli.outcome import obtain

    return obtain(
        lambda person: person.view("workflow/continue", workflow_id=workflow_id, answers=answers), as_json
    )


def _ask(question: "Question") -> str:
    from codex_workflow.cli.render.layout import question_lines
    from codex_workflow.cli.render.output import print_page, write

    print_page(question_lines(question), sys.stderr)
    hint = "A number or your own words" if question.options else "Your answer"
    write(f"{hint} (Enter leaves it to Codex): ", sys.stderr)
    try:
        typed = input().strip()
    finally:
        write("\n", sys.stderr)
    return {str(number): option for number, option in enumerate(question.options, 1)}.get(typed, typed)
