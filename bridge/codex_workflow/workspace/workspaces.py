"""The workspace as the engine and the commands see it.

Every method does blocking I/O, and any number of threads and processes may call them at once. Trees are named
by their git id. `root` and `fingerprint` run in hooks, so what only the other methods need is imported late.
"""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from codex_workflow.system.disk import on_disk, seconds_since_write
from codex_workflow.workflow.continuation import Place
from codex_workflow.workflow.secrets import DEFAULT_SECRET_PATTERNS
from codex_workflow.workflow.spelling import named_path, path_name
from codex_workflow.workflow.text import listed
from codex_workflow.workspace.git import ancestry, revisions
from codex_workflow.workspace.git.patterns import secret_paths
from codex_workflow.workspace.git.repository import Repositories, Repository, has_git
from codex_workflow.workspace.git.revisions import Span
from codex_workflow.workspace.git.trees import Trees, algorithm_of
from codex_workflow.workspace.home import home_within
from codex_workflow.workspace.maskers import Maskers
from codex_workflow.workspace.named_files import read_stored, read_working, working_file
from codex_workflow.workspace.snapshot.recorded import RecordedTrees
from codex_workflow.workspace.snapshot.scan import Scan, without
from codex_workflow.workspace.snapshot.snapshot_files import SnapshotFiles
from codex_workflow_protocol.errors import WorkflowError

if TYPE_CHECKING:
    from codex_workflow.workflow.changes import FileChange, Guide, Leak
    from codex_workflow.workspace.diff.scope import Scope
    from codex_workflow.workspace.masking.masker import Masker
    from codex_workflow.workspace.snapshot.archive import Archive
    from codex_workflow.workspace.snapshot.merging import Files, Merger
    from codex_workflow.workspace.snapshot.snapshot_file import SnapshotFile

T = TypeVar("T")
Build = Callable[[RecordedTrees, Repository], bytes]


@contextmanager
def _file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = (
            f"A file of the project or of codex-workflow's state folder could not be used: {error}. "
            "Check its permissions and the disk's free space, then retry."
        )
        raise WorkflowError("git_failed", message) from error


