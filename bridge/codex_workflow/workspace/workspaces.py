"""The workspace as the engine and the commands see it.

Every method blocks, and any number of threads and processes may call them at once. Trees are named by
their git id. `root` and `fingerprint` run in hooks, so what only the other methods need is imported late.
"""

import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from codex_workflow.workflow.spelling import named_path, path_name, visible
from codex_workflow.workspace.git import revisions
from codex_workflow.workspace.git.patterns import secret_paths
from codex_workflow.workspace.git.repository import Repositories, Repository
from codex_workflow.workspace.git.revisions import Checkout, Span
from codex_workflow.workspace.git.trees import Trees, algorithm_of
from codex_workflow.workspace.kinds import MAX_FILE_BYTES, from_utf16
from codex_workflow.workspace.snapshot.hashing import read_file
from codex_workflow.workspace.snapshot.recorded import RecordedTrees
from codex_workflow.workspace.snapshot.scan import Scan, is_within, without
from codex_workflow_protocol.errors import WorkflowError

if TYPE_CHECKING:
    from codex_workflow.workflow.changes import FileChange
    from codex_workflow.workspace.diff.scope import Scope
    from codex_workflow.workspace.snapshot.archive import Archive
    from codex_workflow.workspace.snapshot.snapshot_file import SnapshotFile

