"""Where a finding is: whether its place exists and was changed, and where its code has moved to."""

import posixpath
from collections.abc import Mapping, Sequence
from hashlib import blake2b

from codex_workflow.workflow.changes import FileChange
from codex_workflow.workflow.record import Entry
from codex_workflow_protocol.views import Place


def relative_path(file: str | None, root: str) -> str | None:
    """A model's spelling of a path, as git would give it."""
    if not file or not file.strip():
        return None
    if "\\" in root:
        file, root = file.replace("\\", "/"), root.replace("\\", "/")
    return posixpath.normpath(file.strip().removeprefix(root.rstrip("/") + "/"))


class Places:
    def __init__(self, changes: Sequence[FileChange], sources: Mapping[str, bytes]) -> None:
        """`sources` holds those of the findings' files that exist in the content under review."""
        self._changes = {change.path: change for change in changes}
        self._sources = sources
        self._anchors: dict[str, list[str]] = {}

    def locate(self, entry: Entry) -> Entry:
        """Mark a finding that was just reported."""
        anchors = self._anchors_of(entry.file)
        anchor = anchors[entry.line - 1] if entry.line and 0 < entry.line <= len(anchors) else None
        return entry.but(anchor=anchor, place=self._place(entry.file, entry.line))

    def follow(self, entry: Entry) -> Entry:
        """Move an earlier finding to the nearest line that still reads the same."""
        anchors = self._anchors_of(entry.file)
        if (old := entry.line) and entry.anchor and anchors[old - 1 : old] != [entry.anchor]:
            same = [number for number, anchor in enumerate(anchors, 1) if anchor == entry.anchor]
            entry = entry.but(line=min(same, key=lambda number: abs(number - old), default=old))
        return entry.but(place=self._place(entry.file, entry.line)) if entry.status == "open" else entry

    def has(self, file: str | None, anchor: str | None) -> bool:
        return anchor in self._anchors_of(file)

    def _place(self, file: str | None, line: int | None) -> Place | None:
        if file is None:
            return None
        change = self._changes.get(file)
        if file not in self._sources:  # it may be deleted, or a secret that we do not read
            return "in_change" if change else "not_found"
        if line is not None and not 0 < line <= len(self._anchors_of(file)):
            return "not_found"
        if change and (line is None or not change.hunks or any(a <= line <= b for a, b in change.hunks)):
            return "in_change"
        return "outside_change"

    def _anchors_of(self, file: str | None) -> list[str]:
        if file is None or file not in self._sources:
            return []
        if file not in self._anchors:
            lines = self._sources[file].removesuffix(b"\n").split(b"\n")
            self._anchors[file] = [blake2b(line.strip(), digest_size=6).hexdigest() for line in lines]
        return self._anchors[file]
