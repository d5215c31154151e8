"""`plan`, and the Planner's questions at the prompt."""

import sys
from collections.abc import Mapping
from typing import BinaryIO

import click

from codex_workflow.cli import options
from codex_workflow.cli.outcome import Outcome, conclude, obtain
from codex_workflow.cli.render.layout import question_lines
from codex_workflow.cli.render.output import print_page, write
from codex_workflow.cli.titles import title_of
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Question


@click.command(short_help="Have Codex plan a task.")
@click.argument("words", nargs=-1, metavar="[TASK]")
@click.option("--file", type=click.File("rb"), metavar="FILE", help="The task, from a file; - is stdin.")
@click.option("--draft", type=click.File("rb"), metavar="FILE", help="Your own plan, to be criticised.")
@click.option("--new", is_flag=True, help="Cancel this branch's unfinished loop first.")
@options.model_option
@options.effort_option
@options.json_option
def plan(
    words: tuple[str, ...],
    file: BinaryIO | None,
    draft: BinaryIO | None,
    new: bool,
    model: str | None,
    effort: str | None,
    as_json: bool,
) -> None:
    """Have Codex plan TASK, and answer its questions. `review` then checks the work against the plan.

    Exits 0 with a plan, 1 while questions are unanswered, and 2 if there is no plan.
    """
    if (words and file) or not (words or file or draft):
        raise click.UsageError(
            "Give either a task or --file. With --draft you may give neither, and its title is the task."
        )
    drafted = options.read_text(draft) if draft else None
    task = options.read_text(file) if file else " ".join(words) or title_of(drafted or "")
    fields = {
        "cwd": options.here(),
        "task": task,
        "plan_markdown": drafted,
        "planner_model": model,
        "planner_effort": effort,
        "new": new,
    }
    outcome = obtain(lambda person: person.view("workflow/planHere", **fields), as_json)
    sys.exit(conclude(converse(outcome, as_json), as_json))


def converse(outcome: Outcome, as_json: bool) -> Outcome:
    """Ask at the prompt until there is a plan, or the input ends."""
    while outcome.view.action == "answer" and not as_json:
        view = outcome.view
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


def answer(workflow_id: str, answers: Mapping[str, str], as_json: bool) -> Outcome:

    return obtain(
        lambda person: person.view("workflow/continue", workflow_id=workflow_id, answers=answers), as_json
    )


def _ask(question: Question) -> str:

    print_page(question_lines(question), sys.stderr)
    hint = "A number or your own words" if question.options else "Your answer"
    write(f"{hint} (Enter leaves it to Codex): ", sys.stderr)
    try:
        typed = input().strip()
    finally:
        write("\n", sys.stderr)
    return {str(number): option for number, option in enumerate(question.options, 1)}.get(typed, typed)
