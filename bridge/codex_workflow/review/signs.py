"""What git and the files show of a loop's work. `continuation.Signs` says what each sign means.

This does blocking I/O. Hooks use it and must start quickly, so it imports no pydantic.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from codex_workflow.workflow.continuation import SAMPLE, Loop, Place, is_finished, takes_along
from codex_workflow.workspace.git import ancestry
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError


def share_kept(files: Iterable[Sequence[Iterable[bytes]]]) -> float:
    """How much of a change is still there, from 0 to 1.

    That is the share of its added lines that remain. If it added none, it is the share of its removed lines
    that are still gone. Each file is given as its lines before the change, after it, and now.
    """
    added = kept = removed = gone = 0
    for versions in files:
        old, new, now = map(_distinct, versions)
        added += len(new - old)
        kept += len((new - old) & now)
        removed += len(old - new)
        gone += len(old - new - now)
    if added:
        return kept / added
    return gone / removed if removed else 0


def _distinct(lines: Iterable[bytes]) -> set[bytes]:
    return {line.strip() for line in lines} - {b""}


@contextmanager
def unless_lost() -> Iterator[None]:
    """Skip the rest of the block if a snapshot is gone. An old loop must not stop new work's review."""
    try:
        yield
    except WorkflowError as error:
        if error.kind != "snapshot_lost":
            raise


class SignsAt:
    def __init__(self, workspaces: Workspaces, place: Place, fingerprint: str | None = None) -> None:
        """`fingerprint` is that of the working files at `place`, if the caller has it."""
        self._workspaces, self._place, self._root = workspaces, place, place.root
        self._fingerprint = fingerprint

    def present(self, loop: Loop) -> bool:
        workspaces, root, start = self._workspaces, self._root, loop.before_latest_work
        with unless_lost():
            paths = workspaces.changed_paths(root, start, loop.content or start)[:SAMPLE]
            trees = [workspaces.read(root, tree, paths) for tree in (start, loop.content, None)]
            return share_kept([files.get(path, b"").splitlines() for files in trees] for path in paths) >= 0.5
        return False

    def touched(self, loop: Loop) -> bool:
        workspaces, root = self._workspaces, self._root
        if loop.content is None:
            moves = ancestry.moves_of(workspaces.repository(root), self._place.branch)
            return self._files() != workspaces.commit_tree(
                root, moves[-1].commit if moves else self._place.commit
            )
        with unless_lost():
            paths = workspaces.changed_paths(root, loop.baseline, loop.content)[:SAMPLE]
            before, now = (workspaces.read(root, tree, paths) for tree in (loop.baseline, None))
            pairs = (
                [_distinct(files.get(path, b"").splitlines()) for files in (before, now)] for path in paths
            )
            return any(old != new for old, new in pairs)
        return False

    def begun(self, loop: Loop) -> bool:
        """Whether anything was edited or committed here since a plan. A pull or a checkout does not count."""
        workspaces, place = self._workspaces, self._place
        if not (place.commit and loop.commit) or (place.commit, place.root) == (loop.commit, loop.root):
            return True
        repo = workspaces.repository(self._root)
        made = ancestry.made_on(repo, ancestry.moves_of(repo, place.branch))
        committed = made & ancestry.commits_between(repo, loop.commit, place.commit)
        return bool(committed) or self._files() != workspaces.commit_tree(self._root, place.commit)

    def put_away(self, loop: Loop) -> bool:
        if not (loop.branch and self._place.commit):
            return False
        repo = self._workspaces.repository(self._root)
        tip = loop.commit if loop.branch.startswith("@") else repo.resolve(f"refs/heads/{loop.branch}")
        has_work = tip and (loop.content or tip != loop.commit)
        left_behind = tip and has_work and ancestry.fork_point(repo, tip, self._place.commit) != tip
        return bool(left_behind) or ancestry.stashed_since(repo, loop.branch, loop.updated_at)

    def in_use(self, loop: Loop) -> bool:
        if loop.root == self._root or not os.path.isdir(loop.root):
            return False
        there = SignsAt(self._workspaces, self._workspaces.place(loop.root))
        return loop.is_at(there._place) and (
            there.present(loop) if loop.content else there._files() != loop.baseline
        )

    def committed(self, loop: Loop) -> bool:
        if not (loop.content and self._place.commit):
            return False
        workspaces, root = self._workspaces, self._root
        if loop.base and not workspaces.commit_named(root, loop.base):  # the base branch has been deleted
            return self._files() != loop.content
        base = (
            workspaces.base(root, loop.base)
            if loop.base
            else workspaces.commit_tree(root, self._place.commit)
        )
        if base == loop.baseline:
            return False
        with unless_lost():
            changed = {*workspaces.changed_paths(root, loop.baseline, loop.content)}
            unlike_base = {*workspaces.changed_paths(root, base, loop.content)}
            moved_in_base = {*workspaces.changed_paths(root, base, loop.baseline)}
            # Others commit to a base branch too, so there a file has landed only if it equals the loop's.
            landed = changed - unlike_base if loop.base else changed & moved_in_base
            if changed & unlike_base and not (landed and self._place.commit != loop.commit):
                return False
        return self._files() != loop.content

    def _files(self) -> str:
        self._fingerprint = self._fingerprint or self._workspaces.fingerprint(self._root)
        return self._fingerprint


def whereabouts(workspaces: Workspaces, root: str, loop: Loop) -> Literal["here", "committed", "elsewhere"]:
    signs = SignsAt(workspaces, place := workspaces.place(root))
    if not takes_along(loop, place, signs):
        return "elsewhere"
    return "committed" if is_finished(loop, signs) else "here"