class Workspaces:
    """`checkpoint` is called often during long work. If it raises, the work stops and cleans up."""

    def __init__(
        self, state_dir: Path, checkpoint: Callable[[], None] = lambda: None, read_only: bool = False
    ) -> None:
        self._state_dir = Path(os.path.realpath(state_dir))
        self._repos = Repositories(self._state_dir / "snapshots", checkpoint, read_only)
        self._snapshot_files = SnapshotFiles(self._repos, read_only)
        self._maskers = Maskers(self.scan)

    @_file_errors()
    def root(self, cwd: str) -> str:
        """Git's top level for `cwd`, or the folder itself if it is in no repository."""
        _require_folder(cwd)
        return self._repos.top(os.path.realpath(cwd))

    @_file_errors()
    def place(self, root: str) -> Place:
        return revisions.place_of(self.repository(root))

    @_file_errors()
    def project_at(self, cwd: str) -> Place:
        """Where the project around `cwd` stands: its root, repository, branch and commit.

        Raises if the folder is unfit to review: git ignores it, or it has no repository and contains either
        the home folder or several repositories.
        """
        root, folder = self.root(cwd), os.path.realpath(cwd)
        if folder != root and self.repository(root).ignores(folder):
            raise WorkflowError(
                "invalid_params",
                f"The git repository at {root} ignores {folder}, so a review would read nothing of it. "
                f"If it is a project of its own, run `git init` in it. If not, go to {root}.",
            )
        if has_git(root):
            return self.place(root)
        if home_within(root) is not None:
            message = f"{root} holds your home folder, and is no git repository. Go to a project's folder."
            raise WorkflowError("invalid_params", message)
        repositories = [name for name in sorted(os.listdir(root)) if has_git(os.path.join(root, name))]
        if len(repositories) > 1:
            raise WorkflowError(
                "invalid_params",
                f"{root} is no git repository, but holds several: {listed(repositories, 5)}. "
                "Go to one of them.",
            )
        return self.place(root)

    @_file_errors()
    def repository_of(self, root: str) -> str:
        return self._repos.repository_of(root)

    @_file_errors()
    def fingerprint(self, root: str) -> str:
        """The tree of the working files. Stores no content."""
        return self.scan(root).tree.hex()

    @_file_errors()
    def scan(self, root: str) -> Scan:
        scan = Scan(self.repository(root), self._private(root))
        self._snapshot_files.remember(scan.trees)
        self._maskers.note(root, scan)
        return scan

    @_file_errors()
    def masker(
        self,
        root: str,
        secrets: Sequence[str],
        variables: Mapping[str, str] | None = None,
        baseline: str | None = None,
    ) -> "Masker":
        """A masker that knows the secret values in the project's files now, in `variables` and in `baseline`.

        Its `text` method masks any text, and is quick to call again.
        """
        self._maskers.forget(root)
        if baseline:
            # If the snapshots cannot be read, the values in the folder must still be masked.
            with suppress(WorkflowError), self.archive(root, baseline) as archive:
                return self._maskers.of_change(root, secrets, [baseline], archive, variables)
        return self._maskers.of_folder(root, secrets, variables)

    def forget_files(self, root: str) -> None:
        """Makes the next masker look for secret files afresh. Call this as a job begins.

        Within one job, maskers reuse the latest scan's list of secret files.
        """
        self._maskers.forget(root)

    @_file_errors()
    def atomically(self, root: str, work: Callable[[], T]) -> T:
        """Runs `work` in one transaction, so that its snapshots are not kept if it raises.

        If it meets a damaged snapshot it is run once more, which mends the damage.
        """
        return self._snapshot_files.atomically(root, work)

    @_file_errors()
    def snapshot(self, root: str, secrets: Sequence[str], baseline: str | None = None) -> str:
        """Stores the working files, so that they can be compared later, and returns their fingerprint.

        The values in the secret files of `baseline` are not stored either.
        """
        from codex_workflow.workspace.snapshot.keeping import keep, retry_if_files_change

        def take(store: "SnapshotFile") -> bytes:
            scan = self.scan(root)
            keep(
                store, scan, secret_paths(secrets), self._maskers.for_storing(scan, secrets, store, baseline)
            )
            return scan.tree

        return retry_if_files_change(self._snapshot_files, root, take).hex()

    @_file_errors()
    def snapshot_index(self, root: str, secrets: Sequence[str], baseline: str | None = None) -> str:
        """The tree that is about to be committed, also from inside a pre-commit hook."""
        return self._snapshot_recorded(root, secrets, baseline, RecordedTrees.index)

    @_file_errors()
    def snapshot_commit(
        self, root: str, commit: str, secrets: Sequence[str], baseline: str | None = None
    ) -> str:
        return self._snapshot_recorded(
            root, secrets, baseline, lambda recorded, repo: recorded.commit(repo, commit)
        )

    @_file_errors()
    def base(self, root: str, ref: str | None) -> str:
        """The tree of HEAD, or of its merge base with `ref`; the empty tree if there is no commit."""
        return self.commit_tree(root, self.base_commit(root, ref))

    @_file_errors()
    def base_commit(self, root: str, ref: str | None) -> str | None:
        return revisions.base_commit(self.repository(root), ref)

    @_file_errors()
    def commit_tree(self, root: str, commit: str | None) -> str:
        return self._save_recorded(root, lambda recorded, repo: recorded.commit(repo, commit))

    @_file_errors()
    def staged(self, root: str) -> str:
        """The tree of the index. Stores no content."""
        return self._save_recorded(root, RecordedTrees.index)

    @_file_errors()
    def is_ignored(self, root: str, name: str) -> bool:
        return os.fsencode(name) in self.repository(root).survey()[1].ignored

    @_file_errors()
    def span(self, root: str, named: str) -> Span:
        return revisions.span_of(self.repository(root), named)

    @_file_errors()
    def commit_named(self, root: str, name: str) -> str | None:
        return self.repository(root).resolve(name)

    @_file_errors()
    def commit_messages(
        self, root: str, since: str | None, last: str, secrets: Sequence[str]
    ) -> dict[str, str]:
        return self._maskers.commit_messages(self.repository(root), since, last, secrets)

    @_file_errors()
    def leaks(
        self,
        root: str,
        commits: tuple[Sequence[str], str],
        trees: tuple[str, str],
        secrets: Sequence[str],
        scope: "Scope",
        is_tracked: Callable[[bytes], bool] = lambda path: True,
    ) -> list["Leak"]:
        """The secrets that some commits add and later ones remove. See `leaks_in`.

        `commits` has the commits that the range starts after, and its last commit. `trees` has the base and
        the content.
        """
        from codex_workflow.workspace.leaks import Range, leaks_in

        edits = ancestry.all_edits(self.repository(root), *commits)
        with self.archive(root, trees[1], secrets, trees[0]) as archive:
            base, content = map(_oid, trees)
            return leaks_in(archive, Range(base, content, edits, scope, is_tracked), secret_paths(secrets))

    @contextmanager
    def merger(
        self, root: str, base: str, secrets: Sequence[str], scan: Scan | None = None, marks: bool = True
    ) -> Iterator["Merger"]:
        from codex_workflow.workspace.snapshot.merging import Merger
        from codex_workflow.workspace.snapshot.versions import Versions

        with _file_errors(), self.archive(root, base, secrets) as archive, archive.store.reading():
            yield Merger(Versions(archive, scan), base, secret_paths(secrets), marks)

    def merged(self, root: str, tree: str, old: str, new: str, secrets: Sequence[str]) -> str:
        """`tree` with the changes from `old` to `new`. Conflicts are marked in its text."""
        if old in (tree, new):
            return new if tree == old else tree
        with self.merger(root, tree, secrets) as merger:
            return self.keep(merger, merger.with_change({}, merger.versions.edits(old, new), old))

    def keep(self, merger: "Merger", files: "Files") -> str:
        """Stores a merge and gives its id. A read-only workspace remembers it instead."""
        return self._snapshot_files.keep(merger, files)

    @_file_errors()
    def merge_of(self, root: str, commits: Sequence[str], secrets: Sequence[str]) -> str:
        """The tree that merging `commits` gives. One commit gives its own tree, and none the empty tree."""
        tree = self.commit_tree(root, commits[0] if commits else None)
        for number, other in enumerate(commits[1:], 1):
            fork = ancestry.fork_point(self.repository(root), other, *commits[:number])
            old, new = self.commit_tree(root, fork), self.commit_tree(root, other)
            tree = self.merged(root, tree, old, new, secrets)
        return tree

    @_file_errors()
    def changed_paths(self, root: str, old: str, new: str, scope: "Scope | None" = None) -> list[str]:
        """Both names of a renamed file are listed."""
        return self._differing(root, old, _oid(new), None, scope)

    @_file_errors()
    def moved_since(self, root: str, tree: str, scope: "Scope", staged: bool = False) -> list[str]:
        """The paths at which the working files, or the index, now differ from `tree`. Stores nothing.

        Inert files that are untracked do not count.
        """
        if staged:
            recorded, now = self._recorded(root, RecordedTrees.index)
            return self._differing(root, tree, now, recorded.trees, scope)
        scan = self.scan(root)
        return self._differing(root, tree, scan.tree, scan.trees, scope, scan)

    @_file_errors()
    def tracked(self, root: str) -> Callable[[bytes], bool]:
        return self.scan(root).is_tracked

    @_file_errors()
    def uncommitted(self, root: str, scope: "Scope") -> tuple[str, dict[bytes, bytes | None]]:
        """The fingerprint of the working files, and the id of each uncommitted one, or None if it is gone.

        Inert files that are untracked are left out. It takes one scan, and opens no snapshot.
        """
        scan = self.scan(root)
        paths = (
            prefix + path
            for prefix, survey in scan.surveys.items()
            for path in (*survey.status.edited, *survey.status.staged, *survey.status.removed)
        )
        ids: dict[bytes, bytes | None] = {}
        for path in filter(scope.__contains__, paths):
            file = scan.files.get(path)
            if scan.is_tracked(path) or (file and scan.kind_of(path).treatment != "inert"):
                ids[path] = file.oid if file else None
        return scan.tree.hex(), ids

    @_file_errors()
    def seconds_since_change(self, root: str, path: str) -> float:
        return seconds_since_write(on_disk(root, named_path(path) or b""))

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
        self,
        root: str,
        old: str,
        new: str,
        secrets: Sequence[str],
        baseline: str,
        scope: "Scope",
        committed: str | None = None,
    ) -> list["FileChange"]:
        """The changes by path, under the attributes of `baseline`. Empty if none is in `scope`.

        A credential blocks the change only if it is new, which means that the tree `committed` does not have
        it. Without `committed`, `baseline` is searched instead.
        """
        from codex_workflow.workspace.diff.differ import diff
        from codex_workflow.workspace.diff.novelty import with_credentials

        with self.archive(root, new, secrets, baseline) as archive:
            changes = diff(archive, _oid(old), _oid(new), secret_paths(secrets), _oid(baseline), scope)
            return with_credentials(archive, changes, _oid(committed or baseline))

    @_file_errors()
    def newly_ignored(self, root: str, tree: str, baseline: str) -> list["FileChange"]:
        """What git ignored when the snapshot `tree` was taken, although the baseline's rules do not."""
        from codex_workflow.workspace.diff.differ import newly_ignored

        with self.archive(root, tree) as archive:
            return newly_ignored(archive, _oid(tree), _oid(baseline))

    @_file_errors()
    def read(
        self,
        root: str,
        tree: str | None,
        paths: Iterable[str],
        secrets: Sequence[str] = (),
        baseline: str | None = None,
    ) -> dict[str, bytes]:
        """Files of `tree`, or working files if it is None. What may not or cannot be read is absent.

        With `secrets`, the files are fit to show as part of a change from `baseline`: credentials are masked.
        """
        if tree is None:
            found = read_working(root, self._private(root), paths, secrets)
            masker = self._maskers.of_folder(root, secrets) if secrets and found else None
        else:
            with self.archive(root, tree, secrets, baseline) as archive:
                found = read_stored(archive, _oid(tree), paths, secrets)
                masker = archive.masker() if secrets and found else None
        if masker is None:
            return found
        return {name: masker.file(data, named_path(name) or b"") for name, data in found.items()}

    @_file_errors()
    def guidance(
        self,
        root: str,
        baseline: str,
        content: str,
        paths: Iterable[str],
        secrets: Sequence[str],
        names: Sequence[str],
    ) -> list["Guide"]:
        """The rules that govern `paths`, outermost first. See `guides`."""
        from codex_workflow.workspace.guidance import guides

        with self.archive(root, content, secrets, baseline) as archive:
            trees, wanted = (_oid(baseline), _oid(content)), [*filter(None, map(named_path, paths))]
            from_disk = partial(working_file, root, self._private(root))
            return guides(archive, *trees, wanted, secret_paths(secrets), names, from_disk)

    @_file_errors()
    def unswept(self, root: str) -> int:
        """How many snapshots have been stored since the last call of `retain`."""
        with self._snapshot_files.open(root) as store:
            return store.unswept()

    @_file_errors()
    def retain(
        self, root: str, trees: Collection[str], finished: Mapping[str, float], outlines: Collection[str] = ()
    ) -> None:
        """Drop what `trees` do not need. See `SnapshotFile.retain`."""
        if self._snapshot_files.file_of(root).exists():
            with self._snapshot_files.open(root) as store:
                store.retain(
                    [*map(_oid, trees)],
                    {_oid(tree): at for tree, at in finished.items()},
                    [*map(_oid, outlines)],
                )

    @_file_errors()
    def drop_others(self, roots: Iterable[str]) -> None:
        """Empties the snapshot file of every repository but these, and removes files set aside as damaged."""
        self._snapshot_files.drop_others(roots)

    def archive(
        self,
        root: str,
        tree: str,
        secrets: Sequence[str] = DEFAULT_SECRET_PATTERNS,
        baseline: str | None = None,
    ) -> AbstractContextManager["Archive"]:
        """Opens the stored trees. It masks the secret values of the folder, `tree` and `baseline`."""
        masker = partial(self._maskers.of_change, root, secrets, [*filter(None, (tree, baseline))])
        return self._snapshot_files.archive(root, algorithm_of(_oid(tree)), masker)

    @_file_errors()
    def other_worktrees(self, root: str) -> list[str]:
        return self.repository(root).other_worktrees()

    def git_folder(self, root: str) -> str | None:
        """The git folder that all worktrees share, or None if the project has no repository."""
        repo = self.repository(root)
        return repo.layout.common_dir if repo.versioned else None

    def repository(self, root: str) -> Repository:
        if not os.path.isdir(root):
            message = f"The project folder {root!r} is gone. Put it back, or cancel its workflow."
            raise WorkflowError("git_failed", message)
        return self._repos.open(root)

    def _private(self, root: str) -> bytes | None:
        """The state folder's path inside the workspace, if it is there."""
        if self._state_dir == Path(root):
            raise WorkflowError(
                "invalid_params",
                f"The project folder {root} is also codex-workflow's state folder. "
                "Set CODEX_WORKFLOW_HOME to another folder.",
            )
        inside = self._state_dir.is_relative_to(root)
        return os.fsencode(self._state_dir.relative_to(root).as_posix()) if inside else None

    def _recorded(self, root: str, build: Build) -> tuple[RecordedTrees, bytes]:
        repo = self.repository(root)
        recorded = RecordedTrees(repo.algorithm)
        return recorded, without(recorded.trees, build(recorded, repo), self._private(root))

    def _save_recorded(self, root: str, build: Build) -> str:
        recorded, tree = self._recorded(root, build)
        self._snapshot_files.save(root, recorded, tree)
        return tree.hex()

    def _snapshot_recorded(
        self, root: str, secrets: Sequence[str], baseline: str | None, build: Build
    ) -> str:
        from codex_workflow.workspace.snapshot.keeping import keep_recorded, retry_if_files_change

        def take(store: "SnapshotFile") -> bytes:
            recorded, tree = self._recorded(root, build)
            scan = self.scan(root)
            masker = self._maskers.for_storing(scan, secrets, store, baseline)
            keep_recorded(store, recorded, tree, scan, secret_paths(secrets), masker)
            return tree

        return retry_if_files_change(self._snapshot_files, root, take).hex()

    def _differing(
        self,
        root: str,
        old: str,
        new: bytes,
        unsaved: Trees | None,
        scope: "Scope | None",
        scan: Scan | None = None,
    ) -> list[str]:
        if _oid(old) == new:
            return []
        from codex_workflow.workspace.snapshot.strays import Strays

        with self.archive(root, old) as archive, archive.store.reading():
            if unsaved:
                archive.trees.objects |= unsaved.objects
            strays = Strays(archive, scan) if scan else None
            return sorted(
                path_name(path)
                for path, before, _ in archive.trees.compare(_oid(old), new)
                if (scope is None or path in scope) and not (strays and strays.is_stray(path, before))
            )


def _require_folder(folder: str) -> None:
    if not (os.path.isabs(folder) and os.path.isdir(folder)):
        raise WorkflowError(
            "invalid_params", f"cwd must be the absolute path of a folder, not {folder[:300]!r}."
        )


def _oid(tree: str) -> bytes:
    return bytes.fromhex(tree)
