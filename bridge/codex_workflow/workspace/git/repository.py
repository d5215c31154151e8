"""One repository, or one folder without git, and the read-only questions that we ask git about it."""

import os
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

from codex_workflow.system.disk import ignores_case, on_disk
from codex_workflow.system.paths import private_dir
from codex_workflow.workflow.spelling import path_name
from codex_workflow.workspace.git.listings import Listing, Status, unexpected
from codex_workflow.workspace.git.process import NO_FILE, Git, GitRefused, require_git
from codex_workflow.workspace.recent import Recent
from codex_workflow_protocol.errors import WorkflowError

_LISTING_BYTES = 24 << 20  # the index and HEAD of a repository of 80,000 files

_STATUS = (
    *("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"),
    *("--ignored=matching", "--ignore-submodules=all"),
)
# The ignore rules for a folder without git, which seldom has a .gitignore. A review still lists the paths
# that they leave out.
_PLAIN_EXCLUDES = "node_modules/\n__pycache__/\n.venv/\nvenv/\n.tox/\n.*_cache/\n.hg/\n.svn/\n.DS_Store\n"


class Layout(NamedTuple):
    top: str
    algorithm: str
    git_dir: str
    common_dir: str

    @property
    def repository(self) -> str:
        """One name for all worktrees: the first of them, or the git folder itself if it lies apart."""
        folder, name = os.path.split(os.path.realpath(self.common_dir))
        return folder if name == ".git" else os.path.join(folder, name)


def has_git(folder: str) -> bool:
    """Sandboxes leave empty `.git` folders behind as mount points. Those are not damaged repositories."""
    marker = os.path.join(folder, ".git")
    try:
        return bool(os.listdir(marker))
    except OSError:
        return os.path.lexists(marker)


def read_optional(path: str | bytes) -> bytes:
    """A small file of rules, or nothing."""
    try:
        if not os.path.isfile(path):
            return b""
        with open(path, "rb") as file:
            return file.read(1 << 20)
    except OSError:
        return b""


