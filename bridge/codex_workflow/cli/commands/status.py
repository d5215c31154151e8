"""`status`. It opens no engine, so that it is quick."""

from typing import TYPE_CHECKING

import click

from codex_workflow.cli.options import here, json_option
from codex_workflow.cli.render.output import report
from codex_workflow.cli.render.page import Line, Span, dim, labelled, line
from codex_workflow.cli.render.tables import state
from codex_workflow.engine import instant
from codex_workflow.hosts.git.clone import Clone
from codex_workflow.hosts.git.health import lapsed_hooks
from codex_workflow.workflow.text import counted, one_line

if TYPE_CHECKING:
    from codex_workflow.engine.instant import BranchStatus, Verification

_MAX_COMMITS = 3
_WORDS = {
    "passed": ("Passed.", "green"),
    "blocking": ("Blocked.", "red"),
    "stale": ("Not reviewed as it is now.", "yellow"),
    "unreviewed": ("Not reviewed.", "yellow"),
}
# If the workflow waits for one of these actions, that is the next step, whatever the files are.
_COMMAND_OF_ACTION = {
    "wait": "watch",
    "resume": "resume",
    "replace_thread": "resume --replace-thread",
    "answer": "resume",
}


@click.command(short_help="Say where this branch stands, and what to do next.")
@json_option
def status(as_json: bool) -> None:
    """Say whether this branch's commits and uncommitted changes have passed, and what to do next."""
    result = instant.branch_status(here())
    if clone := Clone.at(here()):
        result = result.but(lapsed_hooks=lapsed_hooks(clone))
    report(result, _page(result), as_json)


def _page(result: "BranchStatus") -> list[Line]:
    since = f", {counted(result.commits, 'commit')} ahead of {result.base}" if result.base else ""
    page = [labelled("Branch", one_line(f"{result.branch or 'none'}{since}"))]
    if result.committed:
        page += _judged("Commits", result.committed)
    if result.branch and not result.base:
        page.append(labelled("Commits", "Not judged, since no base was found."))
    page += [line(dim(one_line(text)), indent=12, clip=True) for text in result.unread_commits[:_MAX_COMMITS]]
    if (more := len(result.unread_commits) - _MAX_COMMITS) > 0:
        page.append(line(dim(f"and {more} more"), indent=12))
    if result.uncommitted:
        page += _judged("Files", result.uncommitted)
    else:
        page.append(labelled("Files", "Nothing is uncommitted."))
    if workflow := result.workflow:
        page.append(
            labelled("Workflow", f"{workflow.id}, ", state(workflow), f": {one_line(workflow.title, 40)}")
        )
    page += [
        labelled("Hook", (f"{name} is off.", "yellow"), f" {why}")
        for name, why in result.lapsed_hooks.items()
    ]
    return [*page, labelled("Next", *_next(result))]


def _judged(label: str, verification: "Verification") -> list[Line]:
    blockers = (line(dim(text), indent=12, clip=True) for text in verification.blockers[:_MAX_COMMITS])
    count = f" {counted(len(verification.blockers), 'finding')} to fix." if verification.blockers else ""
    depth = " The review was a quick one." if verification.quick else ""
    return [labelled(label, _WORDS[verification.state], count, depth), *blockers]


def _next(result: "BranchStatus") -> list[str | Span]:
    workflow, files, commits = result.workflow, result.uncommitted, result.committed
    if workflow and (command := _COMMAND_OF_ACTION.get(workflow.action)):
        return [_command(command if command == "watch" else f"{command} {workflow.id}")]
    unsettled = next((each for each in (files, commits) if each and each.state != "passed"), None)
    if unsettled and unsettled.state == "blocking":
        return _fixing(unsettled.workflow_id)
    if unsettled and unsettled is files and not (workflow and workflow.action == "next_part"):
        return [(unsettled.cure or "", "cyan")]
    if unsettled:
        return [_command(f"review --base {result.base}" if files and result.base else "review")]
    if files:
        return ["Commit."]
    if workflow and workflow.action == "next_part":
        return [
            "Do the next part, then ",
            _command("review --partial"),
            ", or ",
            _command("review"),
            " if it is the last",
        ]
    if workflow and workflow.action in ("fix", "settle") and not commits:  # its work is on the base branch
        return _fixing(workflow.id)
    if workflow and workflow.action == "implement":
        return ["Do the planned work, then ", _command("review")]
    return ["Push." if commits and not result.pushed else "Nothing to review."]


def _fixing(workflow_id: str | None) -> list[str | Span]:
    return ["Fix what ", _command(f"show {workflow_id or ''}".strip()), " lists, and review again."]


def _command(words: str) -> Span:
    return f"codex-workflow {words}", "cyan"
