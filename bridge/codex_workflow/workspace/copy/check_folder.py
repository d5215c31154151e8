"""The folder in which one check runs: the content's real bytes, and the caches of its earlier runs.

Invariants:
- No model's sandbox can read it.
- A file with a secret is there only while the check runs. During that time the folder has no manifest. So if
  this process crashes, the next run to finish finds a folder that is not whole, and removes it.
- Of what a check writes, only its caches are kept. They are reused only by the same check, and never when the
  content is someone else's commits.
"""

import json
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from codex_workflow.system.disk import can_check_out, is_link
from codex_workflow.system.paths import remove_tree
from codex_workflow.workflow.spelling import named_path, path_name
from codex_workflow.workspace.copy.dependencies import CACHE, Dependencies, find_dependencies
from codex_workflow.workspace.copy.mirror import Mirror, Written
from codex_workflow.workspace.copy.numbered import NumberedFolder
from codex_workflow.workspace.copy.real_files import RealFiles
from codex_workflow.workspace.copy.slot import Copy, add_ignored_files
from codex_workflow.workspace.git.patterns import secret_paths
from codex_workflow.workspace.git.trees import SUBMODULE, TreeEntry
from codex_workflow.workspace.kinds import kind_of
from codex_workflow.workspace.workspaces import Workspaces

_ODD_STEP = re.compile(rb"(?i)(?:^|/)(?:\.git|\.\.?|)(?:$|/)")  # git checks out no such path
_NO_BYTECODE = "PYTHONDONTWRITEBYTECODE"  # set for the models' copy, which is read-only
# The folder's size is measured once in this many uses, since adding up a large cache is slow.
_MEASURED_EVERY = 16


@dataclass(frozen=True)
class Order:
    """What to put in a check's folder."""

    source: Copy  # the models' copy of `content`, whose git objects are borrowed
    content: str
    tree: str  # `content`, or its baseline
    secrets: Sequence[str]
    readable: Sequence[str]
    check: str | None  # names the caches that it may use and leave. None for someone else's commits
    closed: Sequence[str] = ()  # patterns of the files that the user's own Codex may not read
    trusted: bool = False  # whether the check also gets the user's untracked and ignored secret files

    @property
    def purpose(self) -> str:
        return json.dumps([self.source.root, self.check, self.trusted])


