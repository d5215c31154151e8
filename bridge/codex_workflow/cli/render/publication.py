"""What `publish` must write so that a pull request's comments say what a review says."""

from collections.abc import Iterator
from hashlib import sha256
from typing import NamedTuple

from codex_workflow.cli.render.alerts import alert_of
from codex_workflow.cli.render.comments import closed_text, finding_text, summary_text
from codex_workflow.cli.render.local_paths import without_local_paths
from codex_workflow.cli.render.page import Line, labelled, line, paragraphs
from codex_workflow.cli.render.wording import Item, worst_first
from codex_workflow.hosts.github.conversation import Comment, Conversation, Summary, title_in
from codex_workflow.hosts.github.matching import Spot, matches
from codex_workflow.workflow.spelling import path_name
from codex_workflow.workflow.text import counted, one_line
from codex_workflow_protocol.views import Excerpts, View


class Publication(NamedTuple):
    """What to post or update. It leaves out whatever is on the pull request already."""

    summary: Summary | None
    comments: list[Comment]


def publication_of(view: View, excerpts: Excerpts, conversation: Conversation) -> Publication:
    view, head = without_local_paths(view, view), conversation.head
    wanted, posted = dict(_comments_for(worst_first(view), excerpts)), conversation.comments()
    pairs = matches([each.spot for each in wanted.values()], [each.spot for each in posted])

    placed, writes = set(), []
    for index, (key, comment) in enumerate(wanted.items()):
        old = posted[pairs[index]] if index in pairs else None
        if old or conversation.shows(comment.spot):
            placed.add(key)
            if not (old and old.text == comment.text):
                writes.append(comment._replace(id=old.id if old else None))
    for index, old in enumerate(posted):
        if old.spot.is_open and index not in pairs.values() and _was_looked_at(old.spot.path, view):
            writes.append(Comment(old.spot._replace(is_open=False), closed_text(old.text, head), old.id))

    text = summary_text(view, head, [item for item in worst_first(view) if item.id not in placed])
    earlier = conversation.summary()
    summary = Summary(text, earlier.id if earlier else None)
    return Publication(None if summary == earlier else summary, writes)


def _comments_for(items: list[Item], excerpts: Excerpts) -> Iterator[tuple[str, Comment]]:
    """The id and the comment of each item that is about a file."""
    for item in items:
        if (alert := alert_of(item)).path:
            text = finding_text(item)
            code = sha256((excerpts.anchors.get(item.id) or text).encode()).hexdigest()[:16]
            path = alert.path.decode(errors="surrogateescape")
            yield item.id, Comment(Spot(path, alert.line, code, title_in(text)), text)


def _was_looked_at(path: str, view: View) -> bool:
    """Whether the review could have found a fault in this file. If not, old comments on it stay open."""
    if not (view.coverage and view.latest_review) or (view.report_only and view.latest_review.by == "code"):
        return False
    return name_of(path) not in (omission.path for omission in view.coverage.omitted)


def name_of(path: str) -> str:
    """A view's name for a path that GitHub gave."""
    return path_name(path.encode(errors="surrogateescape"))


def publication_page(publication: Publication, conversation: Conversation) -> list[Line]:
    summary, comments = publication
    blocks = [_shown("Update" if summary.id else "New", "the summary", summary.text)] if summary else []
    for each in comments:
        place = one_line(each.spot.path) + (f":{each.spot.line}" if each.spot.line else "")
        if each.spot.is_open:
            blocks.append(_shown("Update" if each.id else "New", place, each.text))
        else:
            blocks.append(_shown("Close", place, f"No longer open: {each.spot.title}"))
    state = "" if conversation.state == "open" else f", which is {conversation.state}"
    ending = [
        labelled("To", conversation.url + state),
        labelled("As", conversation.login),
        labelled("Writes", _tally(publication)),
    ]
    return paragraphs(*blocks, ending)


def _shown(action: str, what: str, text: str) -> list[Line]:
    return [labelled(action, (what, "cyan")), line(text, indent=4)]


def _tally(publication: Publication) -> str:
    summary, comments = publication
    new = sum(not each.id for each in comments)
    closed = sum(not each.spot.is_open for each in comments)
    counts = {"new comment": new, "updated comment": len(comments) - new - closed, "closed comment": closed}
    parts = [counted(number, noun) for noun, number in counts.items() if number]
    return ", ".join(["the summary", *parts] if summary else parts)
