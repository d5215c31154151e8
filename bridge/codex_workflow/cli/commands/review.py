"""`review`."""

import shlex
import sys
from typing import Any, BinaryIO

import click

from codex_workflow.cli import options
from codex_workflow.cli.calls import call
from codex_workflow.cli.outcome import conclude, obtain
from codex_workflow.cli.render.layout import preview_page
from codex_workflow.cli.render.output import remark, report
from codex_workflow.engine import instant
from codex_workflow.workflow.text import NO_SUMMARY, counted, listed
from codex_workflow_protocol.views import PASSES, View

_SUBJECT = ("paths", "staged", "commit", "base", "workflow_id", "disputes")  # each says which work is meant


@click.command(short_help="Review the changes in this folder.")
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(readable=False))
@click.option("--staged", is_flag=True, help="Review what `git commit` would record.")
@click.option("--commit", metavar="REV", help="Review one commit, or a range A..B, with no checkout.")
@click.option("--pr", type=click.IntRange(1), metavar="N", help="Report on a pull request, with no checkout.")
@click.option("--base", metavar="REF", help="Review since the merge base with REF, not since HEAD.")
@click.option("--task", metavar="TEXT", help="What the change is meant to do.")
@click.option("--plan", type=click.File("rb"), metavar="FILE", help="The task, from a file; - is stdin.")
@click.option("--summary", default=NO_SUMMARY, metavar="TEXT", help="What you changed and why.")
@click.option("--test-results", metavar="TEXT", help="The tests you ran and what they printed.")
@click.option(
    "--dispute",
    "disputes",
    multiple=True,
    metavar="F1=WHY",
    callback=options.pairs,
    help="Tell the Reviewer why a finding is wrong. Repeatable.",
)
@click.option("--quick", is_flag=True, help="Take one look: it costs less, and finds fewer defects.")
@click.option("--thorough", is_flag=True, help="Use several Reviewers, and verify what only one finds.")
@click.option("--partial", is_flag=True, help="Review one part of the plan, so that it can be committed.")
@click.option("--focus", metavar="TEXT", help="What the Reviewer should look at most.")
@click.option(
    "--report", "report_only", is_flag=True, help="Only report: begin no loop, and leave any loop alone."
)
@click.option("--dry-run", is_flag=True, help="Show what would be sent, and send nothing.")
@click.option("--again", is_flag=True, help="Ask the model although nothing has changed.")
@click.option("--new", is_flag=True, help="Cancel this branch's unfinished loop and start afresh.")
@options.id_option
@options.model_option
@options.effort_option
@options.json_option
def review(
    paths: tuple[str, ...],
    pr: int | None,
    task: str | None,
    plan: BinaryIO | None,
    summary: str,
    disputes: list[tuple[str, str]],
    again: bool,
    dry_run: bool,
    model: str | None,
    effort: str | None,
    as_json: bool,
    **fields: Any,
) -> None:
    """Review the changes in this folder, or only those in the PATHs. Run it again after a fix to continue.

    With nothing uncommitted, it reviews the branch.

    Exits 0 for a pass, 1 if something blocks, and 2 if there is no verdict.
    """
    if plan and task is not None:
        raise click.UsageError("Give --task or --plan, not both.")
    if fields["new"] and (fields["workflow_id"] or disputes):
        raise click.UsageError("--new cannot go with --id or --dispute.")
    fields |= {
        "cwd": options.here(),
        "paths": list(paths),
        "task": options.read_text(plan) if plan else task,
        "implementation_summary": summary,
        "disputes": [{"id": key, "reason": why} for key, why in disputes],
        "new_review_round": again or fields["new"],
        "reviewer_model": model,
        "reviewer_effort": effort,
    }
    if pr:
        fields |= _pull_request(pr, fields)
    names_subject = any(fields[name] for name in _SUBJECT) or pr
    afresh = fields["new"] or fields["report_only"]
    if not names_subject and (ahead := instant.base_to_review(fields["cwd"], afresh)):
        fields["base"], commits = ahead
        since = f"{counted(commits, 'commit')} since {fields['base']}"
        remark(f"Nothing is uncommitted, so this reviews the {since}.")
    if dry_run:
        preview = call("workflow/preview", **fields)
        return report(preview, preview_page(preview), as_json)
    outcome = obtain(lambda person: person.view("workflow/reviewHere", **fields), as_json)
    if outcome.view.outcome in PASSES and not (pr or fields["commit"] or fields["base"]):
        outcome = outcome._replace(view=_with_unread_commits(outcome.view, fields["cwd"]))
    sys.exit(conclude(outcome, as_json))


def _with_unread_commits(view: View, cwd: str) -> View:
    """Add a note if earlier commits are unread, so that a pass of the latest edit is not taken for a pass of
    the branch.
    """
    if not (unread := instant.unread_commits(cwd)):
        return view
    base, commits = unread
    named = listed(commits, 3, 60)
    notice = (
        f"No passing review has read {counted(len(commits), 'commit')} of this branch: {named}. "
        f"To review the branch: codex-workflow review --base {shlex.quote(base)}"
    )
    return view.but(notices=(*view.notices, notice))


def _pull_request(number: int, fields: dict[str, Any]) -> dict[str, Any]:
    """The fields for a review of a pull request.

    A stranger wrote its title and description, so they are sent as the implementer's summary. As the task,
    they would tell the Reviewer what counts as correct.
    """
    from codex_workflow.hosts.github.pulls import fetch_pull_request

    if fields["staged"] or fields["commit"] or fields["workflow_id"] or fields["disputes"]:
        raise click.UsageError("--pr cannot go with --staged, --commit, --id or --dispute.")
    pull_request, account = fetch_pull_request(fields["cwd"], number, fields["base"], remark)
    summary = "\n\n".join(
        text for text in (account, fields["implementation_summary"]) if text and text != NO_SUMMARY
    )
    return {
        "pull_request": pull_request,
        "base": None,
        "report_only": True,
        "implementation_summary": summary or NO_SUMMARY,
    }
