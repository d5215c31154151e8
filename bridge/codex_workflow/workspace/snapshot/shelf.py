"""Finds and opens a workspace's snapshot file in the state folder. This does blocking I/O.

A hook often needs none of them, so `snapshot_file` and `archive` are imported late.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from codex_workflow.workspace.git.repository import Repositories
from codex_workflow.workspace.git.trees import Trees
from codex_workflow.workspace.snapshot.recorded import RecordedTrees
from codex_workflow_protocol.errors import WorkflowError

if TYPE_CHECKING:
    from codex_workflow.workspace.snapshot.archive import Archive
    from codex_workflow.workspace.snapshot.snapshot_file import SnapshotFile

T = TypeVar("T")


class Shelf:
    def __init__(self, repos: Repositories, read_only: bool) -> None:
        self._repos, self._read_only = repos, read_only
        self._held = threading.local()  # the snapshot file of this thread's `atomically`
        self._unsaved: dict[bytes, bytes] = {}  # the trees that a read-only shelf cannot store

    def file_of(self, root: str) -> Path:
        """All worktrees of a repository share one. In format 1 each had its own, which is merged in."""
        from codex_workflow.workspace.snapshot.snapshot_file import absorb

        own, shared = self._paths(root)
        if own == shared or not own.exists():
            return shared
        if self._read_only:
            return own
        absorb(shared, own, self._repos.checkpoint)
        own.unlink(missing_ok=True)
        return shared

    @contextmanager
    def open(self, root: str) -> Iterator["SnapshotFile"]:
        from codex_workflow.workspace.snapshot.snapshot_file import open_snapshot_file, read_snapshot_file

        if held := getattr(self._held, "store", None):
            yield held
        elif self._read_only:
            with read_snapshot_file(self.file_of(root)) as store:
                yield store
        else:
            with open_snapshot_file(self.file_of(root), self._repos.checkpoint) as store:
                yield store

    @contextmanager
    def archive(self, root: str, algorithm: str) -> Iterator["Archive"]:
        from codex_workflow.workspace.snapshot.archive import Archive

        with self.open(root) as store:
            archive = Archive(store, self._repos, algorithm)
            archive.trees.objects |= self._unsaved
            yield archive

    def remember(self, trees: Trees) -> None:
        """Lets a read-only shelf's archives read `trees`."""
        if self._read_only:
            self._unsaved |= trees.objects

    def save(self, root: str, recorded: RecordedTrees, tree: bytes) -> None:
        """Stores the listings of a commit or the index, and no content."""
        self.remember(recorded.trees)
        if not self._read_only:
            with self.open(root) as store, store.writing():
                store.save(recorded.trees, tree, recorded.object_dirs)

    def atomically(self, root: str, work: Callable[[], T]) -> T:
        from codex_workflow.workspace.snapshot.snapshot_file import damage_note

        note = damage_note(self.file_of(root))
        try:
            result = self._in_transaction(root, work)
        except WorkflowError as error:
            if error.kind != "snapshot_lost" or not note.exists():
                raise
            result = self._in_transaction(root, work)
        note.unlink(missing_ok=True)
        return result

    def drop_others(self, roots: Iterable[str]) -> None:
        from codex_workflow.workspace.snapshot.snapshot_file import open_snapshot_file

        home = self._repos.home
        for file in {*home.glob("*.db")}.difference(*map(self._paths, roots)):
            with open_snapshot_file(file, self._repos.checkpoint) as store:
                store.retain([], {})
        for file in home.glob("*.damaged"):
            file.unlink()

    def _paths(self, root: str) -> list[Path]:
        from codex_workflow.workspace.snapshot.snapshot_file import snapshot_path

        return [snapshot_path(self._repos.home, key) for key in (root, self._repos.repository_of(root))]

    def _in_transaction(self, root: str, work: Callable[[], T]) -> T:
        with self.open(root) as store, store.writing():
            self._held.store = store
            try:
                return work()
            finally:
                self._held.store = None