class CheckFolder(NumberedFolder):
    def __init__(self, pool: Path, number: int) -> None:
        super().__init__(pool, number)
        self._project = self._scratch / "project"
        self._files: dict[bytes, TreeEntry] = {}  # those that are there
        # The files to remove after the check. None means the whole folder.
        self._fleeting: set[bytes] | None = None
        self._uses = 0

    def fill(self, workspaces: Workspaces, order: Order) -> Copy:
        """Writes the files of `order.tree` and links the dependencies.

        The result's `absent` lists the files that could not be written: they have a secret, so their real
        content was never stored, and the working file has been edited since.
        """
        source, root = order.source, order.source.root
        self._note_use(order.purpose, self.last_use().size)
        is_secret, is_closed = secret_paths(order.secrets), secret_paths(order.closed)
        self._real = RealFiles(workspaces, root, is_secret)
        tree, content = bytes.fromhex(order.tree), bytes.fromhex(order.content)
        with workspaces.archive(root, order.tree) as archive:
            trees = archive.trees
            self._mirror = Mirror(self._project, self._reopen(), archive.repos.checkpoint)
            with archive.store.reading():
                files = {
                    path: entry
                    for path, _, entry in trees.compare(trees.empty, tree)
                    if entry and _can_write(path, entry) and not is_closed(path)
                }
                # Only the content was searched for credentials, so a file that differs from it may have one.
                unscanned = {path for path, _, _ in trees.compare(content, tree)}
                ignored = archive.store.ignored(content)[0]
            missing = self._mirror.clear_for(files)
            hidden = {path for path in missing if archive.hides(path, files[path][1], is_secret)}
            self._mirror.write(files, self._real.read(archive, {path: files[path][1] for path in missing}))
            absent = {path for path in missing if not os.path.lexists(self._project / os.fsdecode(path))}
            self._files = {path: entry for path, entry in files.items() if path not in absent}
            self._borrow_repository(source)
            if order.tree != order.content:
                archive.repos.isolated(self._project).run("read-tree", "HEAD")

        absent_secrets = absent & hidden
        own_secrets = [*filter(is_secret, ignored), *absent_secrets] if order.trusted else []
        dependencies = self._add_dependencies(workspaces, order, ignored, own_secrets)
        masked = _paths_named(source.masked)
        if order.check is not None:
            may_have_secrets = hidden | masked | unscanned | _paths_named(source.absent)
            self._fleeting = may_have_secrets & self._files.keys()
        lost = (absent & masked) | {path for path in absent_secrets if self._real.is_tracked(path)}
        return replace(
            source,
            folder=str(self._project),
            scratch=str(self._scratch),
            guard=str(self._use),
            dependencies=dependencies,
            absent=tuple(sorted(map(path_name, lost))),
        )

    def edited(self) -> list[str]:
        """The files that the check changed or removed, except untracked inert ones such as `.coverage`."""
        changed = self._mirror.edited(self._files)
        return sorted(
            path_name(path) for path in changed if self._real.is_tracked(path) or not self._is_inert(path)
        )

    def put_away(self) -> None:
        if self._fleeting is None or not _is_real(self._scratch, "project"):
            self._keep_only()
            return
        self._mirror.remove(self._fleeting)
        self._clear_scratch()
        if self._uses % _MEASURED_EVERY == 0:
            self._note_use(self.last_use().purpose or "", _size_of(self._scratch))
        written = {path.hex(): self._mirror.written[path] for path in self._files}
        self._manifest.write_text(json.dumps([self._uses + 1, written]))

    def _add_dependencies(
        self, workspaces: Workspaces, order: Order, ignored: Sequence[bytes], own_secrets: Sequence[bytes]
    ) -> Dependencies:
        """Links the project's installed packages, and the user's `own_secrets`, into the folder."""
        source, root = order.source, order.source.root
        folders = str(self._project), str(self._scratch)
        found = find_dependencies(
            root, [*map(os.fsdecode, ignored)], *folders, source.private, order.readable
        )
        links = dict(found.links)
        for name in map(os.fsdecode, own_secrets):
            links[name.rstrip("/")] = os.path.join(root, name)
        add_ignored_files(workspaces, root, ignored, order.secrets, self._project, links)
        variables = {name: value for name, value in found.environment.items() if name != _NO_BYTECODE}
        return replace(found, readable=(*found.readable, _objects_of(source)), environment=variables)

    def _reopen(self) -> dict[bytes, Written]:
        """What the manifest says of the files. Without one, the folder starts from nothing."""
        try:
            self._uses, written = json.loads(self._manifest.read_bytes())
            self._keep_only(self._scratch)
        except (FileNotFoundError, ValueError):
            self._uses, written = 0, {}
            self._keep_only()
        self._project.mkdir(parents=True, exist_ok=True)
        return {bytes.fromhex(path): Written(*fields) for path, fields in written.items()}

    def _clear_scratch(self) -> None:
        home, cache = CACHE
        for folder, kept in ((self._scratch, ("project", home)), (self._scratch / home, (cache,))):
            if folder.exists():
                folder.chmod(0o700)
                for name in os.listdir(folder):
                    if not (name in kept and _is_real(folder, name)):
                        remove_tree(folder / name)

    def _borrow_repository(self, source: Copy) -> None:
        """A `.git` with the baseline as its one commit, as in the models' copy."""
        shutil.copytree(Path(source.folder, ".git"), self._project / ".git", ignore=lambda *_: ["objects"])
        (info := self._project / ".git/objects/info").mkdir(parents=True)
        (info / "alternates").write_bytes(os.fsencode(_objects_of(source)) + b"\n")

    def _is_inert(self, path: bytes) -> bool:
        file = self._project / os.fsdecode(path)
        data = file.read_bytes() if file.is_file() and not file.is_symlink() else b""
        return kind_of(path, self._files[path][0], len(data), data).treatment == "inert"


def _paths_named(names: Sequence[str]) -> set[bytes]:
    return {path for name in names if (path := named_path(name))}


def _can_write(path: bytes, entry: TreeEntry) -> bool:
    return entry[0] != SUBMODULE and can_check_out(path) and not _ODD_STEP.search(path)


def _objects_of(source: Copy) -> str:
    return os.path.join(source.folder, ".git", "objects")


def _is_real(folder: Path, name: str) -> bool:
    return (folder / name).is_dir() and not is_link(folder / name)


def _size_of(folder: Path) -> int:
    files = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sum(os.lstat(file).st_size for file in files)
