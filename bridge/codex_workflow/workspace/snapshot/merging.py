"""Applies the difference between two stored trees to a third, line by line where both changed a file."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from codex_workflow.workspace.git.patterns import Ignored
from codex_workflow.workspace.git.process import GitRefused
from codex_workflow.workspace.git.trees import EXECUTABLE, FILE, FOLDER, TreeEntry, object_id
from codex_workflow.workspace.snapshot.archive import Archive

Favour = Literal["ours", "theirs"]  # whose lines are taken where the two conflict
Version = TreeEntry | None


class Merger:
    def __init__(self, archive: Archive, is_secret: Ignored, favour: Favour) -> None:
        self._archive, self._is_secret, self._favour = archive, is_secret, favour

    def merge(self, ours: bytes, edits: Iterable[tuple[bytes, Version, Version]]) -> bytes:
        """`ours` after each path's edit from one version to another, in order. The result is stored."""
        store, trees, merged = self._archive.store, self._archive.trees, dict[bytes, Version]()
        with store.writing():
            for path, old, new in edits:
                found = merged[path] if path in merged else trees.find(ours, path)
                merged[path] = self._file(path, old, None if found and found[0] == FOLDER else found, new)
            tree = trees.edit(ours, merged.items())
            store.save(trees, tree, ())
        return tree

    def _file(self, path: bytes, base: Version, ours: Version, theirs: Version) -> Version:
        if ours in (base, theirs):
            return theirs
        favoured = ours if self._favour == "ours" else theirs
        if not (base and ours and theirs):
            return favoured
        archive, oids = self._archive, (ours[1], base[1], theirs[1])
        plain = all(mode in (FILE, EXECUTABLE) for mode, _ in (base, ours, theirs))
        if not plain or any(archive.hides(path, oid, self._is_secret) for oid in oids):
            return favoured
        texts = {
            blob.oid: blob.data
            for blob in archive.shown(dict.fromkeys(oids, path))
            if blob.size == len(blob.data)
        }
        if texts.keys() != {*oids} or (text := self._text(*(texts[oid] for oid in oids))) is None:
            return favoured
        oid = object_id(archive.trees.algorithm, b"blob", text)
        archive.store.put([(oid, text)])
        return theirs[0] if ours[0] == base[0] else ours[0], oid

    def _text(self, *versions: bytes) -> bytes | None:
        """The three-way merge of the versions, or None for a binary file."""
        with tempfile.TemporaryDirectory(prefix="codex-workflow-", ignore_cleanup_errors=True) as folder:
            files = [Path(folder, str(number)) for number in range(len(versions))]
            for file, data in zip(files, versions, strict=True):
                file.write_bytes(data)
            git = self._archive.repos.private("sha1")
            try:
                return git.run("merge-file", "-p", f"--{self._favour}", *map(str, files))
            except GitRefused:
                return None
