"""The workspace as the engine and the commands see it.

Every method does blocking I/O, and any number of threads and processes may call them at once. Trees are named
by their git id. `root` and `fingerprint` run in hooks, so what only the other methods need is imported late.
"""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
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
from codex_workflow.workspace.named_files import read_stored, read_working, working_file
from codex_workflow.workspace.recent import Recent
from codex_workflow.workspace.snapshot.recorded import RecordedTrees
from codex_workflow.workspace.snapshot.scan import Scan, Survey, without
from codex_workflow.workspace.snapshot.shelf import Shelf
from codex_workflow_protocol.errors import WorkflowError

if TYPE_CHECKING:
    from codex_workflow.workflow.changes import FileChange, Guide, Leak
    from codex_workflow.workspace.diff.scope import Scope
    from codex_workflow.workspace.masking.masker import Masker
    from codex_workflow.workspace.snapshot.archive import Archive
    from codex_workflow.workspace.snapshot.merging import Files, Merger
    from codex_workflow.workspace.snapshot.snapshot_file import SnapshotFile

T = TypeVar("T")
_RECENT_COMMITS = 200  # before a change, whose secret files mask its commit messages
Build = Callable[[RecordedTrees, Repository], bytes]


@contextmanager
def _file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"The workspace or the state folder could not be used: {error}. Repair that and retry."
        raise WorkflowError("git_failed", message) from error


