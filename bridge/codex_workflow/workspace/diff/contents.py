"""Loads both versions of the changed files, and turns each into the text that a model is to compare."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

from codex_workflow.system.disk import MAX_FILE_BYTES
from codex_workflow.workflow.spelling import path_name
from codex_workflow.workspace.diff.compare import Comparison
from codex_workflow.workspace.forms.encodings import decoded
from codex_workflow.workspace.forms.notebooks import cells_of
from codex_workflow.workspace.git.blobs import Blob
from codex_workflow.workspace.git.trees import SUBMODULE, Difference, TreeEntry
from codex_workflow.workspace.kinds import DATA, SMALL_BYTES, Kind, is_minified, kind_of
from codex_workflow.workspace.masking.marks import marks_in
from codex_workflow.workspace.masking.masker import Masker
from codex_workflow.workspace.snapshot.archive import Archive
from codex_workflow.workspace.snapshot.hashing import TOO_LARGE
from codex_workflow.workspace.snapshot.snapshot_file import snapshot_lost

_MAX_COMPARED_BYTES = 512 << 20  # both versions of all changed text files


class Content(NamedTuple):
    """One version of a file."""

    path: bytes
    entry: TreeEntry
    size: int
    kind: Kind
    text: bytes | None = None  # its id in the comparison
    marks: Mapping[str, int] = {}  # the mark of each masked credential, with its line
    encoding: str | None = None  # the encoding that the text was decoded from, if not UTF-8
    is_listing: bool = False  # the text is a notebook's cells
    minified: bool = False


Contents = Mapping[tuple[bytes, TreeEntry], Content]


def load(
    archive: Archive,
    comparison: Comparison,
    differences: Sequence[Difference],
    encodings: Mapping[bytes, str],
) -> Contents:
    """Only one blob is in memory at a time. `encodings` has, by path, what .gitattributes declares."""
    found, uses = list[Content](), defaultdict(list)
    for path, *sides in differences:
        for entry in filter(None, sides):
            if entry[0] == SUBMODULE:
                reason = f"submodule: the files of commit {entry[1].hex()[:12]} are not checked out"
                found.append(Content(path, entry, 0, Kind("unreadable", reason)))
            elif kind := archive.withheld_kind(path, entry):
                sample = archive.masker().file(kind.sample, path)  # it may be stored under other rules
                found.append(Content(path, entry, 0, kind._replace(sample=sample), marks=marks_in(sample)))
            else:
                uses[entry[1]].append((path, entry))
    room = _MAX_COMPARED_BYTES
    with closing(archive.shown({oid: places[0][0] for oid, places in uses.items()})) as blobs:
        for blob in blobs:
            for path, entry in uses.pop(blob.oid):
                kind = kind_of(path, entry[0], blob.size, blob.data)
                content = Content(path, entry, blob.size, kind, marks=marks_in(blob.data))
                # A small edit to a table is cheap to show, so it is compared if the table is not huge.
                is_small_table = kind.reason == DATA and blob.size <= SMALL_BYTES
                if kind.treatment == "read" or is_small_table:
                    room -= blob.size
                    if blob.size > MAX_FILE_BYTES or room < 0:
                        content = content._replace(kind=Kind("unreadable", TOO_LARGE))
                    else:
                        content = _with_text(content, blob, comparison, encodings.get(path), archive.masker())
                found.append(content)
    for oid, unfound in uses.items():
        if oid not in archive.withheld:
            raise snapshot_lost(f"An earlier version of {path_name(unfound[0][0])}")
        reason, size = archive.withheld[oid]
        found += [Content(path, entry, size, Kind("unreadable", reason)) for path, entry in unfound]
    return {(content.path, content.entry): content for content in found}


def _with_text(
    content: Content, blob: Blob, comparison: Comparison, declared: str | None, masker: Masker
) -> Content:
    text, encoding = decoded(blob.data, declared) or (blob.data, None)
    if declared and encoding:  # the blob was masked without knowing what .gitattributes declares
        text = masker.file(text, content.path)
        content = content._replace(marks=marks_in(text))
    cells = cells_of(content.path, text)
    return content._replace(
        text=comparison.add(text if cells is None else cells),
        encoding=encoding,
        is_listing=cells is not None,
        minified=is_minified(content.path, text),
    )
