"""The working files as one tree: the index, plus whatever git reports changed or does not watch."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property
from stat import S_ISDIR

from codex_workflow.system.disk import edits_git_may_miss, is_junction, open_in_place
from codex_workflow.workflow.spelling import path_name
from codex_workflow.workspace.git.blobs import read_blobs
from codex_workflow.workspace.git.repository import Repository, has_git
from codex_workflow.workspace.git.trees import FOLDER, TreeEdit, TreeEntry, Trees, folders_above
from codex_workflow.workspace.home import home_within
from codex_workflow.workspace.kinds import (
    HEAD_BYTES,
    Kind,
    is_mount_point,
    is_tool_leftover,
    kind_by_reason,
    kind_of,
)
from codex_workflow.workspace.recent import Recent
from codex_workflow.workspace.snapshot.hashing import TOO_LARGE, Hasher, WorkingFile, is_crlf_text
from codex_workflow_protocol.errors import WorkflowError

MAX_UNCOMMITTED_FILES = 200_000  # past this the folder is a home or a data set, not a project
_IN_MEMORY_BYTES = 8 << 20  # content kept in memory until it is stored; the rest is read again
_KINDS = Recent[Kind](256)  # telling a large table from code takes a pass over it


class Survey:
    """One repository's index and working files at one moment."""

    def __init__(self, repo: Repository, trees: Trees) -> None:
        self.repo = repo
        self.index, self.status = repo.survey()
        self._trees = trees
        trees.objects.update(self.index.objects)
        self.hasher = Hasher(repo, self._crlf_in_index)
        unindexed_rules = (
            path for path in self.status.edited | self.status.ignored if path.endswith(b".gitattributes")
        )
        tracked = (path for path, _ in self.index.files())
        self.converted = self.hasher.converted([*self.index.attribute_files, *unindexed_rules], tracked)
        # The suspects are the files that must be read from the disk, because the index may not have their
        # content. Staged files are among them, since nothing protects their blobs from the user's `git gc`.
        self.suspects = {*self.status.edited, *self.status.staged, *self.index.unwatched, *self.converted}
        self._crlf: dict[bytes, bool] | None = None
        self._junctions: set[bytes] = set()
        self.is_real_folder = cache(self._is_real_folder)
        self.suspects |= self._overlooked()
        # Git lists what lies behind a junction. That is left out, and the junction counts as a link.
        for path in self.suspects:
            self.is_real_folder(path.rpartition(b"/")[0])
        self.suspects |= self._junctions

    @cached_property
    def first_worktree(self) -> "Survey | None":
        """A survey of the repository's first worktree, if this folder is another of its worktrees."""
        folder = self.repo.layout.repository
        with suppress(WorkflowError, OSError):  # it is damaged, which need not stop the work here
            if self.repo.versioned and folder != self.repo.folder and has_git(folder):
                return Survey(other := self.repo.owner.open(folder), Trees(other.algorithm))
        return None

    def indexed(self, path: bytes) -> TreeEntry | None:
        entry = self._trees.find(self.index.tree, path)
        return entry if entry and entry[0] != FOLDER else None

    def hash(self, path: bytes) -> WorkingFile | None:
        self.repo.git.checkpoint()
        inside = self.is_real_folder(path.rpartition(b"/")[0])
        return self.hasher.hash(path, self.indexed(path)) if inside else None

    def is_sparse(self, path: bytes) -> bool:
        """Whether a missing file is merely not checked out."""
        return self.index.unwatched.get(path) == b"S" and self.repo.enabled("core.sparsecheckout")

    def is_closed_to_git(self, path: bytes) -> bool:
        """Whether `path` is a submodule or another repository, which git does not look into.

        If one replaces a tracked file, git reports only a deletion.
        """
        return self.is_real_folder(path) and (
            path in self.index.submodules or has_git(self.repo.folder_at(path))
        )

    def _is_real_folder(self, folder: bytes) -> bool:
        """Whether it is a folder that no link leads to. A link could lead out of the workspace."""
        if not folder:
            return True
        if not self.is_real_folder(folder.rpartition(b"/")[0]):
            return False
        try:
            info = os.lstat(self.repo.at(folder))
        except (FileNotFoundError, NotADirectoryError):
            return False
        if is_junction(info):
            self._junctions.add(folder)
        return S_ISDIR(info.st_mode) and folder not in self._junctions

    def _overlooked(self) -> set[bytes]:
        """Edits that git did not report. Files that were merely copied or touched need not be stored."""
        unreported = (path for path, _ in self.index.files() if path not in self.suspects)
        if not (doubtful := edits_git_may_miss(self.repo.folder, unreported)):
            return set()
        # This hasher assumes that no indexed blob has CRLF, which spares reading them. At worst, an unchanged
        # file with CRLF is taken for edited and is read again.
        hasher, found = Hasher(self.repo, lambda oid: False), set()
        for path in doubtful:
            self.repo.git.checkpoint()
            file = self.is_real_folder(path.rpartition(b"/")[0]) and hasher.hash(path, self.indexed(path))
            if not file or file[:2] != self.indexed(path):
                found.add(path)
        return found

    def _crlf_in_index(self, oid: bytes) -> bool:
        if self._crlf is None:  # one git call for all the files that may ask
            oids = {entry[1] for path in self.suspects if (entry := self.indexed(path))}
            blobs = read_blobs(self.repo.owner, [self.repo.objects_dir], oids)
            self._crlf = {blob.oid: is_crlf_text(blob.data) for blob in blobs}
        return self._crlf.get(oid, False)


