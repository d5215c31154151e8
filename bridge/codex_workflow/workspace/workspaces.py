"""The workspace as the engine and the commands see it.

Every method blocks, and any number of threads and processes may call them at once. Trees are named by
their git id. `root` and `fingerprint` run in hooks, so what only the other methods need is imported late.
"""

import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from codex_workflow.workspace.git.patterns import secret_paths
from codex_workflow.workspace.git.repository import Repositories, Repository
from codex_workflow.workspace.git.trees import algorithm_of, object_id
from codex_workflow.workspace.kinds import MAX_FILE_BYTES, from_utf16
from codex_workflow.workspace.snapshot.hashing import read_file
from codex_workflow.workspace.snapshot.recorded import RecordedTrees, base_commit
from codex_workflow.workspace.snapshot.scan import Scan, is_within, without
from codex_workflow.workspace.spelling import named_path, path_name, visible
from codex_workflow_protocol.errors import WorkflowError

if TYPE_CHECKING:
    from codex_workflow.workflow.changes import FileChange
    from codex_workflow.workspace.snapshot.archive import Archive
    from codex_workflow.workspace.snapshot.snapshot_file import SnapshotFile

GUIDANCE_FILES = (b"AGENTS.md", b"REVIEW.md")


@contextmanager
def _file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"The workspace or the state folder could not be used: {error}. Repair that and retry."
        raise WorkflowError("git_failed", message) from error


