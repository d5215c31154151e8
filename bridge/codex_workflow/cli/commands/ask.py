"""`ask`."""

import click

from codex_workflow.cli import options
from codex_workflow.cli.calls import Person, act
from codex_workflow.cli.render.output import report
from codex_workflow.cli.render.page import line
from codex_workflow_protocol.views import View


@click.command(short_help="Ask the Reviewer or the Planner a question.")
@click.argument("words", nargs=-1, required=True, metavar="QUESTION")
@click.option(
    "--planner", is_flag=True, help="Ask the Planner. Default: the Reviewer, once there is a review."
)
@options.id_option
@options.json_option
def ask(words: tuple[str, ...], planner: bool, workflow_id: str | None, as_json: bool) -> None:
    """Ask about a finding or the plan. It uses no round, and changes no finding."""

    async def put(person: Person) -> View:
        return await person.view(
            "workflow/ask",
            workflow_id=await person.id_or_latest(workflow_id),
            question=" ".join(words),
            role="planner" if planner else None,
        )

    view = act(put, progress=not as_json)
    report(view, [line((view.answer or "").strip())], as_json)
