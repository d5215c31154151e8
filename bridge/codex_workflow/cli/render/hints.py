"""What a person can do next. A view's own `next` is addressed to an agent and names its tools."""

import shlex
from typing import NamedTuple

from codex_workflow.cli.render.items import only_lists_notes
from codex_workflow.cli.render.page import Line, dim, line
from codex_workflow.cli.render.wording import awaiting, worst_first
from codex_workflow.workflow.checks import could_use_trust
from codex_workflow.workflow.flags import can_be_disputed
from codex_workflow.workflow.parts import count_of
from codex_workflow.workflow.sessions import ANONYMOUS
from codex_workflow.workflow.text import one_line
from codex_workflow_protocol.views import View

Step = tuple[str, str]  # what the step is for, and the command's arguments


class Implied(NamedTuple):
    """Which commands would take this workflow if they were given no id."""

    latest: bool = False  # `ask`, `resume` and `show`
    unfinished: bool = False  # `amend`, `cancel`, `decide` and `waive`


class _Commands(NamedTuple):
    """How to type each command for one workflow, with its id only where that is needed."""

    own_loop: bool  # it is the folder's own loop, not an agent's or a review of another subject
    review: str
    again: str  # a review like the last one
    ask: str
    resume: str
    publish: str
    amend: str
    cancel: str
    decide: str
    waive: str


def next_steps(view: View, implied: Implied, in_full: bool = False) -> list[Line]:
    """The commands to suggest below a page. `in_full` says that the page has left nothing out."""
    steps = _steps(view, implied)
    if only_lists_notes(view) and not (in_full or view.error):
        steps = [("To read all:", "show" if implied.latest else f"show {view.id}"), *steps]
    width = max((len(purpose) for purpose, _ in steps), default=0) + 2
    return [line((f"codex-workflow {words}", "cyan"), lead=[dim(why.ljust(width))]) for why, words in steps]


def _commands(view: View, implied: Implied) -> _Commands:
    own_loop = view.session_id.startswith(ANONYMOUS) and not view.subject
    review = "review" if own_loop and implied.unfinished else f"review --id {view.id}"
    return _Commands(
        own_loop=own_loop,
        review=review,
        again=f"{review} --partial" if view.partial else review,
        ask="ask" if implied.latest else f"ask --id {view.id}",
        resume="resume" if implied.latest else f"resume {view.id}",
        publish="publish" if implied.latest else f"publish {view.id}",
        amend="amend" if implied.unfinished else f"amend --id {view.id}",
        cancel="cancel" if implied.unfinished else f"cancel {view.id}",
        decide="decide" if implied.unfinished else f"decide {view.id}",
        waive="waive" if implied.unfinished else f"waive {view.id}",
    )


def _steps(view: View, implied: Implied) -> list[Step]:
    run = _commands(view, implied)
    match view.action:
        case "wait":
            return [("To follow it:", "watch"), ("To end it:", run.cancel)]
        case "resume":
            return [("To go on:", run.resume)]
        case "replace_thread":
            return [("To go on:", run.resume), ("If its thread is gone:", f"{run.resume} --replace-thread")]
        case "settle":
            return _when_blocked(view, run)
        case "answer":
            return [("To answer:", run.resume)]
        case "decide":
            return [("If you fix any:", run.review), _ask(view, run)]
        case "fix" if view.counts.blocking:
            return _for_a_failed_check(view, run) or _for_blockers(view, run)
        case "implement":
            return _for_a_plan(view, run)
        case "next_part":
            return [("After the next part:", f"{run.review} --partial"), ("After the last part:", run.review)]
        case "fix":
            return [("When the work is done:", run.review)]
        case "review":
            return [("To review again:", run.review)]
        case "review_anew":
            return [("To review what is here now:", "review")]
        case "switch_back":
            branch = one_line(view.branch or "its commit", 40)
            return [(f"Back on {branch}:", "review" if run.own_loop else run.review)]
        case "report":
            steps = [_ask(view, run)] if _worst_id(view) else []
            if view.pull_request:
                steps.append(("To post it:", run.publish))
            return steps
        case "none":
            return []


def _when_blocked(view: View, run: _Commands) -> list[Step]:
    steps = [*_agree(view, run), ("After a fix:", run.again), ("To let an agent go on:", f"{run.decide} fix")]
    if not view.stale:
        steps.append(("To waive what blocks:", f"{run.decide} accept"))
    if run.review == "review":
        steps.append(("To start afresh:", "review --new"))
    return [*steps, _ask(view, run)]


def _for_a_failed_check(view: View, run: _Commands) -> list[Step]:
    """Empty if no check has failed."""
    failed = [each.id for each in view.findings if each.status == "open" and each.kind == "check"]
    if not failed:
        return []
    steps = _agree(view, run)
    if names := could_use_trust(view.checks):
        steps += [("To run it unconfined:", f"trust {shlex.join(names)}"), ("Then:", run.again)]
    else:
        steps.append(("After a fix:", run.again))
    return [*steps, ("To waive:", f"{run.waive} {failed[0]}")]


def _for_blockers(view: View, run: _Commands) -> list[Step]:
    steps = [("After a fix:", run.again), _ask(view, run)]
    if disputable := next(filter(can_be_disputed, worst_first(view)), None):
        steps.append(("To dispute:", f'{run.again} --dispute "{disputable.id}=why"'))
    steps += _agree(view, run) or [("To waive:", f"{run.waive} {_worst_id(view)}")]
    if any(criterion.status == "unmet" for criterion in view.criteria) and not view.partial:
        steps.append(("If this is one part of the plan:", f"{run.review} --partial"))
    if view.mode == "planned" and run.own_loop:
        steps.append(("If this is other work:", "review --new"))
    return steps


def _for_a_plan(view: View, run: _Commands) -> list[Step]:
    steps = _agree(view, run)
    if count_of(view.criteria) > 1:
        steps.append(("After each part but the last:", f"{run.review} --partial"))
    return [
        *steps,
        ("When the work is done:", run.review),
        _ask(view, run),
        ("To change the task:", run.amend),
    ]


def _agree(view: View, run: _Commands) -> list[Step]:
    """The waiver that an agent's amendment is waiting for, if there is one."""
    ids = awaiting(view)
    return [("To agree:", f"{run.waive} {' '.join(ids)}")] if ids else []


def _ask(view: View, run: _Commands) -> Step:
    worst = _worst_id(view)
    question = f"Why {worst}?" if worst else "Why this way?"
    return "To ask:", f'{run.ask} "{question}"'


def _worst_id(view: View) -> str | None:
    return next((item.id for item in worst_first(view)), None)