class Workspaces:
    """`checkpoint` is called often during long work. If it raises, the work stops and cleans up."""

    def __init__(self, state_dir: Path, checkpoint: Callable[[], None] = lambda: None) -> None:
        self._state_dir = Path(os.path.realpath(state_dir))
        self._repos = Repositories(self._state_dir / "snapshots", checkpoint)
        self._id = os.urandom(8)
        self._created_at = time.time()

    @_file_errors()
    def root(self, cwd: str) -> str:
        """Git's top level for `cwd`, or the folder itself if it is in no repository."""
        _require_folder(cwd)
        return self._repos.top(os.path.realpath(cwd))

    @_file_errors()
    def fingerprint(self, root: str) -> str:
        """The tree of the working files. Stores no content."""
        return self._scan(root).tree.hex()

    @_file_errors()
    def snapshot(self, root: str, secrets: Sequence[str]) -> str:
        """The fingerprint, with what is needed to diff against it later."""
        from codex_workflow.workspace.snapshot.keeping import FileMoved, keep

        for _ in range(3):
            scan = self._scan(root)
            with suppress(FileMoved), self._store(root) as store:
                keep(store, scan, secret_paths(secrets), self._id)
                return scan.tree.hex()
        raise WorkflowError("busy", "Files keep changing. Stop or ignore whatever writes them, and retry.")

    @_file_errors()
    def base(self, root: str, ref: str | None) -> str:
        """The tree of HEAD, or of its merge base with `ref`; the empty tree if there is no commit."""
        return self._recorded(root, lambda history, repo: history.commit(repo, base_commit(repo, ref)))

    def is_empty(self, tree: str) -> bool:
        return _oid(tree) == object_id(algorithm_of(_oid(tree)), b"tree", b"")

    @_file_errors()
    def staged(self, root: str) -> str:
        """The tree that is about to be committed, also from inside a pre-commit hook."""
        return self._recorded(root, RecordedTrees.index)

    @_file_errors()
    def changed_paths(self, root: str, old: str, new: str) -> list[str]:
        """Both names of a renamed file are listed."""
        with self._archive(root, new) as archive, archive.store.reading():
            return sorted(path_name(path) for path, _, _ in archive.trees.compare(_oid(old), _oid(new)))

    @_file_errors()
    def diff(
        self, root: str, old: str, new: str, secrets: Sequence[str], baseline: str
    ) -> tuple["FileChange", ...]:
        """The changes by path, under the attributes and ignore rules of `baseline`."""
        from codex_workflow.workspace.diff.differ import diff

        with self._archive(root, new) as archive:
            return tuple(diff(archive, _oid(old), _oid(new), secret_paths(secrets), _oid(baseline)))

    @_file_errors()
    def read(
        self, root: str, tree: str | None, paths: Iterable[str], secrets: Sequence[str] = ()
    ) -> dict[str, bytes]:
        """Files of `tree`, or working files if it is None. What may not or cannot be read is absent."""
        is_secret = secret_paths(secrets)
        wanted = {name: path for name in paths if (path := named_path(name)) and not is_secret(path)}
        if tree is None:
            found = {
                path: data for path in wanted.values() if (data := self._working(root, path)) is not None
            }
        else:
            with self._archive(root, tree) as archive:
                allowed = [
                    p
                    for p in wanted.values()
                    if not (secrets and archive.is_secret(_oid(tree), p, is_secret))
                ]
                found = archive.files(_oid(tree), allowed)
        return {name: found[path] for name, path in wanted.items() if path in found}

    @_file_errors()
    def guidance(self, root: str, baseline: str, paths: Iterable[str]) -> dict[str, str]:
        """The baseline's AGENTS.md and REVIEW.md that govern `paths`, outermost first."""
        from codex_workflow.workflow.secrets import DEFAULT_SECRET_PATTERNS
        from codex_workflow.workspace.snapshot.archive import all_folders_above

        folders = all_folders_above(filter(None, map(named_path, paths)))
        tree, is_secret = _oid(baseline), secret_paths(DEFAULT_SECRET_PATTERNS)
        with self._archive(root, baseline) as archive:
            targets = archive.follow_links(
                tree, [folder + name for folder in folders for name in GUIDANCE_FILES]
            )
            texts = archive.files(
                tree, [p for p in targets.values() if not archive.is_secret(tree, p, is_secret)]
            )
        return {path_name(path): _prose(texts[target]) for path, target in targets.items() if target in texts}

    @_file_errors()
    def retain(self, root: str, trees: Collection[str]) -> None:
        """Drop what `trees` do not need.

        What another process saved since this object was made is kept too, so make it before listing `trees`.
        """
        from codex_workflow.workspace.snapshot.snapshot_file import snapshot_path

        if snapshot_path(self._repos.home, root).exists():
            with self._store(root) as store:
                store.retain([_oid(tree) for tree in trees], self._id, self._created_at)

    def _open(self, root: str) -> Repository:
        if not os.path.isdir(root):
            message = f"The project folder {root!r} is gone. Put it back, or cancel its workflow."
            raise WorkflowError("git_failed", message)
        return self._repos.open(root)

    def _scan(self, root: str) -> Scan:
        return Scan(self._open(root), self._private(root))

    def _private(self, root: str) -> bytes | None:
        """The state folder's path inside the workspace, if it is there."""
        if self._state_dir == Path(root):
            raise WorkflowError(
                "invalid_params", "cwd is the state folder. Move CODEX_WORKFLOW_HOME elsewhere."
            )
        inside = self._state_dir.is_relative_to(root)
        return os.fsencode(self._state_dir.relative_to(root).as_posix()) if inside else None

    def _recorded(self, root: str, build: Callable[[RecordedTrees, Repository], bytes]) -> str:
        repo = self._open(root)
        history = RecordedTrees(repo.algorithm)
        tree = without(history.trees, build(history, repo), self._private(root))
        with self._store(root) as store, store.writing():
            store.save(history.trees, tree, history.object_dirs, self._id)
        return tree.hex()

    def _working(self, root: str, path: bytes) -> bytes | None:
        location = os.path.join(os.fsencode(root), *path.split(b"/"))
        with suppress(OSError):
            # The real path is spelled otherwise if a link, or a Windows alias of a name, leads there.
            direct = os.path.realpath(location) == location and not is_within(path, self._private(root))
            if direct and os.path.isfile(location) and os.path.getsize(location) <= MAX_FILE_BYTES:
                return read_file(location)
        return None

    def _store(self, root: str) -> AbstractContextManager["SnapshotFile"]:
        from codex_workflow.workspace.snapshot.snapshot_file import open_snapshot_file, snapshot_path

        return open_snapshot_file(snapshot_path(self._repos.home, root), self._repos.checkpoint)

    @contextmanager
    def _archive(self, root: str, tree: str) -> Iterator["Archive"]:
        from codex_workflow.workspace.snapshot.archive import Archive

        with self._store(root) as store:
            yield Archive(store, self._repos, algorithm_of(_oid(tree)))


def _require_folder(folder: str) -> None:
    if not (os.path.isabs(folder) and os.path.isdir(folder)):
        raise WorkflowError(
            "invalid_params", f"cwd must be the absolute path of a folder, not {folder[:300]!r}."
        )


def _oid(tree: str) -> bytes:
    return bytes.fromhex(tree)


def _prose(data: bytes) -> str:
    return visible((from_utf16(data) or data).removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n"))