class Scan:
    """A workspace with all the repositories inside it. `private` is our state folder, if it is there."""

    def __init__(self, repo: Repository, private: bytes | None) -> None:
        self.trees = Trees(repo.algorithm)
        self.files: dict[bytes, WorkingFile] = {}  # those that were read, by full path
        self.surveys: dict[bytes, Survey] = {}  # by the repository's prefix
        self._private, self._home = private, home_within(repo.folder)
        self._left_out: list[bytes] = []  # untracked files that count as ignored
        self.checkpoint, self.location_of = repo.git.checkpoint, repo.at
        self._room = _IN_MEMORY_BYTES
        self.tree = without(self.trees, self._scan(repo, b""), private)

    def ignored(self) -> list[bytes]:
        paths = (prefix + path for prefix, survey in self.surveys.items() for path in survey.status.ignored)
        top = self.surveys[b""].repo
        ours = (path for path in paths if not is_within(path, self._private))
        ignored = (path for path in ours if not (path.endswith(b"/") and top.is_our_worktree(path)))
        return sorted({*ignored, *self._left_out})

    def is_tracked(self, path: bytes) -> bool:
        """Whether the file is in git's index, or was deleted in a change that is not committed yet."""
        prefix = max(filter(path.startswith, self.surveys), key=len)
        survey, inner = self.surveys[prefix], path.removeprefix(prefix)
        return inner in survey.status.removed or survey.indexed(inner) is not None

    def head_of(self, path: bytes) -> bytes:
        """The content of a scanned file, or only its first HEAD_BYTES if the content is withheld."""
        file = self.files[path]
        if file.data is not None:
            return file.data
        with suppress(OSError), open(self.location_of(path), "rb", opener=open_in_place) as opened:
            return opened.read(HEAD_BYTES if file.withheld else file.size)
        return b""

    def kind_of(self, path: bytes) -> Kind:
        file = self.files[path]
        if file.withheld and file.withheld != TOO_LARGE:
            return kind_by_reason(path, file.mode, file.withheld)
        return _KINDS.get((path, file[:2]), lambda: kind_of(path, file.mode, file.size, self.head_of(path)))

    def _settings_folder(self, path: bytes) -> bytes | None:
        """The home folder's dotfile or folder of settings, such as `.config/`, that `path` lies in, if any.

        Programs keep logins there under any name, so untracked files there are treated as ignored.
        """
        if self._home is None or not path.startswith(self._home):
            return None
        hidden = re.match(rb"(?:\.[^/]+|Library(?=/)|AppData(?=/)|snap(?=/))/?", path[len(self._home) :])
        return hidden and self._home + hidden[0]

    def _scan(self, repo: Repository, prefix: bytes) -> bytes:
        survey = self.surveys[prefix] = Survey(repo, self.trees)
        private = {
            path: found for path in survey.status.untracked if (found := self._settings_folder(prefix + path))
        }
        self._left_out += private.values()
        _check_count(survey.status.edited - private.keys())
        edits: list[TreeEdit] = []
        for path in sorted({*survey.suspects, *survey.index.submodules} - private.keys()):
            if is_within(prefix + path, self._private):
                continue
            name = path.removesuffix(b"/")  # status ends an untracked repository with a slash
            file, is_new = survey.hash(name), path in survey.status.untracked
            if file and is_new and is_mount_point(name, file.size):
                continue
            if file and is_new and is_tool_leftover(name, file.mode, file.data or b""):
                self._left_out.append(prefix + name)
            elif file:
                self._room -= file.size if file.data else 0
                self.files[prefix + name] = file if self._room >= 0 else file._replace(data=None)
                edits.append((name, (file.mode, file.oid)))
            elif survey.is_closed_to_git(name):
                untracked = path != name
                if repo.is_our_worktree(name) or (untracked and repo.is_our_clone(name)):
                    continue  # another checkout of the project is no part of a change to it
                if os.listdir(repo.at(name)):  # an empty one is a submodule that is not checked out
                    edits.append((name, (FOLDER, self._scan(repo.nested(name), prefix + name + b"/"))))
            elif not survey.is_sparse(name):
                edits.append((name, None))
        return self.trees.edit(survey.index.tree, edits)


def is_within(path: bytes, folder: bytes | None) -> bool:
    return folder is not None and (path + b"/").startswith(folder + b"/")


def without(trees: Trees, tree: bytes, path: bytes | None) -> bytes:
    return trees.edit(tree, [(path, None)]) if path and trees.find(tree, path) else tree


def busiest_folders(paths: Iterable[bytes]) -> str:
    counts = Counter(folders_above(path)[:2][-1] or b"./" for path in paths)
    return ", ".join(f"{path_name(folder)} ({count:,} files)" for folder, count in counts.most_common(5))


def _check_count(paths: set[bytes]) -> None:
    if len(paths) > MAX_UNCOMMITTED_FILES:
        raise WorkflowError(
            "too_large",
            f"The workspace has {len(paths):,} uncommitted files, most of them in {busiest_folders(paths)}. "
            "Add those that are not source to .gitignore, or pick a smaller folder.",
        )