T = TypeVar("T")
Build = Callable[[RecordedTrees, Repository], bytes]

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
        self._held = threading.local()  # the snapshot file of this thread's `atomically`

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
    def atomically(self, root: str, work: Callable[[], T]) -> T:
        """If `work` raises, the snapshots that it took are not kept. It runs again to mend damage."""
        from codex_workflow.workspace.snapshot.snapshot_file import damage_note, snapshot_path

        note = damage_note(snapshot_path(self._repos.home, root))
        try:
            result = self._in_transaction(root, work)
        except WorkflowError as error:
            if error.kind != "snapshot_lost" or not note.exists():
                raise
            result = self._in_transaction(root, work)
        note.unlink(missing_ok=True)
        return result

    @_file_errors()
    def snapshot(self, root: str, secrets: Sequence[str]) -> str:
        """The fingerprint, with what is needed to diff against it later."""
        from codex_workflow.workspace.snapshot.keeping import keep

        def take(store: "SnapshotFile") -> bytes:
            keep(store, scan := self._scan(root), secret_paths(secrets))
            return scan.tree

        return self._once_still(root, take)

    @_file_errors()
    def snapshot_index(self, root: str, secrets: Sequence[str]) -> str:
        """The tree that is about to be committed, also from inside a pre-commit hook."""
        return self._snapshot_recorded(root, secrets, RecordedTrees.index)

    @_file_errors()
    def snapshot_commit(self, root: str, commit: str, secrets: Sequence[str]) -> str:
        return self._snapshot_recorded(root, secrets, lambda recorded, repo: recorded.commit(repo, commit))

    @_file_errors()
    def base(self, root: str, ref: str | None) -> str:
        """The tree of HEAD, or of its merge base with `ref`; the empty tree if there is no commit."""
        return self.commit_tree(root, revisions.base_commit(self._open(root), ref))

    @_file_errors()
    def commit_tree(self, root: str, commit: str | None) -> str:
        return self._save_recorded(root, lambda recorded, repo: recorded.commit(repo, commit))

    @_file_errors()
    def staged(self, root: str) -> str:
        """The tree of the index. Stores no content."""
        return self._save_recorded(root, RecordedTrees.index)

    @_file_errors()
    def is_uncommittable(self, root: str, name: str) -> bool:
        """Whether git ignores this working file, or there is no commit that could hold it."""
        repo = self._open(root)
        return repo.resolve("HEAD") is None or os.fsencode(name) in repo.survey()[1].ignored

    @_file_errors()
    def span(self, root: str, named: str) -> Span:
        return revisions.span_of(self._open(root), named)

    @_file_errors()
    def commit_named(self, root: str, name: str) -> str | None:
        return self._open(root).resolve(name)

    @_file_errors()
    def commit_messages(self, root: str, since: str | None, last: str) -> dict[str, str]:
        return revisions.commit_messages(self._open(root), since, last)

    @_file_errors()
    def checkout(self, root: str) -> Checkout | None:
        repo = self._open(root)
        return revisions.checkout_of(repo) if repo.versioned else None

    @_file_errors()
    def changed_paths(self, root: str, old: str, new: str, scope: "Scope | None" = None) -> list[str]:
        """Both names of a renamed file are listed."""
        return self._differing(root, old, _oid(new), None, scope)

    @_file_errors()
    def moved_since(self, root: str, tree: str, scope: "Scope", staged: bool = False) -> list[str]:
        """The paths at which the working files, or the index, now differ from `tree`. Stores nothing."""
        if staged:
            recorded, now = self._recorded(root, RecordedTrees.index)
            return self._differing(root, tree, now, recorded.trees, scope)
        scan = self._scan(root)
        return self._differing(root, tree, scan.tree, scan.trees, scope)

    @_file_errors()
    def absent_from(self, root: str, trees: Sequence[str], paths: Iterable[str]) -> list[str]:
        """Those of `paths` that are no file or folder in any of `trees`."""
        with self.archive(root, trees[0]) as archive, archive.store.reading():
            return [
                name
                for name in paths
                if not any(archive.trees.find(_oid(tree), named_path(name) or b"") for tree in trees)
            ]

    @_file_errors()
    def diff(
        self, root: str, old: str, new: str, secrets: Sequence[str], baseline: str, scope: "Scope"
    ) -> list["FileChange"]:
        """The changes by path, under the attributes of `baseline`. None, if there is none in `scope`."""
        from codex_workflow.workspace.diff.differ import diff

        with self.archive(root, new) as archive:
            return diff(archive, _oid(old), _oid(new), secret_paths(secrets), _oid(baseline), scope)

    @_file_errors()
    def newly_ignored(self, root: str, tree: str, baseline: str) -> list["FileChange"]:
        """What git ignored when `tree` was taken of the working files, although the baseline would not."""
        from codex_workflow.workspace.diff.differ import newly_ignored

        with self.archive(root, tree) as archive:
            return newly_ignored(archive, _oid(tree), _oid(baseline))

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
            with self.archive(root, tree) as archive:
                allowed = [
                    p
                    for p in wanted.values()
                    if not (secrets and archive.is_secret(_oid(tree), p, is_secret))
                ]
                found = archive.files(_oid(tree), allowed)
        return {name: found[path] for name, path in wanted.items() if path in found}

    @_file_errors()
    def guidance(
        self, root: str, baseline: str, paths: Iterable[str], secrets: Sequence[str]
    ) -> dict[str, str]:
        """The baseline's AGENTS.md and REVIEW.md that govern `paths`, outermost first."""
        from codex_workflow.workspace.snapshot.archive import all_folders_above

        folders = all_folders_above(filter(None, map(named_path, paths)))
        tree, is_secret = _oid(baseline), secret_paths(secrets)
        with self.archive(root, baseline) as archive:
            targets = archive.follow_links(
                tree, [folder + name for folder in folders for name in GUIDANCE_FILES]
            )
            texts = archive.files(
                tree, [p for p in targets.values() if not archive.is_secret(tree, p, is_secret)]
            )
        return {path_name(path): _prose(texts[target]) for path, target in targets.items() if target in texts}

    @_file_errors()
    def unswept(self, root: str) -> int:
        with self._store(root) as store:
            return store.unswept()

    @_file_errors()
    def retain(self, root: str, trees: Collection[str], finished: Mapping[str, float]) -> None:
        """Drop what `trees` do not need. See `SnapshotFile.retain`."""
        from codex_workflow.workspace.snapshot.snapshot_file import snapshot_path

        if snapshot_path(self._repos.home, root).exists():
            with self._store(root) as store:
                store.retain([*map(_oid, trees)], {_oid(tree): at for tree, at in finished.items()})

    @_file_errors()
    def drop_others(self, roots: Iterable[str]) -> None:
        """Empty the snapshot file of every workspace but these, and remove what damage has left aside."""
        from codex_workflow.workspace.snapshot.snapshot_file import open_snapshot_file, snapshot_path

        home = self._repos.home
        for file in {*home.glob("*.db")} - {snapshot_path(home, root) for root in roots}:
            with open_snapshot_file(file, self._repos.checkpoint) as store:
                store.retain([], {})
        for file in home.glob("*.damaged"):
            file.unlink()

    @contextmanager
    def archive(self, root: str, tree: str) -> Iterator["Archive"]:
        from codex_workflow.workspace.snapshot.archive import Archive

        with self._store(root) as store:
            yield Archive(store, self._repos, algorithm_of(_oid(tree)))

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

    def _in_transaction(self, root: str, work: Callable[[], T]) -> T:
        with self._store(root) as store, store.writing():
            self._held.store = store
            try:
                return work()
            finally:
                self._held.store = None

    def _once_still(self, root: str, take: Callable[["SnapshotFile"], bytes]) -> str:
        from codex_workflow.workspace.snapshot.keeping import FileMoved

        for _ in range(3):
            with suppress(FileMoved), self._store(root) as store:
                return take(store).hex()
        raise WorkflowError("busy", "Files keep changing. Stop or ignore whatever writes them, and retry.")

    def _recorded(self, root: str, build: Build) -> tuple[RecordedTrees, bytes]:
        repo = self._open(root)
        recorded = RecordedTrees(repo.algorithm)
        return recorded, without(recorded.trees, build(recorded, repo), self._private(root))

    def _save_recorded(self, root: str, build: Build) -> str:
        recorded, tree = self._recorded(root, build)
        with self._store(root) as store, store.writing():
            store.save(recorded.trees, tree, recorded.object_dirs)
        return tree.hex()

    def _snapshot_recorded(self, root: str, secrets: Sequence[str], build: Build) -> str:
        from codex_workflow.workspace.snapshot.keeping import keep_recorded

        def take(store: "SnapshotFile") -> bytes:
            recorded, tree = self._recorded(root, build)
            keep_recorded(store, recorded, tree, self._scan(root), secret_paths(secrets))
            return tree

        return self._once_still(root, take)

    def _differing(
        self, root: str, old: str, new: bytes, unsaved: Trees | None, scope: "Scope | None"
    ) -> list[str]:
        if _oid(old) == new:
            return []
        with self._store(root) as store, store.reading():
            trees = store.trees(algorithm_of(new))
            trees.objects |= unsaved.objects if unsaved else {}
            paths = [path for path, _, _ in trees.compare(_oid(old), new)]
        return sorted(path_name(path) for path in paths if scope is None or path in scope)

    def _working(self, root: str, path: bytes) -> bytes | None:
        location = os.path.join(os.fsencode(root), *path.split(b"/"))
        with suppress(OSError):
            # The real path is spelled otherwise if a link, or a Windows alias of a name, leads there.
            direct = os.path.realpath(location) == location and not is_within(path, self._private(root))
            if direct and os.path.isfile(location) and os.path.getsize(location) <= MAX_FILE_BYTES:
                return read_file(location)
        return None

    @contextmanager
    def _store(self, root: str) -> Iterator["SnapshotFile"]:
        from codex_workflow.workspace.snapshot.snapshot_file import open_snapshot_file, snapshot_path

        if held := getattr(self._held, "store", None):
            yield held
            return
        with open_snapshot_file(snapshot_path(self._repos.home, root), self._repos.checkpoint) as store:
            yield store


def _require_folder(folder: str) -> None:
    if not (os.path.isabs(folder) and os.path.isdir(folder)):
        raise WorkflowError(
            "invalid_params", f"cwd must be the absolute path of a folder, not {folder[:300]!r}."
        )


def _oid(tree: str) -> bytes:
    return bytes.fromhex(tree)


def _prose(data: bytes) -> str:
    return visible((from_utf16(data) or data).removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n"))
