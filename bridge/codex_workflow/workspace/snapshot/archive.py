"""Reads stored trees: their paths, their content and the rules that they hold."""

import posixpath
from collections.abc import Callable, Collection, Generator, Iterable, Mapping
from contextlib import closing
from functools import cache, partial
from typing import TYPE_CHECKING

from codex_workflow.workflow.omissions import SECRET
from codex_workflow.workflow.spelling import path_name
from codex_workflow.workspace.git.blobs import Blob, read_blobs
from codex_workflow.workspace.git.patterns import Ignored
from codex_workflow.workspace.git.repository import Repositories
from codex_workflow.workspace.git.trees import EXECUTABLE, FILE, LINK, TreeEntry, folders_above
from codex_workflow.workspace.kinds import BINARY, DATA, READ, Kind, kind_by_reason, kind_of
from codex_workflow.workspace.snapshot.snapshot_file import SnapshotFile, snapshot_lost

if TYPE_CHECKING:
    from codex_workflow.workspace.masking.masker import Masker

_MAX_LINKS = 8


def _by_rules_alone(archive: "Archive") -> "Masker":
    from codex_workflow.workspace.masking.masker import Masker  # too slow to import in a hook

    return Masker()


class Archive:
    """Reads content from our snapshot file, or else from the user's repositories."""

    def __init__(
        self,
        store: SnapshotFile,
        repos: Repositories,
        algorithm: str,
        masker: Callable[["Archive"], "Masker"] = _by_rules_alone,
    ) -> None:
        self.store = store
        # Making a masker reads the secret files, so that waits until a caller needs one.
        self.masker = cache(partial(masker, self))
        self.repos = repos
        self.trees = store.trees(algorithm)
        self.unsaved: Mapping[bytes, bytes] = {}  # blobs that a read-only process has merged
        self.unsaved_dirs: Collection[str] = ()  # and the object folders that it has met
        self.withheld = store.withheld()
        self.stand_ins = {oid: shown for oid, shown in store.stand_ins().items() if oid not in self.withheld}
        self.secret_ids = {oid for oid, (reason, _) in self.withheld.items() if reason == SECRET}

    def blobs(self, oids: Iterable[bytes]) -> Generator[Blob, None, None]:
        """Yields the blobs that can be found. Uncommitted ones were masked before they were stored."""
        elsewhere = []
        with self.store.reading():
            for oid in oids:
                self.repos.checkpoint()
                at_hand = self.unsaved.get(oid) or self.repos.small_blobs.peek(oid)
                data = at_hand or self.store.get(self.stand_ins.get(oid, oid))
                if data is None:
                    elsewhere.append(oid)
                else:
                    yield Blob(oid, len(data), data)
            object_dirs = self.object_dirs()
        yield from read_blobs(self.repos, object_dirs, elsewhere)

    def object_dirs(self) -> list[str]:
        return list(dict.fromkeys([*self.store.object_dirs(), *self.unsaved_dirs]))

    def shown(self, paths: Mapping[bytes, bytes]) -> Generator[Blob, None, None]:
        """Blobs as a model may see them. `paths` has a path for each id."""
        with closing(self.blobs(paths)) as blobs:
            for blob in blobs:
                data = self.masker().file(blob.data, paths[blob.oid])
                yield Blob(blob.oid, blob.size + len(data) - len(blob.data), data)

    def kind_of(self, path: bytes, entry: TreeEntry) -> Kind:
        if kind := self.withheld_kind(path, entry):
            return kind
        found = [kind_of(path, entry[0], blob.size, blob.data) for blob in self.blobs([entry[1]])]
        return found[0] if found else READ

    def withheld_kind(self, path: bytes, entry: TreeEntry) -> Kind | None:
        """The kind of a large file that was classified on disk and not stored; None for any other file."""
        reason = self.withheld.get(entry[1], ("", 0))[0]
        if not reason.startswith((BINARY, DATA)):
            return None
        sample = self.store.stand_ins().get(entry[1]) if reason == DATA else None
        return kind_by_reason(path, entry[0], reason, (sample and self.store.get(sample)) or b"")

    def files(
        self, tree: bytes, paths: Iterable[bytes], modes: Collection[bytes] = (FILE, EXECUTABLE)
    ) -> dict[bytes, bytes]:
        """The content of those `paths` that are files in `tree` and were not withheld."""
        with self.store.reading():
            entries = {path: self.trees.find(tree, path) for path in paths}
        oids = {path: entry[1] for path, entry in entries.items() if entry and entry[0] in modes}
        found = {blob.oid: blob for blob in self.blobs({*oids.values()})}
        for path, oid in oids.items():
            if oid not in found and oid not in self.withheld:
                raise snapshot_lost(f"An earlier version of {path_name(path)}")
        return {
            p: blob.data
            for p, oid in oids.items()
            if (blob := found.get(oid)) and blob.size == len(blob.data)
        }

    def is_secret(self, tree: bytes, path: bytes, patterns: Ignored) -> bool:
        entry = self.trees.find(tree, path)
        return self.hides(path, entry[1] if entry else b"", patterns)

    def hides(self, path: bytes, oid: bytes, patterns: Ignored) -> bool:
        """Whether a file is secret, by its name or because it has a secret file's content."""
        return patterns(path) or (oid in self.secret_ids and not patterns.exempts(path))

    def rule_files(self, tree: bytes, name: bytes, paths: Iterable[bytes]) -> dict[bytes, bytes]:
        """The text of each file called `name` in a folder above `paths`, by folder."""
        found = self.files(tree, [folder + name for folder in all_folders_above(paths)])
        return {path.removesuffix(name): text for path, text in found.items()}

    def follow_links(self, tree: bytes, paths: Iterable[bytes]) -> dict[bytes, bytes]:
        """Where each path leads. A link out of the tree leads to a path that the tree does not have."""
        targets = {path: path for path in paths}
        for _ in range(_MAX_LINKS):
            if not (links := self.files(tree, targets.values(), modes=[LINK])):
                break
            for path, target in targets.items():
                if target in links:
                    targets[path] = posixpath.normpath(
                        posixpath.join(posixpath.dirname(target), links[target])
                    )
        return targets


def all_folders_above(paths: Iterable[bytes]) -> list[bytes]:
    """Every folder that holds one of the paths, outermost first."""
    folders = {b""}.union(*map(folders_above, {path[: path.rfind(b"/") + 1] for path in paths}))
    return sorted(folders, key=lambda folder: (folder.count(b"/"), folder))
