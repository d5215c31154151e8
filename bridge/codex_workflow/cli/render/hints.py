"""What a person can do next. A view's own `next` is addressed to an agent and names its tools."""

from codex_workflow.cli.render.page import Line, dim, line
from codex_workflow.engine.caller import ANONYMOUS
from codex_workflow_protocol.views import View

Step = tuple[str, str]  # what for, and the command's arguments


def next_steps(view: View) -> list[Line]:
    steps = _steps(view)
    width = max((len(purpose) for purpose, _ in steps), default=0) + 2
    return [line((f"codex-workflow {words}", "cyan"), lead=[dim(why.ljust(width))]) for why, words in steps]


def _steps(view: View) -> list[Step]:
    ours = view.session_id.startswith(ANONYMOUS)
    review = "review" if ours and not view.subject else f"review --id {view.id}"
    if view.process_state == "running":
        return [("To follow it:", "watch"), ("To end it:", f"cancel {view.id}")]
    if view.continuation.available:
        rebuild = [("If its thread is gone:", f"resume {view.id} --replace-thread")]
        lost = view.continuation.reason == "thread_unavailable"
        return [("To go on:", f"resume {view.id}"), *(rebuild if lost else [])]
    if view.phase == "blocked":
        accept = [] if view.stale else [("To waive what blocks:", f"decide {view.id} accept")]
        afresh = [("To start afresh:", "review --new")] if ours and not view.subject else []
        return [("To allow more rounds:", f"decide {view.id} fix"), *accept, *afresh]
    if view.phase in ("failed", "cancelled"):
        return []
    if view.error or (view.stale and not view.counts.blocking):
        return [("To review again:", review)]
    match view.phase:
        case "waiting_input":
            return [("To answer:", f"resume {view.id}")]
        case "waiting_review_decision":
            return [("To accept the notes:", f"decide {view.id} accept"), ("After fixing them:", review)]
        case "fixing" if view.counts.blocking:
            findings = (f.id for f in view.findings if f.status == "open" and f.blocking)
            first = next(findings, None) or next(c.id for c in view.criteria if c.status == "unmet")
            return [
                ("After a fix:", review),
                ("To dispute:", f'{review} --dispute "{first}=why"'),
                ("To waive:", f"waive {view.id} {first}"),
            ]
        case "passed":
            return []
    return [("When the work is done:", review)]
