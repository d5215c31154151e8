"""One slot of the pool: a copy, a scratch folder, and a manifest of what the copy's repository holds.

Invariants:
- The manifest is removed before anything changes and written after everything has. So a slot that a kill or
  a full disk interrupted has none, and is built again from nothing.
- Even with a manifest, git compares every file with the content that is wanted before a model sees it.
- A check never gets the copy, but a folder of its own: see check_folder.py.
- A manifest is trusted only while nothing in the copy's `.git` has been touched, since git would not notice.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from codex_workflow.workflow.spelling import path_name
from codex_workflow.workspace.copy.dependencies import Dependencies, find_dependencies
from codex_workflow.workspace.copy.filling import Filler, Shown, secret_content
from codex_workflow.workspace.copy.numbered import NumberedFolder
from codex_workflow.workspace.copy.version_files import add_version_files
from codex_workflow.workspace.git.patterns import secret_paths
from codex_workflow.workspace.git.process import Git
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError

_FORMAT = 2  # of a copy and its manifest; one of another format is built again
_MAX_PACKS = 16  # each new baseline adds a pack and removes none, so at this many the copy is built again


@dataclass(frozen=True)
class Copy:
    root: str  # the project that it is a copy of
    folder: str
    scratch: str
    private: tuple[str, ...]  # the project, the home folder and our state: no command may see into them
    guard: str  # a file of ours that always exists, for the one `deny` entry that a sandbox needs
    dependencies: Dependencies
    absent: tuple[str, ...]  # files that are not secret, but could not be put there
    git: Git
    masked: tuple[str, ...] = ()  # files in which credentials are masked

    def as_project_paths(self, json_text: str) -> str:
        """An answer with the paths of this copy, or of an earlier round's, turned into the project's."""
        folders = Path(self.folder).parents[1].as_posix(), self.root
        pool, root = (json.dumps(folder, ensure_ascii=False)[1:-1] for folder in folders)
        steps = (*map(re.escape, pool.split("/")), r"\d+", r"project\b")
        return re.sub(r"[/\\]+".join(steps), lambda _: root, json_text, flags=re.IGNORECASE)


class Slot(NumberedFolder):
    def __init__(self, pool: Path, number: int) -> None:
        super().__init__(pool, number)
        self._project = self._path / "project"

    def fill(
        self,
        workspaces: Workspaces,
        root: str,
        baseline: str,
        content: str,
        secrets: Sequence[str],
        readable: Sequence[str],
        state_dir: Path,
    ) -> Copy:
        self._note_use(root, self.last_use().size)
        self.put_away()
        trees = bytes.fromhex(baseline), bytes.fromhex(content)
        with workspaces.archive(root, content, secrets, baseline) as archive:
            is_secret = secret_paths(secrets)
            archive.secret_ids |= secret_content(archive, is_secret, *trees)
            # The secret rules decide what the copy's repository may contain. If they change, it is built
            # again.
            hidden = tuple(secrets), sorted(archive.secret_ids), archive.masker().key
            rules = sha256(repr((root, hidden)).encode()).hexdigest()
            filler = Filler(archive, is_secret, self._project)
            base, files = self._update(filler, rules, *trees) or self._build(filler, *trees)
            ignored, repos = archive.store.ignored(trees[1])[0], archive.repos
        ours = (state_dir, self._path.parents[1])
        private = tuple(dict.fromkeys((root, os.path.realpath(Path.home()), *map(str, ours))))
        self._scratch.mkdir()
        folder = self._project
        folders = str(folder), str(self._scratch)
        dependencies = find_dependencies(root, list(map(os.fsdecode, ignored)), *folders, private, readable)
        add_ignored_files(workspaces, root, ignored, secrets, folder, dependencies.links)
        self._note_use(root, base.size + files.size)
        self._write_manifest(rules, base)
        absent = tuple(sorted(map(path_name, files.absent)))
        masked = tuple(sorted(map(path_name, files.masked)))
        return Copy(
            root, *folders, private, str(self._use), dependencies, absent, repos.isolated(folder), masked
        )

    def put_away(self) -> None:
        """Keep only a copy that is known to be whole."""
        self._keep_only(*((self._project, self._manifest) if self.is_whole() else ()))

    def _update(
        self, filler: Filler, rules: str, baseline: bytes, content: bytes
    ) -> tuple[Shown, Shown] | None:
        """None if the copy cannot be brought up to date, and has to be built."""
        committed = self._read_manifest(rules)
        self._manifest.unlink(missing_ok=True)
        with suppress(OSError, WorkflowError):  # if the cause is not in this copy, the rebuild reports it
            if committed and len(list(self._project.glob(".git/objects/pack/*.pack"))) < _MAX_PACKS:
                return filler.fill(committed, baseline, content)
        return None

    def _build(self, filler: Filler, baseline: bytes, content: bytes) -> tuple[Shown, Shown]:
        self.put_away()
        filler.create()
        return filler.fill(filler.nothing(), baseline, content)

    def _seal(self, rules: str) -> str:
        """A hash of the rules and of the size and time of every file in the copy's `.git`."""
        files = (Path(folder, name) for folder, _, names in os.walk(self._project / ".git") for name in names)
        stamps = sorted((str(file), (info := file.lstat()).st_size, info.st_mtime_ns) for file in files)
        return sha256(repr((_FORMAT, rules, stamps)).encode()).hexdigest()

    def _read_manifest(self, rules: str) -> Shown | None:
        try:
            theirs, source, tree, secret, absent, masked, size = json.loads(self._manifest.read_bytes())
        except (OSError, ValueError):
            return None
        if theirs != self._seal(rules):
            return None
        return Shown(
            source=bytes.fromhex(source),
            tree=bytes.fromhex(tree),
            secret=frozenset(map(bytes.fromhex, secret)),
            absent=frozenset(map(bytes.fromhex, absent)),
            masked={bytes.fromhex(name): bytes.fromhex(oid) for name, oid in masked.items()},
            size=size,
        )

    def _write_manifest(self, rules: str, shown: Shown) -> None:
        """The write need not be atomic: half a manifest is not JSON, and so counts as none."""
        secret, absent = (list(map(bytes.hex, paths)) for paths in (shown.secret, shown.absent))
        masked = {path.hex(): oid.hex() for path, oid in shown.masked.items()}
        fields = [self._seal(rules), shown.source.hex(), shown.tree.hex(), secret, absent, masked, shown.size]
        self._manifest.write_text(json.dumps(fields))


