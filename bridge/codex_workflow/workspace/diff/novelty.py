"""Decides which masked values block a change: those that can block and are new to the repository."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace

from codex_workflow.workflow.changes import FileChange
from codex_workflow.workspace.git.trees import SUBMODULE
from codex_workflow.workspace.masking.marks import can_block, marks_in
from codex_workflow.workspace.recent import Recent
from codex_workflow.workspace.snapshot.archive import Archive

_IN_TREES = Recent[frozenset[str]](1 << 16, len)


def with_credentials(archive: Archive, changes: Sequence[FileChange], baseline: bytes) -> list[FileChange]:
    """Moves each value that blocks from a change's `masked` to its `credentials`."""
    new = new_among(archive, {each.mark for change in changes for each in change.masked}, baseline)
    return [
        replace(
            change,
            credentials=tuple(each for each in change.masked if each.mark in new),
            masked=tuple(each for each in change.masked if each.mark not in new),
        )
        if new
        else change
        for change in changes
    ]


def new_among(archive: Archive, marks: Iterable[str], baseline: bytes) -> Collection[str]:
    """The marks that can block and that no file of `baseline` has. The baseline is read only if needed."""
    if not (blocking := set(filter(can_block, marks))):
        return blocking

    def read() -> frozenset[str]:
        with archive.store.reading():
            files = archive.trees.compare(archive.trees.empty, baseline)
            paths = {entry[1]: path for path, _, entry in files if entry and entry[0] != SUBMODULE}
        return marks_of(archive, paths)

    return blocking - _IN_TREES.get((archive.store.path, baseline, archive.masker().key), read)


def marks_of(archive: Archive, paths: Mapping[bytes, bytes]) -> frozenset[str]:
    """The marks that can block in some blobs. `paths` has a path for each id."""
    with closing(archive.shown(paths)) as blobs:
        return frozenset(mark for blob in blobs for mark in marks_in(blob.data) if can_block(mark))
