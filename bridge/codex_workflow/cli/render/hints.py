"""What a person can do next. A view's own `next` is addressed to an agent and names its tools."""

from codex_workflow.cli.render.page import Line, dim, line
from codex_workflow.workflow.sessions import ANONYMOUS
from codex_workflow.workflow.text import one_line
from codex_workflow_protocol.views import View

Step = tuple[str, str]  # what for, and the command's arguments


def next_steps(view: View) -> list[Line]:
    steps = _steps(view)
    width = max((len(purpose) for purpose, _ in steps), default=0) + 2
    return [line((f"codex-workflow {words}", "cyan"), lead=[dim(why.ljust(width))]) for why, words in steps]


def _steps(view: View) -> list[Step]:
    ours = view.session_id.startswith(ANONYMOUS)
    review = "review" if ours and not view.subject else f"review --id {view.id}"
    resume = ("To go on:", f"resume {view.id}")
    match view.action:
        case "wait":
            return [("To follow it:", "watch"), ("To end it:", f"cancel {view.id}")]
        case "resume":
            return [resume]
        case "replace_thread":
            return [resume, ("If its thread is gone:", f"resume {view.id} --replace-thread")]
        case "settle":
            accept = [] if view.stale else [("To waive what blocks:", f"decide {view.id} accept")]
            afresh = [("To start afresh:", "review --new")] if review == "review" else []
            return [("To allow more rounds:", f"decide {view.id} fix"), *accept, *afresh]
        case "answer":
            return [("To answer:", f"resume {view.id}")]
        case "decide":
            return [("To accept the notes:", f"decide {view.id} accept"), ("After fixing them:", review)]
        case "fix" if view.counts.blocking:
            failed = (f.id for f in view.findings if f.status == "open" and f.kind == "check")
            if check := next(failed, None):
                again = ("To run it again:", f"{review} --again")
                return [("After a fix:", review), again, ("To waive:", f"waive {view.id} {check}")]
            findings = (f.id for f in view.findings if f.status == "open" and f.blocking)
            first = next(findings, None) or next(c.id for c in view.criteria if c.status == "unmet")
            return [
                ("After a fix:", review),
                ("To dispute:", f'{review} --dispute "{first}=why"'),
                ("To waive:", f"waive {view.id} {first}"),
            ]
        case "fix" | "implement":
            return [("When the work is done:", review)]
        case "review":
            return [("To review again:", review)]
        case "review_anew":
            return [("To review what is here now:", "review")]
        case "switch_back":
            return [(f"Back on {one_line(view.branch or 'its commit', 40)}:", review)]
        case "none" | "report":
            return []