class Repositories:
    """Opens repositories, and remembers what cannot have changed since they were last opened."""

    def __init__(self, home: Path, checkpoint: Callable[[], None], read_only: bool = False) -> None:
        self.home, self._read_only = home, read_only
        self.checkpoint = checkpoint
        self._layouts = Recent[Layout](256)
        self.listings = Recent[Listing](_LISTING_BYTES, lambda listing: listing.size + 4096)
        # Those of `listings` that list exactly the files of a tree, by the tree's id.
        self.indexes = WeakValueDictionary[bytes, Listing]()
        self.large_file_ids = Recent[bytes](4096)
        self.small_blobs = Recent[bytes](4 << 20, len)

    def top(self, folder: str) -> str:
        """The workspace that holds `folder`."""
        require_git()
        for candidate in (folder, *map(str, Path(folder).parents)):
            if has_git(candidate):
                return self._layout(candidate).top
        return folder

    def repository_of(self, folder: str) -> str:
        return self._layout(folder).repository if has_git(folder) else folder

    def open(self, folder: str, algorithm: str | None = None) -> "Repository":
        """Opens `folder`. A repository that does not use the hash `algorithm` is opened as a plain folder."""
        if has_git(folder):
            layout = self._layout(folder)
            if algorithm in (None, layout.algorithm):
                return Repository(self, self._git(folder), layout, versioned=True)
        git = self.private(algorithm or "sha1")
        env = {"GIT_DIR": git.folder, "GIT_WORK_TREE": folder}
        layout = Layout(folder, algorithm or "sha1", git.folder, git.folder)
        return Repository(self, Git(folder, self.checkpoint, env), layout, versioned=False)

    def private(self, algorithm: str) -> Git:
        """An empty repository of ours, where none of the user's settings apply. It is made on first use."""
        folder = self.home / algorithm
        if not (folder / "HEAD").exists():
            self._create_private(folder, algorithm)
        return self._unconfigured(folder, {"GIT_DIR": str(folder)}, {"core.bare": "true"})

    def reader(self, algorithm: str, object_dir: str) -> Git:
        """A repository in which to read objects.

        This is ours, unless ours does not exist yet and this process may not write. Then it is the user's.
        """
        if self._read_only and not (self.home / algorithm / "HEAD").exists():
            folder = Path(object_dir).parent
            return self._unconfigured(folder, {"GIT_DIR": str(folder)}, {})
        return self.private(algorithm)

    def isolated(self, work_tree: Path) -> Git:
        """Git in a repository of ours that has working files."""
        return self._unconfigured(work_tree, {"GIT_DIR": ".git", "GIT_WORK_TREE": "."}, {})

    def _create_private(self, folder: Path, algorithm: str) -> None:
        """Several processes may do this at once, so each file is renamed into place, and HEAD comes last."""
        private_dir(self.home.parent)
        for name in ("objects", "refs", "info"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        config = f"[core]\nrepositoryformatversion=1\n[extensions]\nobjectformat={algorithm}\n"
        if os.name == "nt":
            config += "[core]\nfilemode=false\n"
        files = {"config": config, "info/exclude": _PLAIN_EXCLUDES, "HEAD": "ref: refs/heads/main\n"}
        for name, text in files.items():
            draft = folder / os.urandom(8).hex()
            draft.write_bytes(text.encode())
            with suppress(FileExistsError):  # on Windows, where another process may have it open by now
                draft.rename(folder / name)
            draft.unlink(missing_ok=True)

    def _unconfigured(self, folder: Path, env: dict[str, str], config: dict[str, str]) -> Git:
        env |= {"GIT_CONFIG_GLOBAL": NO_FILE, "GIT_CONFIG_NOSYSTEM": "1"}
        env |= {"GIT_CONFIG_COUNT": "0", "GIT_ATTR_NOSYSTEM": "1"}
        return Git(str(folder), self.checkpoint, env, config | {"core.attributesFile": NO_FILE})

    def _git(self, folder: str) -> Git:
        # The ceiling stops git from passing over a damaged repository to the one around it.
        return Git(folder, self.checkpoint, {"GIT_CEILING_DIRECTORIES": os.path.dirname(folder)})

    def _layout(self, folder: str) -> Layout:
        marker = os.path.join(folder, ".git")
        identity = folder, read_optional(marker), read_optional(os.path.join(marker, "config"))
        return self._layouts.get(identity, lambda: self._locate(folder))

    def _locate(self, folder: str) -> Layout:
        questions = ("--show-toplevel", "--show-object-format", "--git-dir", "--git-common-dir")
        lines = os.fsdecode(self._git(folder).run("rev-parse", "--path-format=absolute", *questions))
        answers = lines.split("\n")[:-1]
        if len(answers) != len(questions):
            raise unexpected("repository location")
        if not os.path.samefile(answers[0], folder):
            raise WorkflowError(
                "git_failed",
                f"The repository in {path_name(os.fsencode(folder))} sets core.worktree to another folder, "
                "which is not supported. Run `git config --unset core.worktree` there, and retry.",
            )
        return Layout(os.path.realpath(answers[0]), *answers[1:])


class Repository:
    """An instance lives for one call, so what it caches is as fresh as that call."""

    def __init__(self, owner: Repositories, git: Git, layout: Layout, versioned: bool) -> None:
        self.owner = owner
        self.git = git
        self.layout = layout
        self.versioned = versioned
        self.folder = git.folder
        self.algorithm = layout.algorithm
        self.objects_dir = os.path.join(layout.common_dir, "objects")
        self.index_file = os.path.join(layout.git_dir, "index")
        self._config: dict[str, str] | None = None

    def temporary_index(self) -> str | None:
        """The temporary index that git gives a pre-commit hook, as for `git commit -a`, if there is one."""
        named = os.path.join(self.folder, os.environ.get("GIT_INDEX_FILE", "index"))
        folder, name = os.path.split(named)
        # A hook of another repository may have set the variable.
        is_ours = os.path.realpath(folder) == os.path.realpath(self.layout.git_dir)
        return named if is_ours and name != "index" else None

    def at(self, path: bytes) -> bytes:
        return on_disk(self.folder, path)

    def folder_at(self, path: bytes) -> str:
        """The folder's location without the long-path prefix of `at`, since git needs the usual spelling."""
        return os.path.join(self.folder, *os.fsdecode(path).split("/"))

    def nested(self, path: bytes) -> "Repository":
        return self.owner.open(self.folder_at(path), self.algorithm)

    def is_our_worktree(self, path: bytes) -> bool:
        """Whether `path` is a worktree of this repository.

        Its `.git` file says so even after it has been pruned.
        """
        folder = self.folder_at(path)
        named = os.fsdecode(read_optional(os.path.join(folder, ".git")).strip().removeprefix(b"gitdir: "))
        worktrees = os.path.dirname(os.path.realpath(os.path.join(folder, named)))
        return bool(named) and worktrees == os.path.realpath(
            os.path.join(self.layout.common_dir, "worktrees")
        )

    def other_worktrees(self) -> list[str]:
        """The folders of the repository's other worktrees. Some of them may be gone."""
        if not self.versioned:
            return []
        folders = {self.layout.repository}
        for record in Path(self.layout.common_dir, "worktrees").glob("*/gitdir"):
            # It names the worktree's `.git` file, by an absolute path or by one relative to the record.
            marker = record.parent / os.fsdecode(read_optional(str(record)).strip())
            folders.add(os.path.realpath(marker.parent))
        return sorted(folders - {self.folder})

    def is_our_clone(self, path: bytes) -> bool:
        """Whether the repository at `path` was cloned from this one, or from where this one was."""
        ours = {self.folder, self.layout.repository, *self._remotes()}
        return self.versioned and not ours.isdisjoint(self.nested(path)._remotes())

    def _remotes(self) -> set[str]:
        urls = (url for key, url in self.config.items() if key.startswith("remote.") and key.endswith(".url"))
        plain = (url.removeprefix("file://").rstrip("/").removesuffix(".git").rstrip("/") for url in urls)
        return {os.path.realpath(url) if os.path.isabs(url) else url for url in plain}

    @property
    def is_partial(self) -> bool:
        return any(key.endswith((".promisor", ".partialclone")) for key in self.config)

    def ignores(self, folder: str) -> bool:
        try:
            return bool(self.git.run("check-ignore", "--", os.path.join(folder, "")))
        except GitRefused:
            return False

    @property
    def config(self) -> Mapping[str, str]:
        """Git's settings by key. Those made outside the repository are also under `user:<key>`."""
        # Not a cached_property, which on Python 3.11 makes every thread wait for this one's git.
        if self._config is None:
            fields = os.fsdecode(self.git.run("config", "--list", "-z", "--show-scope")).split("\0")
            self._config = {}
            for scope, record in zip(fields[::2], fields[1::2], strict=False):
                key, has_value, value = record.partition("\n")
                self._config[key] = value if has_value else "true"
                if scope in ("system", "global"):
                    self._config[f"user:{key}"] = value
        return self._config

    def enabled(self, key: str, default: bool = False) -> bool:
        value = self.config.get(key)
        return default if value is None else value.lower() not in ("", "false", "no", "off", "0")

    def user_rules(self, key: str, default_name: str) -> bytes:
        """The user's own ignore or attributes file, which applies to all their repositories."""
        home = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
        path = self.config.get(key, os.path.join(home, "git", default_name))
        return read_optional(os.path.join(self.folder, os.path.expanduser(path)))

    def survey(self) -> tuple[Listing, Status]:
        """The index, and how the working files differ from that same index."""
        # Switch off every filter, or `git status` would run the programs that the repository's settings name.
        config = {
            f"{key.rpartition('.')[0]}.{setting}": value
            for key in self.config
            if key.startswith("filter.") and key.count(".") > 1
            for setting, value in (("clean", ""), ("process", ""), ("required", "false"))
        }
        if self.versioned and not ignores_case(self.folder):
            config["core.ignoreCase"] = "false"  # or a new `A` hides behind a tracked `a`
        git = self.git.using({"GIT_INDEX_FILE": self.index_file}, config)
        for _ in range(5):
            version = self._index_version()
            key = (self.algorithm, version)
            with git.running(*_STATUS) as output:
                index = self.owner.listings.peek(key) or Listing(
                    self.algorithm, git.run("ls-files", "-z", "--stage", "-v") if version else b""
                )
                status = output()
            if self._index_version() == version:
                if not index.unwatched:
                    self.owner.indexes[index.tree] = index
                return self.owner.listings.put(key, index), Status.parse(status)
        raise WorkflowError("busy", "Another git command keeps rewriting the index. Retry when it is done.")

    def commit_listing(self, commit: str) -> Listing:
        def read() -> Listing:
            if self.owner.indexes:  # with nothing staged, the index lists the very files of HEAD
                tree = self.git.run("rev-parse", "--verify", "--end-of-options", commit + "^{tree}")
                if index := self.owner.indexes.get(bytes.fromhex(tree.decode())):
                    return index
            return Listing(self.algorithm, self.git.run("ls-tree", "-r", "-z", "--full-tree", commit))

        return self.owner.listings.get(commit, read)

    def resolve(self, name: str) -> str | None:
        """The commit that `name` stands for, if there is one."""
        if not (self.versioned and name.isprintable() and len(name) < 1000):
            return None
        try:
            found = self.git.run("rev-parse", "--verify", "-q", "--end-of-options", name + "^{commit}")
        except GitRefused:
            return None
        return found.decode().strip() if found.strip().isalnum() else None

    def _index_version(self) -> Hashable:
        """A value that changes with the index: git replaces the file, and ends it with a checksum."""
        try:
            with open(self.index_file, "rb") as file:
                info = os.fstat(file.fileno())
                file.seek(max(0, info.st_size - 32))
                return self.index_file, info.st_ino, info.st_mtime_ns, info.st_size, file.read()
        except FileNotFoundError:
            return None
