"""Git trees as values: built, edited and compared in memory, with the ids that git would give them."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from codex_workflow.workspace.recent import Recent

FILE, EXECUTABLE, LINK, SUBMODULE, FOLDER = b"100644", b"100755", b"120000", b"160000", b"40000"

TreeEntry = tuple[bytes, bytes]  # mode and raw object id
TreeEdit = tuple[bytes, TreeEntry | None]  # a path and what it holds now
Difference = tuple[bytes, TreeEntry | None, TreeEntry | None]  # a path, before and after

_PARSED = Recent[dict[bytes, TreeEntry]](40_000, len)  # about 10 MB, shared by all


def object_id(algorithm: str, kind: bytes, data: bytes) -> bytes:
    digest = hashlib.new(algorithm, b"%s %d\0" % (kind, len(data)))
    digest.update(data)
    return digest.digest()


def algorithm_of(oid: bytes) -> str:
    return "sha1" if len(oid) == 20 else "sha256"


def folders_above(path: bytes) -> list[bytes]:
    """Each folder that holds `path`, outermost first, as a prefix: `b""`, `b"a/"`, `b"a/b/"`."""
    folders, end = [b""], 0
    while end := path.find(b"/", end) + 1:
        folders.append(path[:end])
    return folders


class Trees:
    """Tree objects by id. `load` supplies those that were not made here."""

    def __init__(self, algorithm: str, load: Callable[[bytes], bytes] | None = None) -> None:
        self.algorithm = algorithm
        self.empty = object_id(algorithm, b"tree", b"")
        self.empty_blob = object_id(algorithm, b"blob", b"")
        self.objects = {self.empty: b""}
        self._load = load
        self._folders: dict[tuple[bytes, bytes], bytes] = {}
        self._record = re.compile(rb"(\d+) ([^\0]+)\0(.{%d})" % len(self.empty), re.DOTALL)

    def entries(self, tree: bytes) -> dict[bytes, TreeEntry]:
        entries = _PARSED.peek(tree)
        return _PARSED.put(tree, self._parse(tree)) if entries is None else entries

    def subtrees(self, tree: bytes) -> list[bytes]:
        data = self.data(tree)
        if FOLDER + b" " not in data:
            return []
        return [oid for mode, _, oid in self._record.findall(data) if mode == FOLDER]

    def find(self, tree: bytes, path: bytes) -> TreeEntry | None:
        folder, slash, name = path.rpartition(b"/")
        if slash and (tree, folder) not in self._folders:
            self._folders[tree, folder] = self._subtree(self.find(tree, folder))
        return self.entries(self._folders[tree, folder] if slash else tree).get(name)

    def edit(self, tree: bytes, edits: Iterable[TreeEdit]) -> bytes:
        """Returns `tree` after the edits. Only the folders above them are hashed again."""
        # For each folder, `own` has the edits to its entries, and `inner` has the subfolders with edits
        # below.
        own: defaultdict[bytes, dict[bytes, TreeEntry | None]] = defaultdict(dict)
        for path, entry in edits:
            folder, _, name = path.rpartition(b"/")
            own[folder][name] = entry
        inner: defaultdict[bytes, dict[bytes, bytes]] = defaultdict(dict)
        for folder in own:
            while folder:
                parent, _, name = folder.rpartition(b"/")
                inner[parent][name] = folder
                folder = parent

        def rebuild(folder: bytes, old: bytes) -> bytes:
            entries = self.entries(old) | own.pop(folder, {})
            for name, path in inner.pop(folder, {}).items():
                before = entries.get(name)
                after = rebuild(path, self._subtree(before))
                if after != self.empty or not _leaf(before):
                    entries[name] = (FOLDER, after)
            return self._write(entries)

        return rebuild(b"", tree) if own else tree

    def compare(self, old: bytes, new: bytes, prefix: bytes = b"") -> Iterator[Difference]:
        """Every file, link and submodule that differs, in no particular order."""
        if old == new:
            return
        # Not cached, since new trees would crowd out the baseline's.
        left, right = self.entries(old), self._parse(new)
        for name in left.keys() | right.keys():
            if (before := left.get(name)) != (after := right.get(name)):
                was, now = _leaf(before), _leaf(after)
                if was or now:
                    yield prefix + name, was, now
                if was is not before or now is not after:
                    yield from self.compare(self._subtree(before), self._subtree(after), prefix + name + b"/")

    def added(self, old: bytes, new: bytes) -> dict[bytes, bytes]:
        """The objects that `new` has where `old` has something else. Each id maps to `tree` or `blob`."""
        found = {}
        pending = [(old, new)] if old != new else []
        while pending:
            old, new = pending.pop()
            found[new] = b"tree"
            left = self.entries(old)
            for name, entry in self.entries(new).items():
                if entry[0] == FOLDER and entry != left.get(name):
                    pending.append((self._subtree(left.get(name)), entry[1]))
                elif entry[0] != SUBMODULE and entry != left.get(name):
                    found[entry[1]] = b"blob"
        return found

    def data(self, tree: bytes) -> bytes:
        if self._load and tree not in self.objects:
            self.objects[tree] = self._load(tree)
        return self.objects[tree]

    def _parse(self, tree: bytes) -> dict[bytes, TreeEntry]:
        return {name: (mode, oid) for mode, name, oid in self._record.findall(self.data(tree))}

    def _subtree(self, entry: TreeEntry | None) -> bytes:
        return entry[1] if entry and entry[0] == FOLDER else self.empty

    def _write(self, entries: dict[bytes, TreeEntry | None]) -> bytes:
        # Git sorts a folder as if its name ended in a slash, and records no empty folder.
        records = sorted(
            (name + b"/" if entry[0] == FOLDER else name, b"%s %s\0%s" % (entry[0], name, entry[1]))
            for name, entry in entries.items()
            if entry and entry[1] != self.empty
        )
        data = b"".join([record for _, record in records])
        oid = object_id(self.algorithm, b"tree", data)
        self.objects[oid] = data
        return oid


def _leaf(entry: TreeEntry | None) -> TreeEntry | None:
    return entry if entry and entry[0] != FOLDER else None