class Workspaces:
    """`checkpoint` is called often during long work. If it raises, the work stops and cleans up."""

    def __init__(
        self, state_dir: Path, checkpoint: Callable[[], None] = lambda: None, read_only: bool = False
    ) -> None:
        self._state_dir = Path(os.path.realpath(state_dir))
        self._repos = Repositories(self._state_dir / "snapshots", checkpoint, read_only)
        self._shelf = Shelf(self._repos, read_only)
        self._surveys = Recent[Mapping[bytes, Survey]](4)  # by root: which files its latest scan found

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
        """The place of `cwd`.

        Raises if git ignores that folder, or it holds the home folder and has no git.
        """
        root, folder = self.root(cwd), os.path.realpath(cwd)
        if folder != root and self.repository(root).ignores(folder):
            raise WorkflowError(
                "invalid_params",
                f"The git repository at {root} ignores {folder}, so a review would read nothing of it. "
                f"If it is a project of its own, run `git init` in it. If not, go to {root}.",
            )
        if home_within(root) is not None and not has_git(root):
            message = f"{root} holds your home folder, and is no git repository. Go to a project's folder."
            raise WorkflowError("invalid_params", message)
        if (
            not has_git(root)
            and len(inner := [n for n in sorted(os.listdir(root)) if has_git(os.path.join(root, n))]) > 1
        ):
            message = (
                f"{root} is no git repository, but holds several: {listed(inner, 5)}. Go to one of them."
            )
            raise WorkflowError("invalid_params", message)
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
        self._shelf.remember(scan.trees)
        self._surveys.put(root, scan.surveys)
        return scan

    @_file_errors()
    def masker(
        self, root: str, secrets: Sequence[str], variables: Mapping[str, str] | None = None
    ) -> "Masker":
        """One that also knows the secret values in the project's secret files and in `variables`.

        Its `text` method masks any text, and is quick to call again.
        """
        from codex_workflow.workspace.secret_files import masker_for

        return masker_for(self.scan(root).surveys, secret_paths(secrets), variables or {})

    def forget_files(self, root: str) -> None:
        """Within one job, the latest scan says which secret files there are. Call this as a job begins."""
        self._surveys.put(root, {})

    @_file_errors()
    def atomically(self, root: str, work: Callable[[], T]) -> T:
        """Runs `work` in one transaction, so that its snapshots are not kept if it raises.

        If it meets a damaged snapshot it is run once more, which mends the damage.
        """
        return self._shelf.atomically(root, work)

    @_file_errors()
    def snapshot(self, root: str, secrets: Sequence[str]) -> str:
        """Stores the working files, so that they can be compared later, and returns their fingerprint."""
        from codex_workflow.workspace.snapshot.keeping import keep, once_still

        def take(store: "SnapshotFile") -> bytes:
            keep(store, scan := self.scan(root), secret_paths(secrets))
            return scan.tree

        return once_still(self._shelf, root, take).hex()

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
        """They are also masked with recent secret files, since a commit that drops a password may name it."""
        from codex_workflow.workspace.masking.masker import Masker
        from codex_workflow.workspace.past_secrets import past_secrets

        repo = self.repository(root)
        if not (messages := revisions.commit_messages(repo, since, last)):
            return {}
        past = past_secrets(repo, [*messages][-1], len(messages) + _RECENT_COMMITS, secret_paths(secrets))
        masker = Masker({**past.known, **self._masker(root, secrets).known})
        return {commit: masker.text(text) for commit, text in messages.items()}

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
        """The secrets in the commits that lead from some starts to a last one. See `leaks_in`.

        `trees` are the base and the content.
        """
        from codex_workflow.workspace.leaks import Range, leaks_in

        edits = ancestry.all_edits(self.repository(root), *commits)
        with self.archive(root, trees[0], secrets) as archive:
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
        return self._shelf.keep(merger, files)

    @_file_errors()
    def merge_of(self, root: str, commits: Sequence[str], secrets: Sequence[str]) -> str:
        """The tree of the commits merged: of the only one, or the empty tree if there is none."""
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

        A credential blocks unless the repository has it: in the tree `committed`, or else in `baseline`.
        """
        from codex_workflow.workspace.diff.differ import diff
        from codex_workflow.workspace.diff.novelty import with_credentials

        with self.archive(root, new, secrets) as archive:
            changes = diff(archive, _oid(old), _oid(new), secret_paths(secrets), _oid(baseline), scope)
            return with_credentials(archive, changes, _oid(committed or baseline))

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
        """Files of `tree`, or working files if it is None. What may not or cannot be read is absent.

        With `secrets`, the files are fit to show: credentials are masked too.
        """
        if tree is None:
            found = read_working(root, self._private(root), paths, secrets)
        else:
            with self.archive(root, tree) as archive:
                found = read_stored(archive, _oid(tree), paths, secrets)
        if not (secrets and found):
            return found
        masker = self._masker(root, secrets)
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

        with self.archive(root, baseline, secrets) as archive:
            trees, wanted = (_oid(baseline), _oid(content)), [*filter(None, map(named_path, paths))]
            from_disk = partial(working_file, root, self._private(root))
            return guides(archive, *trees, wanted, secret_paths(secrets), names, from_disk)

    @_file_errors()
    def unswept(self, root: str) -> int:
        with self._shelf.open(root) as store:
            return store.unswept()

    @_file_errors()
    def retain(
        self, root: str, trees: Collection[str], finished: Mapping[str, float], outlines: Collection[str] = ()
    ) -> None:
        """Drop what `trees` do not need. See `SnapshotFile.retain`."""
        if self._shelf.file_of(root).exists():
            with self._shelf.open(root) as store:
                store.retain(
                    [*map(_oid, trees)],
                    {_oid(tree): at for tree, at in finished.items()},
                    [*map(_oid, outlines)],
                )

    @_file_errors()
    def drop_others(self, roots: Iterable[str]) -> None:
        """Empty the snapshot file of every workspace but these, and remove what damage has left aside."""
        self._shelf.drop_others(roots)

    def archive(
        self, root: str, tree: str, secrets: Sequence[str] = DEFAULT_SECRET_PATTERNS
    ) -> AbstractContextManager["Archive"]:
        """`secrets` say whose values it masks."""
        return self._shelf.archive(root, algorithm_of(_oid(tree)), partial(self._masker, root, secrets, tree))

    def git_folder(self, root: str) -> str | None:
        """The one that all worktrees share."""
        repo = self.repository(root)
        return repo.layout.common_dir if repo.versioned else None

    def repository(self, root: str) -> Repository:
        if not os.path.isdir(root):
            message = f"The project folder {root!r} is gone. Put it back, or cancel its workflow."
            raise WorkflowError("git_failed", message)
        return self._repos.open(root)

    def _masker(
        self, root: str, secrets: Sequence[str], tree: str = "", archive: "Archive | None" = None
    ) -> "Masker":
        from codex_workflow.workspace.secret_files import masker_for, secrets_only_in

        surveys, is_secret = self._surveys.peek(root) or self.scan(root).surveys, secret_paths(secrets)
        stored = secrets_only_in(archive, _oid(tree), surveys[b""], is_secret) if archive else []
        return masker_for(surveys, is_secret, {}, stored)

    def _private(self, root: str) -> bytes | None:
        """The state folder's path inside the workspace, if it is there."""
        if self._state_dir == Path(root):
            raise WorkflowError(
                "invalid_params", "cwd is the state folder. Move CODEX_WORKFLOW_HOME elsewhere."
            )
        inside = self._state_dir.is_relative_to(root)
        return os.fsencode(self._state_dir.relative_to(root).as_posix()) if inside else None

    def _recorded(self, root: str, build: Build) -> tuple[RecordedTrees, bytes]:
        repo = self.repository(root)
        recorded = RecordedTrees(repo.algorithm)
        return recorded, without(recorded.trees, build(recorded, repo), self._private(root))

    def _save_recorded(self, root: str, build: Build) -> str:
        recorded, tree = self._recorded(root, build)
        self._shelf.save(root, recorded, tree)
        return tree.hex()

    def _snapshot_recorded(self, root: str, secrets: Sequence[str], build: Build) -> str:
        from codex_workflow.workspace.snapshot.keeping import keep_recorded, once_still

        def take(store: "SnapshotFile") -> bytes:
            recorded, tree = self._recorded(root, build)
            keep_recorded(store, recorded, tree, self.scan(root), secret_paths(secrets))
            return tree

        return once_still(self._shelf, root, take).hex()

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
            archive.trees.objects |= unsaved.objects if unsaved else {}
            strays = scan and Strays(archive, scan)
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
