"""The commits before a change, as a model may see them. This does blocking I/O.

Invariants:
- Only a commit's id, date and message are given: no file's content, no name of a file and no author.
- A message is masked with the values of every secret file in the history too, since a password that was
  removed long ago may still work. Only the commits that were searched for such files are given.
- Git runs in a repository of ours that borrows the user's objects, so none of their settings applies.
"""

import os
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from codex_workflow.workflow.spelling import visible
from codex_workflow.workspace.git.blobs import borrowing
from codex_workflow.workspace.git.patterns import secret_paths
from codex_workflow.workspace.git.repository import Repository
from codex_workflow.workspace.masking.masker import Masker
from codex_workflow.workspace.past_secrets import past_secrets
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError

# How many of the latest commits are searched for secret files. That takes some seconds, once in each run that
# asks about the history.
_SEARCHED = 20_000


class Commit(NamedTuple):
    id: str
    date: str
    message: str


class Past:
    """The history that leads to `commit`. Nothing is read until it is asked for."""

    def __init__(self, workspaces: Workspaces, root: str, commit: str, secrets: Sequence[str]) -> None:
        self._workspaces, self._root, self._commit, self._secrets = workspaces, root, commit, secrets
        self._repository, self._search = cache(self._borrowed), cache(self._search_for_secrets)

    def log(self, path: str, count: int) -> list[Commit]:
        """The latest commits that changed the file or folder `path`. An empty path means any file."""
        options = (f"--max-count={count}", "--no-merges", self._commit, "--", *filter(None, [path]))
        return self._described(self._repository().git.run("rev-list", *options).decode().split())

    def blame(self, path: str, first: int, last: int) -> list[Commit]:
        """The commits that last changed these lines of the file."""
        options = ("--incremental", "-w", f"-L{first},{last}", self._commit, "--", path)
        rows = self._repository().git.run("blame", *options).split(b"\n")
        return self._described(row.partition(b" ")[0].decode(errors="replace") for row in rows)

    def _described(self, words: Iterable[str]) -> list[Commit]:
        """Describes each of `words` that is the id of a searched commit, latest first.

        Other words are skipped.
        """
        searched, masker = self._search()
        if not (ids := sorted(searched.keys() & words, key=searched.__getitem__, reverse=True)):
            return []
        options = ("--no-walk=unsorted", "--encoding=UTF-8", "--format=%as%n%B%x00", "--stdin")
        listing = self._repository().git.run("rev-list", *options, stdin="\n".join(ids).encode())
        records = ((record.strip() + b"\n").split(b"\n", 2) for record in listing.split(b"\0")[:-1])
        return [
            Commit(head.removeprefix(b"commit ").decode(), date.decode(), masker.text(visible(text.strip())))
            for head, date, text in records
        ]

    def _search_for_secrets(self) -> tuple[dict[str, int], Masker]:
        """The commits that were searched, numbered from the oldest, and a masker for their messages."""
        past = past_secrets(self._repository(), self._commit, _SEARCHED, secret_paths(self._secrets))
        if not past.is_whole:
            raise WorkflowError(
                "snapshot_lost",
                "The history cannot be shown: this clone lacks an earlier version of a secret file, "
                "so its values could not be masked in the commit messages.",
            )
        now = self._workspaces.masker(self._root, self._secrets).known
        return {commit: number for number, commit in enumerate(past.commits)}, Masker({**past.known, **now})

    def _borrowed(self) -> Repository:
        theirs = self._workspaces.repository(self._root)
        shallow = os.path.join(theirs.layout.common_dir, "shallow")
        git = borrowing(theirs.owner.private(theirs.algorithm), [theirs.objects_dir])
        git = git.using({"GIT_SHALLOW_FILE": shallow, "GIT_LITERAL_PATHSPECS": "1"})
        return Repository(theirs.owner, git, theirs.layout, versioned=True)
