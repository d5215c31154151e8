"""From an operation that returns a view to what is printed, and the exit code."""

from collections.abc import Awaitable, Callable

from codex_workflow.cli.calls import Person, act
from codex_workflow.cli.render.hints import next_steps
from codex_workflow.cli.render.layout import outcome_page
from codex_workflow.cli.render.output import report
from codex_workflow.cli.render.page import paragraphs
from codex_workflow_protocol.views import Excerpts, View

Action = Callable[[Person], Awaitable[View]]
Outcome = tuple[View, Excerpts]


def obtain(action: Action, as_json: bool, progress: bool = True) -> Outcome:
    async def with_excerpts(person: Person) -> Outcome:
        view = await action(person)
        return view, await person.excerpts(view)

    return act(with_excerpts, progress and not as_json)


def conclude(outcome: Outcome, as_json: bool) -> int:
    view, excerpts = outcome
    report(view, [] if as_json else paragraphs(outcome_page(view, excerpts), next_steps(view)), as_json)
    return exit_code(view)


def exit_code(view: View) -> int:
    return {"passed": 0, "planned": 0, "running": 2, "stopped": 2, "error": 2, "cancelled": 2}.get(
        view.outcome, 1
    )
