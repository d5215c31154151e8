"""The versions of files in stored trees, and their lines. Blobs are read in batches, and kept."""

from collections import Counter
from collections.abc import Iterable, Mapping

from codex_workflow.workflow.changes import Edit, Version
from codex_workflow.workflow.spelling import named_path, path_name
from codex_workflow.workspace.git.blobs import Blob, read_blobs
from codex_workflow.workspace.git.trees import EXECUTABLE, FILE, FOLDER, TreeEntry, object_id
from codex_workflow.workspace.kinds import HEAD_BYTES, READ, Kind, kind_of
from codex_workflow.workspace.snapshot.archive import Archive
from codex_workflow.workspace.snapshot.scan import Scan

_MAX_TEXT_BYTES = 8 << 20  # a larger file is neither merged nor compared by its lines
_MAX_RENAMED = 200  # files among which a renamed one is looked for


def version_of(entry: TreeEntry | None) -> Version:
    return f"{entry[0].decode()} {entry[1].hex()}" if entry and entry[0] != FOLDER else None


def entry_of(version: str) -> TreeEntry:
    mode, oid = version.split()
    return mode.encode(), bytes.fromhex(oid)


class Versions:
    """With a `scan`, it also knows the working files, which may not be stored."""

    def __init__(self, archive: Archive, scan: Scan | None = None) -> None:
        self.archive, self._scan = archive, scan
        self._working = {file.oid: path for path, file in scan.files.items()} if scan else {}
        self._blobs: dict[bytes, Blob | None] = {}
        self._expected: set[bytes] = set()
        self._counts: dict[Version, Counter[bytes]] = {}

    def at(self, tree: str, name: str) -> Version:
        path = named_path(name)
        return version_of(self.archive.trees.find(bytes.fromhex(tree), path)) if path else None

    def within(self, tree: str, name: str) -> list[str]:
        """The files in the folder `name`, if there is one."""
        trees = self.archive.trees
        mode, oid = trees.find(bytes.fromhex(tree), named_path(name) or b"") or (b"", b"")
        inner = trees.compare(trees.empty, oid) if mode == FOLDER else ()
        return [f"{name}/{path_name(path)}" for path, _, _ in inner]

    def edits(self, old: str, new: str) -> list[Edit]:
        """A renamed file is two edits here; see `with_renames`."""
        differences = self.archive.trees.compare(bytes.fromhex(old), bytes.fromhex(new))
        return sorted(Edit(path_name(path), version_of(a), version_of(b)) for path, a, b in differences)

    def with_renames(self, edits: Iterable[Edit], sources: Iterable[str]) -> list[Edit]:
        """Joins each deletion of one of `sources` with the addition of a file that is much like it."""
        by_path = {edit.path: edit for edit in edits}
        added = {edit.path: edit.after for edit in by_path.values() if not edit.before}
        for gone in [by_path[source] for source in sources if not by_path[source].after]:
            if path := self.most_like(gone.before, added):
                by_path[path] = Edit(path, by_path.pop(gone.path).before, added.pop(path), gone.path)
        return list(by_path.values())

    def most_like(self, version: Version, files: Mapping[str, Version]) -> str | None:
        """The one of `files` that `version` was renamed to. As for git, half of the lines must match."""
        if same := next((name for name, other in files.items() if other == version), None):
            return same
        names = list(files)[:_MAX_RENAMED]
        self.expect([version, *(files[name] for name in names)])
        lines = self.counts(version)

        def likeness(name: str) -> float:
            other = self.counts(files[name])
            return (lines & other).total() / max(lines.total(), other.total(), 1)

        best = max(names, key=likeness, default=None)
        return best if best and likeness(best) >= 0.5 else None

    def expect(self, versions: Iterable[Version]) -> None:
        """Notes versions that will be needed soon.

        They join the next read, which saves a git process for each.
        """
        self._expected.update(entry_of(version)[1] for version in versions if version)

    def lines(self, version: Version) -> list[bytes] | None:
        """The lines of a version.

        A missing file has none. Returns None if it is not text, or cannot be found.
        """
        if version is None:
            return []
        mode, oid = entry_of(version)
        blob = self._blob(oid) if mode in (FILE, EXECUTABLE) else None
        is_text = blob and blob.size == len(blob.data) and b"\0" not in blob.data[:HEAD_BYTES]
        return blob.data.split(b"\n") if blob and is_text else None

    def counts(self, version: Version) -> Counter[bytes]:
        """How often each line that is not empty occurs."""
        if version not in self._counts:
            self._counts[version] = Counter(filter(None, self.lines(version) or ()))
        return self._counts[version]

    def kind(self, name: str, version: str) -> Kind:
        path, entry = named_path(name) or b"", entry_of(version)
        if kind := self.archive.withheld_kind(path, entry):
            return kind
        blob = self._blob(entry[1])
        return kind_of(path, entry[0], blob.size, blob.data) if blob else READ

    def made_of(self, mode: str, data: bytes) -> str:
        """The version of a text that was made here."""
        oid = object_id(self.archive.trees.algorithm, b"blob", data)
        self._blobs[oid] = Blob(oid, len(data), data)
        return f"{mode} {oid.hex()}"

    def _blob(self, oid: bytes) -> Blob | None:
        if oid not in self._blobs:
            wanted, self._expected = {oid, *self._expected} - self._blobs.keys(), set()
            self._blobs |= dict.fromkeys(wanted)
            for blob in self._read(wanted):
                kept = blob.data if blob.size <= _MAX_TEXT_BYTES else blob.data[:HEAD_BYTES]
                self._blobs[blob.oid] = blob._replace(data=kept)
        return self._blobs[oid]

    def _read(self, oids: set[bytes]) -> Iterable[Blob]:
        """Yields the blobs. One may come twice, and then the later one is to be used.

        Our store has a file with a credential only in masked form, so git's real content is yielded after it.
        """
        archive, working = self.archive, oids & self._working.keys()
        yield from archive.blobs(oids - working)
        yield from read_blobs(archive.repos, archive.object_dirs(), oids & archive.stand_ins.keys())
        for oid in working:
            assert self._scan
            path = self._working[oid]
            yield Blob(oid, self._scan.files[path].size, self._scan.head_of(path))
