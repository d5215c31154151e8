"""What a person can do next. A view's own `next` is addressed to an agent and names its tools."""

import shlex
from typing import NamedTuple

from codex_workflow.cli.render.items import only_lists_notes
from codex_workflow.cli.render.page import Line, dim, line
from codex_workflow.cli.render.wording import awaiting, worst_first
from codex_workflow.workflow.checks import could_use_trust
from codex_workflow.workflow.flags import is_leak
from codex_workflow.workflow.sessions import ANONYMOUS
from codex_workflow.workflow.text import one_line
from codex_workflow_protocol.views import View

Step = tuple[str, str]  # what the step is for, and the command's arguments


class Implied(NamedTuple):
    """Which commands would take this workflow if they were given no id."""

    latest: bool = False  # `ask`, `resume` and `show`
    unfinished: bool = False  # `amend`, `cancel`, `decide` and `waive`


def next_steps(view: View, implied: Implied, in_full: bool = False) -> list[Line]:
    """`in_full` says that the page above has left nothing out."""
    steps = _steps(view, implied)
    if only_lists_notes(view) and not (in_full or view.error):
        steps = [("To read all:", "show" if implied.latest else f"show {view.id}"), *steps]
    width = max((len(purpose) for purpose, _ in steps), default=0) + 2
    return [line((f"codex-workflow {words}", "cyan"), lead=[dim(why.ljust(width))]) for why, words in steps]


def _disputable(view: View) -> list[str]:
    """No argument settles a file that nobody has read, or a secret in an earlier commit."""
    fixed = {finding.id for finding in view.findings if finding.kind == "unread" or is_leak(finding)}
    return [item.id for item in worst_first(view) if item.id not in fixed]


def _steps(view: View, implied: Implied) -> list[Step]:
    own_loop = view.session_id.startswith(ANONYMOUS) and not view.subject
    review = "review" if own_loop and implied.unfinished else f"review --id {view.id}"
    resume = "resume" if implied.latest else f"resume {view.id}"
    amend = "amend" if implied.unfinished else f"amend --id {view.id}"
    cancel, decide, waive = (
        name if implied.unfinished else f"{name} {view.id}" for name in ("cancel", "decide", "waive")
    )
    first = next((item.id for item in worst_first(view)), None)
    question = f"Why {first}?" if first else "Why this way?"
    ask = ("To ask:", f'ask{"" if implied.latest else f" --id {view.id}"} "{question}"')
    confirm = [("To agree:", f"{waive} {' '.join(ids)}")] if (ids := awaiting(view)) else []
    match view.action:
        case "wait":
            return [("To follow it:", "watch"), ("To end it:", cancel)]
        case "resume":
            return [("To go on:", resume)]
        case "replace_thread":
            return [("To go on:", resume), ("If its thread is gone:", f"{resume} --replace-thread")]
        case "settle":
            accept = [] if view.stale else [("To waive what blocks:", f"{decide} accept")]
            afresh = [("To start afresh:", "review --new")] if review == "review" else []
            more = ("To let an agent go on:", f"{decide} fix")
            return [*confirm, ("After a fix:", review), more, *accept, *afresh, ask]
        case "answer":
            return [("To answer:", resume)]
        case "decide":
            return [("If you fix any:", review), ask]
        case "fix" if view.counts.blocking:
            failed = (f.id for f in view.findings if f.status == "open" and f.kind == "check")
            if check := next(failed, None):
                names = could_use_trust(view.checks)
                trust = [("To run it unconfined:", f"trust {shlex.join(names)}")] if names else []
                return [
                    *confirm,
                    *trust,
                    ("Then:" if trust else "After a fix:", review),
                    ("To waive:", f"{waive} {check}"),
                ]
            disputes = [("To dispute:", f'{review} --dispute "{key}=why"') for key in _disputable(view)]
            return [
                ("After a fix:", review),
                ask,
                *disputes[:1],
                *(confirm or [("To waive:", f"{waive} {first}")]),
                *(
                    [("If this is other work:", "review --new")]
                    if view.mode == "planned" and own_loop
                    else []
                ),
            ]
        case "implement":
            return [*confirm, ("When the work is done:", review), ask, ("To change the task:", amend)]
        case "fix":
            return [("When the work is done:", review)]
        case "review":
            return [("To review again:", review)]
        case "review_anew":
            return [("To review what is here now:", "review")]
        case "switch_back":
            return [
                (f"Back on {one_line(view.branch or 'its commit', 40)}:", "review" if own_loop else review)
            ]
        case "report":
            post = ("To post it:", "publish" if implied.latest else f"publish {view.id}")
            return [*([ask] if first else []), *([post] if view.pull_request else [])]
        case "none":
            return []
