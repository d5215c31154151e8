"""Finds strays: untracked inert files, such as a screenshot. A change to one makes no verdict stale."""

from codex_workflow.workspace.forms.notebooks import cells_of
from codex_workflow.workspace.git.blobs import Blob
from codex_workflow.workspace.git.trees import FOLDER, TreeEntry
from codex_workflow.workspace.kinds import is_tool_leftover
from codex_workflow.workspace.snapshot.archive import Archive
from codex_workflow.workspace.snapshot.scan import Scan


class Strays:
    def __init__(self, archive: Archive, scan: Scan) -> None:
        self._archive, self._scan = archive, scan
        self.is_tracked = scan.is_tracked

    def is_stray(self, path: bytes, before: TreeEntry | None) -> bool:
        """Whether only something inert and untracked differs between `before` and the working file."""
        archive, scan = self._archive, self._scan
        if scan.is_tracked(path):
            return False
        now = scan.files.get(path)
        if now and before and path.endswith(b".ipynb"):
            return any(self._has_same_cells(path, blob) for blob in archive.blobs([before[1]]))
        if now and scan.kind_of(path).treatment != "inert":
            return False
        if before is None or before[0] == FOLDER or is_tool_leftover(path, before[0]):
            return True
        return archive.kind_of(path, before).treatment == "inert"

    def _has_same_cells(self, path: bytes, stored: Blob) -> bool:
        """Whether a notebook's cells are as they were stored, whatever has happened to its outputs.

        The masker is slow to start, so it is used only if the cells differ and the stored version is masked.
        """
        versions = [stored.data, self._scan.head_of(path)]
        then, now = (cells_of(path, data) for data in versions)
        if then != now and stored.oid in self._archive.stand_ins:
            then, now = (cells_of(path, self._archive.masker().file(data, path)) for data in versions)
        return now is not None and then == now
