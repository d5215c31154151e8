"""Works out whether the stored passes cover a change.

It runs in git hooks, so it writes nothing and imports no trio. It does blocking I/O.

Two things must hold. Some pass is about the very content, since a part of a passed change may lack the fix.
And each changed file can be traced, through versions that passing reviews read, back to one from
before the change.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple, Protocol

from codex_workflow.workflow.changes import SECRET
from codex_workflow.workflow.record import Pass
from codex_workflow.workflow.spelling import named_path, path_name
from codex_workflow.workspace.diff.scope import Scope
from codex_workflow.workspace.git import ancestry
from codex_workflow.workspace.git.repository import Repository
from codex_workflow.workspace.git.trees import FOLDER, TreeEntry, Trees
from codex_workflow_protocol.errors import WorkflowError

Version = TreeEntry | None


class Change(NamedTuple):
    """The change from `commits` to `content`. There are several commits if the change is a merge."""

    commits: Sequence[str]
    starts: Sequence[str]  # their trees; the empty tree if there is no commit
    content: str


class Loose(Protocol):
    """Answers about untracked files. There is one only when the content is the working files."""

    def is_tracked(self, path: bytes) -> bool: ...

    def is_stray(self, path: bytes, before: Version) -> bool:
        """Whether the file is untracked, and only something inert in it differs from `before`."""


class Verifier:
    def __init__(self, trees: Trees, repo: Repository, change: Change, loose: Loose | None) -> None:
        self._loose = loose
        self._trees, self._repo, self._change = trees, repo, change
        self._content = bytes.fromhex(change.content)
        self._starts = [bytes.fromhex(tree) for tree in change.starts]
        self._history = cache(self._read_history)

    def changed(self, exclude: Sequence[str]) -> list[bytes]:
        first, *others = self._starts
        scope = Scope((), exclude)
        return sorted(
            path
            for path, old, new in self._trees.compare(first, self._content)
            if path in scope and all(self._version(start, path) != new for start in others)
            if not self._is_stray(path, old)
        )

    def differing(self, passed: Pass) -> Iterator[str]:
        """The paths at which the content is not what passed.

        The content may leave out an edit that the Reviewer did not read, by keeping that file as it was
        committed.
        """
        scope, basis = Scope(passed.selection.paths, passed.selection.exclude), passed.basis
        baseline, committed = bytes.fromhex(basis.baseline), bytes.fromhex(basis.head or basis.baseline)
        omitted = {omission.path for omission in passed.coverage.omitted}
        included = Scope((), passed.selection.exclude)
        for path, reviewed, now in self._trees.compare(bytes.fromhex(passed.content), self._content):
            unread = reviewed == self._version(baseline, path) or (
                path_name(path) in omitted and path in scope
            )
            left_out = unread and now == self._version(committed, path)
            if path in included and not left_out and not self._is_stray(path, reviewed):
                yield path_name(path)

    def unread(self, passed: Pass, others: Iterable[Pass]) -> list[str]:
        """The changed files that neither `passed` nor a chain of other passes has read."""
        wanted = {
            path: {self._version(self._content, path)} for path in self.changed(passed.selection.exclude)
        }
        steps = self._steps(passed, wanted)
        self._trace(wanted, steps)
        for other in others if wanted else ():
            with suppress(WorkflowError):  # its snapshot is lost, so it proves nothing
                steps += (new := self._steps(other, wanted))
                self._trace(wanted, new, look_back=False)
            if not wanted:
                break
        self._trace(wanted, steps)
        return [path_name(path) for path in wanted]

    def _steps(self, passed: Pass, paths: Iterable[bytes]) -> list["_Step"]:
        basis, scope = passed.basis, Scope(passed.selection.paths, passed.selection.exclude)
        committed, wanted = bytes.fromhex(basis.head or basis.baseline), set(paths)
        # An untracked secret file passed unread as the user's own. That pass does not cover it once git
        # tracks it.
        private = {named_path(o.path) for o in passed.coverage.omitted if o.reason == SECRET and not o.held}
        wanted -= {path for path in private if path and (not self._loose or self._loose.is_tracked(path))}
        on_start = basis.commit in self._change.commits
        return [
            _Step(path, old, new, from_start=on_start and old == self._version(committed, path))
            for path, old, new in self._trees.compare(
                bytes.fromhex(basis.baseline), bytes.fromhex(passed.content)
            )
            if path in wanted and path in scope
        ]

    def _trace(
        self, wanted: dict[bytes, set[Version]], steps: Sequence["_Step"], look_back: bool = True
    ) -> None:
        """Removes from `wanted` each file that `steps` trace back to a version from before the change.

        `wanted` has, for each file, the versions from which a chain of passing reviews leads to the present
        one.
        """
        progress = True
        while progress:
            progress = False
            for path, old, new, from_start in steps:
                if new not in (versions := wanted.get(path, set())):
                    continue
                at_start = (
                    from_start or old is None or any(old == self._version(s, path) for s in self._starts)
                )
                if at_start or (look_back and (path, old) in self._history()):
                    del wanted[path]
                elif old not in versions:
                    versions.add(old)
                    progress = True

    def _read_history(self) -> set[tuple[bytes, Version]]:
        """Each version of a file in the history before the change.

        A review that started from one of those read more than the change, not less.
        """
        edits = ancestry.edits_in(self._repo, *self._change.commits) if self._change.commits else []
        return {(edit.path, version) for edit in edits for version in (edit.old, edit.new)}

    def _is_stray(self, path: bytes, before: Version) -> bool:
        return self._loose is not None and self._loose.is_stray(path, before)

    def _version(self, tree: bytes, path: bytes) -> Version:
        entry = self._trees.find(tree, path)
        return None if entry and entry[0] == FOLDER else entry


class _Step(NamedTuple):
    """A passing review read this file's change from one version to another."""

    path: bytes
    old: Version
    new: Version
    from_start: bool  # the review was made on the change's own start commit, and `old` is committed
