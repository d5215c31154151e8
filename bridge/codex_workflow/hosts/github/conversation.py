"""A pull request's diff and our comments on it: reading them, and writing them.

GitHub is the only record of what was posted. A comment is ours if the account that `gh` acts as wrote it, and
its first line is our marker.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from codex_workflow.hosts.github.api import Api
from codex_workflow.hosts.github.matching import Spot
from codex_workflow.hosts.github.pulls import state_of
from codex_workflow_protocol.errors import WorkflowError

MAX_BODY = 60_000  # bytes. GitHub takes 65,536 characters, which leaves room for a marker and a closing note
_PER_REVIEW = 30  # comments in one request, so that it ends well within GitHub's time limit
_SUMMARY = "<!-- codex-workflow summary -->"
_FINDING = re.compile(r"<!-- codex-workflow (open|closed) (\w+) -->")
_HUNK = re.compile(r"(?m)^@@ -[\d,]+ \+(\d+)(?:,(\d+))? @@")
_TITLE = re.compile(r"(?m)^\*\*[^*]+:\*\* (.*)")  # as `cli/render/comments.py` writes it


class Comment(NamedTuple):
    """On a line of the diff. Its text is without the marker."""

    spot: Spot
    text: str
    id: int | None = None  # None until it is posted


class Summary(NamedTuple):
    text: str
    id: int | None = None


class Conversation:
    def __init__(self, api: Api) -> None:
        self._api, self._number = api, api.address.number
        pull = api.pull()
        self.url, self.state = api.address.url, state_of(pull)
        self.head: str = pull["head"]["sha"]
        self._base: str = pull["base"]["sha"]
        self.login = api.login()
        files = [file for file in api.each(f"pulls/{self._number}/files") if file["status"] != "removed"]
        # GitHub lists at most 3,000 files, and gives no patch for a binary or a very large one.
        self._hunks = {file["filename"]: _hunks(file.get("patch") or "") for file in files}

    @property
    def paths(self) -> Iterable[str]:
        """The files that the pull request adds or changes."""
        return self._hunks.keys()

    def tree(self) -> str:
        return str(self._api.get(f"git/commits/{self.head}")["tree"]["sha"])

    def baseline(self) -> str:
        """The tree that its diff starts from."""
        compared = self._api.get(f"compare/{self._base}...{self.head}?per_page=1")
        return str(compared["merge_base_commit"]["commit"]["tree"]["sha"])

    def shows(self, spot: Spot) -> bool:
        """GitHub takes a comment only on a line that its diff shows."""
        return any(spot.line in hunk for hunk in self._hunks.get(spot.path, ()))

    def summary(self) -> Summary | None:
        ours = self._ours(f"issues/{self._number}/comments")
        return next((Summary(text, each["id"]) for each, marker, text in ours if marker == _SUMMARY), None)

    def comments(self) -> list[Comment]:
        found = []
        for each, marker, text in self._ours(f"pulls/{self._number}/comments"):
            if (mark := _FINDING.fullmatch(marker)) and not each.get("in_reply_to_id"):
                line = each.get("line") if each["commit_id"] == self.head else None
                spot = Spot(each["path"], line, mark[2], title_in(text), mark[1] == "open")
                found.append(Comment(spot, text, each["id"]))
        return found

    def write(self, summary: Summary | None, comments: Sequence[Comment], lead: str) -> None:
        """Posts what has no id, and replaces the text of the rest. `lead` goes above new comments."""
        if (head := self._api.pull()["head"]["sha"]) != self.head:
            message = f"The pull request has just moved to {head[:8]}, so nothing was posted."
            raise WorkflowError(
                "stale", f"{message} Review it again: codex-workflow review --pr {self._number}"
            )
        try:
            if summary:
                self._write_summary(summary)
            self._write_comments(comments, lead)
        except WorkflowError as error:
            message = f"{error.message} Run `publish` again: it posts only what is still missing."
            raise WorkflowError(error.kind, message) from None

    def _write_summary(self, summary: Summary) -> None:
        fields = {"body": f"{_SUMMARY}\n{summary.text}"}
        if summary.id:
            self._api.write("PATCH", f"issues/comments/{summary.id}", fields)
        else:
            self._api.write("POST", f"issues/{self._number}/comments", fields)

    def _write_comments(self, comments: Sequence[Comment], lead: str) -> None:
        """New comments go together as a review, which is one request and one notification."""
        new = [
            {"path": each.spot.path, "line": each.spot.line, "side": "RIGHT", "body": _body(each)}
            for each in comments
            if not each.id
        ]
        review = {"commit_id": self.head, "event": "COMMENT", "body": lead}
        for start in range(0, len(new), _PER_REVIEW):
            batch = new[start : start + _PER_REVIEW]
            self._api.write("POST", f"pulls/{self._number}/reviews", {**review, "comments": batch})
        for each in comments:
            if each.id:
                self._api.write("PATCH", f"pulls/comments/{each.id}", {"body": _body(each)})

    def _ours(self, path: str) -> Iterator[tuple[Any, str, str]]:
        """Each comment by our account, with its first line and the rest."""
        for each in self._api.each(path):
            if (each["user"] or {}).get("login") == self.login:
                first, _, rest = (each["body"] or "").replace("\r\n", "\n").partition("\n")
                yield each, first, rest.strip()


def title_in(text: str) -> str:
    found = _TITLE.search(text)
    return found[1] if found else ""


def _body(comment: Comment) -> str:
    state = "open" if comment.spot.is_open else "closed"
    return f"<!-- codex-workflow {state} {comment.spot.code} -->\n{comment.text}"


def _hunks(patch: str) -> list[range]:
    return [range(int(start), int(start) + int(length or 1)) for start, length in _HUNK.findall(patch)]
