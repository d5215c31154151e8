"""`publish`."""

import os
import sys

import click

from codex_workflow.cli import options
from codex_workflow.cli.calls import Person, act
from codex_workflow.cli.render.comments import lead_text
from codex_workflow.cli.render.output import print_page, remark
from codex_workflow.cli.render.page import line
from codex_workflow.cli.render.publication import name_of, publication_of, publication_page
from codex_workflow.cli.render.texts import with_texts
from codex_workflow.cli.render.wording import no_verdict
from codex_workflow.engine import instant
from codex_workflow.hosts.github.api import Address, Api, address_of, locate
from codex_workflow.hosts.github.conversation import Conversation
from codex_workflow.workflow.omissions import OUTSIDE_PATHS
from codex_workflow.workflow.text import listed
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Excerpts, View


@click.command(short_help="Post a review on its pull request, through `gh`.")
@options.optional_id
@click.option(
    "--pr",
    type=click.IntRange(1),
    metavar="N",
    help="The pull request. Default: the one that was reviewed, or this branch's.",
)
@click.option("--yes", is_flag=True, help="Post without asking.")
def publish(workflow_id: str | None, pr: int | None, yes: bool) -> None:
    """Post a review on its pull request: one summary, and a comment on each finding's line.

    It shows what it will post, and asks. Run again, it updates its own comments and repeats none.
    Without ID, it posts the review that `show` shows.
    """

    async def read(person: Person) -> tuple[View, Excerpts]:
        history = await person.call("workflow/history", workflow_id=await person.id_or_latest(workflow_id))
        return history.workflow, await person.excerpts(history.workflow)

    view, excerpts = act(read)
    # A stale verdict can still be posted. What matters is that it matches the pull request, not the files
    # here, and `_mismatch` tests that.
    if view.outcome != "stale" and (why := no_verdict(view)):
        raise WorkflowError("wrong_phase", f"Workflow {view.id} has no review to post. {why}")
    folder = view.root if os.path.isdir(view.root) else options.here()
    address = _address(view, pr, folder)
    conversation = Conversation(Api(folder, address, remark))
    if why := _mismatch(view, conversation):
        raise WorkflowError("stale", f"{why} Review it first: codex-workflow review --pr {address.number}")

    # Mask again before posting. A model may have guessed a masked secret, or read a value before its file was
    # declared secret.
    view = with_texts(view, instant.mask_for(view.id))
    publication = publication_of(view, excerpts, conversation)
    if not any(publication):
        print_page([line(f"Nothing to post: {address.url} has this review already.")])
        return
    print_page(publication_page(publication, conversation))
    if not yes:
        _ask()
    conversation.write(*publication, lead_text(conversation.head))
    print_page([line("Posted.")])


def _address(view: View, number: int | None, folder: str) -> Address:
    if not (own := view.pull_request):
        return locate(folder, number)
    if number not in (None, own.number):
        message = f"Workflow {view.id} is a review of pull request {own.number}, not of {number}."
        raise WorkflowError("invalid_params", message)
    return address_of(own.url) if own.url else locate(folder, own.number)


def _mismatch(view: View, conversation: Conversation) -> str | None:
    """Why the review is not one of the pull request as it is now, if it is not."""
    assert view.latest_review
    own, head = view.pull_request, conversation.head
    if not (own and own.head == head) and view.latest_review.fingerprint != conversation.tree():
        if own:
            return f"The pull request has moved from {own.head[:8]} to {head[:8]} since this review."
        return f"The files that were reviewed are not those of {conversation.url}, which is at {head[:8]}."
    if coverage := view.coverage:
        seen = {*coverage.reviewed, *(o.path for o in coverage.omitted if o.reason != OUTSIDE_PATHS)}
        if missed := [name for name in map(name_of, conversation.paths) if name not in seen]:
            return f"The review was of only a part of the pull request: it left out {listed(missed, 3)}."
    if view.baseline != conversation.baseline():
        return "The change that was reviewed does not start where the pull request's does."
    return None


def _ask() -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        raise WorkflowError(
            "invalid_params", "Nothing was posted: there is no terminal to ask at. Give --yes."
        )
    if not click.confirm("Post this?", err=True):
        raise WorkflowError("interrupted", "Nothing was posted.")
