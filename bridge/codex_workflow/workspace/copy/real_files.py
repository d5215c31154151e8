"""The files of a stored tree as they really are, for a check. No model may be shown what this yields."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from functools import cache

from codex_workflow.workspace.git.blobs import read_blobs
from codex_workflow.workspace.git.patterns import Ignored
from codex_workflow.workspace.git.trees import object_id
from codex_workflow.workspace.snapshot.archive import Archive
from codex_workflow.workspace.workspaces import Workspaces


class RealFiles:
    """Our store has no secrets, so their content comes from git, or from a working file that still has it."""

    def __init__(self, workspaces: Workspaces, root: str, is_secret: Ignored) -> None:
        self._is_secret = is_secret
        self._scan = cache(lambda: workspaces.scan(root))

    def is_tracked(self, path: bytes) -> bool:
        return self._scan().is_tracked(path)

    def read(self, archive: Archive, wanted: Mapping[bytes, bytes]) -> Iterator[tuple[bytes, bytes]]:
        """Each path with the content that has its id. A secret file that git lacks is left out."""
        paths = dict[bytes, list[bytes]]()
        for path, oid in wanted.items():
            paths.setdefault(oid, []).append(path)
        for oid, data in self._stored(archive, [*paths]):
            yield from ((path, data) for path in paths.pop(oid))
        for oid, path in ((oid, path) for oid, missing in paths.items() for path in missing):
            scan = self._scan()
            file = scan.files.get(path)
            is_given = scan.is_tracked(path) or not archive.hides(path, oid, self._is_secret)
            found = file.reread(scan.location_of(path)) if file and file.oid == oid and is_given else None
            if found is not None:
                yield path, found

    def _stored(self, archive: Archive, oids: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
        masked = []
        with closing(archive.blobs(oids)) as blobs:
            for blob in blobs:
                if object_id(archive.trees.algorithm, b"blob", blob.data) == blob.oid:
                    yield blob.oid, blob.data
                else:
                    masked.append(blob.oid)
        with closing(read_blobs(archive.repos, archive.object_dirs(), masked)) as blobs:
            yield from ((blob.oid, blob.data) for blob in blobs if blob.size == len(blob.data))
