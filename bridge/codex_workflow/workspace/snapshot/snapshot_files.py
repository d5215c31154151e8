"""Finds and opens a workspace's snapshot file in the state folder. This does blocking I/O.

A hook often needs no snapshot file, so `snapshot_file` and `archive` are imported late.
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
    from codex_workflow.workspace.masking.masker import Masker
    from codex_workflow.workspace.snapshot.archive import Archive
    from codex_workflow.workspace.snapshot.merging import Files, Merger
    from codex_workflow.workspace.snapshot.snapshot_file import SnapshotFile

T = TypeVar("T")


class SnapshotFiles:
    def __init__(self, repos: Repositories, read_only: bool) -> None:
        self._repos, self._read_only = repos, read_only
        self._transaction = threading.local()  # the snapshot file of this thread's `atomically`
        self._unsaved: dict[bytes, bytes] = {}  # the trees that could not be stored, when read-only
        self._unsaved_dirs: set[str] = set()
        self._unsaved_blobs: dict[bytes, bytes] = {}

    def file_of(self, root: str) -> Path:
        """The path of the snapshot file. All worktrees of a repository share one."""
        from codex_workflow.workspace.snapshot.snapshot_file import snapshot_path

        return snapshot_path(self._repos.home, self._repos.repository_of(root))

    @contextmanager
    def open(self, root: str) -> Iterator["SnapshotFile"]:
        from codex_workflow.workspace.snapshot.snapshot_file import open_snapshot_file, read_snapshot_file

        if already_open := getattr(self._transaction, "store", None):
            yield already_open
        elif self._read_only:
            with read_snapshot_file(self.file_of(root)) as store:
                yield store
        else:
            with open_snapshot_file(self.file_of(root), self._repos.checkpoint) as store:
                yield store

    @contextmanager
    def archive(
        self, root: str, algorithm: str, masker: Callable[["Archive"], "Masker"]
    ) -> Iterator["Archive"]:
        from codex_workflow.workspace.snapshot.archive import Archive

        with self.open(root) as store:
            archive = Archive(store, self._repos, algorithm, masker)
            archive.trees.objects |= self._unsaved
            archive.unsaved, archive.unsaved_dirs = self._unsaved_blobs, self._unsaved_dirs
            yield archive

    def remember(self, trees: Trees) -> None:
        """Lets read-only archives read `trees`."""
        if self._read_only:
            self._unsaved |= trees.objects

    def save(self, root: str, recorded: RecordedTrees, tree: bytes) -> None:
        """Stores the listings of a commit or the index, and no content."""
        self.remember(recorded.trees)
        if self._read_only:
            self._unsaved_dirs |= recorded.object_dirs
        else:
            with self.open(root) as store, store.writing():
                store.save(recorded.trees, tree, recorded.object_dirs)

    def keep(self, merger: "Merger", files: "Files") -> str:
        from codex_workflow.workspace.snapshot.versions import entry_of

        if not self._read_only:
            return merger.store(files)
        tree = merger.tree(files)
        self.remember(merger.versions.archive.trees)
        self._unsaved_blobs |= {entry_of(version)[1]: data for version, data in merger.made.items()}
        return tree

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
        from codex_workflow.workspace.snapshot.snapshot_file import clean_texts_path, open_snapshot_file

        home = self._repos.home
        for file in {*home.glob("*.db")}.difference(map(self.file_of, roots)):
            with open_snapshot_file(file, self._repos.checkpoint) as store:
                store.retain([], {})
            clean_texts_path(file).unlink(missing_ok=True)
        for file in home.glob("*.damaged"):
            file.unlink()

    def _in_transaction(self, root: str, work: Callable[[], T]) -> T:
        with self.open(root) as store, store.writing():
            self._transaction.store = store
            try:
                return work()
            finally:
                self._transaction.store = None