def add_ignored_files(
    workspaces: Workspaces,
    root: str,
    ignored: Sequence[bytes],
    secrets: Sequence[str],
    folder: Path,
    links: Mapping[str, str],
) -> None:
    """Adds what a copy needs of the files that git ignores: version modules, and links to dependencies."""
    versions = [*add_version_files(workspaces, root, ignored, secrets, folder)]
    _exclude(folder, [*versions, *_link(folder, links)])


def _link(copy: Path, links: Mapping[str, str]) -> Iterator[str]:
    """Makes the links and yields their names.

    A link never replaces a file of the content, and is never made in a folder that a link leads to.
    """
    usable = dict[Path, bool]()
    for name, target in links.items():
        path = copy / name
        if path.parent not in usable:
            usable[path.parent] = os.path.realpath(path.parent) == str(path.parent)
        with suppress(OSError):  # it exists, or this user may not make links
            if usable[path.parent]:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.symlink_to(target)
                yield name


def _exclude(copy: Path, names: Iterable[str]) -> None:
    """Has git ignore the files that we added, so that it does not take them for part of the change."""
    lines = (b"/" + re.sub(rb"([\\*?\[ ])", rb"\\\1", os.fsencode(name)) + b"\n" for name in names)
    (copy / ".git/info/exclude").write_bytes(b"".join(lines))
