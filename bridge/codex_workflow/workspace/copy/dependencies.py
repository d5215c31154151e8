"""What a command in a copy needs besides the copy: the project's installed dependencies, and toolchains.

This runs before every review, so it only looks at the disk, and starts no program.
"""

import os
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from codex_workflow.system.executables import find_program
from codex_workflow.system.host_platform import SANDBOX_HIDES_SOCKETS
from codex_workflow.system.toolchains import (
    ENVIRONMENT_PARTS,
    ENVIRONMENT_PROGRAMS,
    USUAL_PROGRAMS,
    toolchain_variables,
)
from codex_workflow.workspace.copy.allow_list import AllowList, is_inside
from codex_workflow.workspace.copy.installed import Installed, is_environment
from codex_workflow.workspace.copy.node_links import node_links
from codex_workflow.workspace.copy.programs import open_interpreter, open_toolchains, search_path
from codex_workflow_protocol.errors import WorkflowError

CACHE = ("home", ".cache")  # the steps from a scratch folder to where tools keep their caches


@dataclass(frozen=True)
class Dependencies:
    links: Mapping[str, str]  # symbolic links to make: a path relative to the copy, and its target
    readable: tuple[str, ...]  # absolute paths that commands may read
    environment: Mapping[str, str]
    installed: tuple[str, ...] = ()  # those of `readable` that hold the project's packages
    programs: tuple[str, ...] = ()  # the project's own folders on the PATH
    hides_sockets: bool = False  # no Unix socket of the machine's services can be seen from the sandbox
    packages: tuple[str, ...] = ()  # the ecosystems that the project has packages of, such as "Python"
    toolchains: tuple[str, ...] = ()  # those of the usual programs that commands will find


def find_dependencies(
    root: str,
    ignored: Sequence[str],
    copy: str,
    scratch: str,
    private: Sequence[str],
    readable: Sequence[str],
) -> Dependencies:
    """`ignored` is what git ignores in `root`, with a slash after a folder. `readable` is the setting."""
    # Codex puts mount points of its own at the top of a writable folder, so everything is one level down.
    home, temporary, python = (os.path.join(scratch, name) for name in (CACHE[0], "tmp", "python"))
    cache = os.path.join(scratch, *CACHE)
    for folder in (cache, temporary, python):
        os.makedirs(folder, exist_ok=True)
    startup = Path(__file__).with_name("python_startup.py").read_bytes()
    Path(python, "sitecustomize.py").write_bytes(startup + f"\n\nstart({root!a}, {copy!a})\n".encode())

    allowed = AllowList(root, private, aliases=os.path.join(os.path.dirname(scratch), "installed"))
    project = _Project(root, Installed(root, ignored), copy, allowed)
    project.add_python_environments()
    project.add_node_modules(cache)
    project.add_vendored()
    project.add_cargo_locks(cache)
    installed = allowed.entries()
    for setting in readable:
        project.add_readable(setting)
    open_toolchains(allowed, home)

    environment = {"HOME": home, "TMPDIR": temporary, "PYTHONPATH": python, "PATH": project.search_path()}
    if allowed.covers(os.path.join(java := os.environ.get("JAVA_HOME", ""), "bin")):
        environment["JAVA_HOME"] = java
    allowed.make_aliases()
    links = {name: target for name, target in project.links.items() if name.isprintable()}
    variables = toolchain_variables(cache) | project.variables | environment
    folders = tuple(path for path in installed if project.has_packages(path))
    # A folder in the `readable` setting may contain a socket.
    hides_sockets = SANDBOX_HIDES_SOCKETS and not readable
    # The copy's links to the project's own programs have not been made yet.
    searched = [*environment["PATH"].split(os.pathsep), *own_programs(root, ignored)]
    return Dependencies(
        links,
        allowed.entries(),
        variables,
        folders,
        tuple(project.programs),
        hides_sockets,
        tuple(dict.fromkeys(project.packages)),
        tuple(name for name in USUAL_PROGRAMS if find_program(name, searched)),
    )


def own_programs(root: str, ignored: Sequence[str]) -> list[str]:
    """The project's folders of installed programs, which come first on PATH for its checks."""
    installed = Installed(root, ignored)
    names = [posixpath.join(name, ENVIRONMENT_PROGRAMS) for name in installed.environments()[:1]]
    names += ["node_modules/.bin"] if "node_modules" in installed.node_modules() else []
    return [os.path.normpath(os.path.join(root, name)) for name in names]


class _Project:
    """Collects what the project's own folders add."""

    def __init__(self, root: str, installed: Installed, copy: str, allowed: AllowList) -> None:
        self._root, self._installed, self._copy, self._allowed = root, installed, copy, allowed
        self.programs: list[str] = []
        self.packages: list[str] = []
        self._homes = [allowed.seen("")]  # the folders in which its packages lie
        self.links: dict[str, str] = {}
        self.variables: dict[str, str] = {}

    def add_python_environments(self) -> None:
        """Adds the project's own environments, then an active one elsewhere, which may be for other work."""
        named = (os.environ.get(variable, "") for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"))
        active = [folder for folder in named if os.path.isabs(folder) and is_environment(folder)]
        inside = [name for name in map(self._name_of, active) if name is not None]
        names = dict.fromkeys((*inside, *self._installed.environments()))
        usable = [self._allowed.seen(name) for name in names if self._add_environment(name)]
        for folder in active:
            if self._name_of(folder) is None:
                self._allowed.add_parts(folder, ENVIRONMENT_PARTS)
                open_interpreter(self._allowed, folder)
                usable.append(folder)
                self._homes.append(folder)
        for name in self._installed.nested_environments():
            self._add_environment(name)
        if usable:
            self.packages.append("Python")
            self.programs.append(os.path.join(usable[0], ENVIRONMENT_PROGRAMS))
            is_venv = os.path.exists(os.path.join(usable[0], "pyvenv.cfg"))
            self.variables["VIRTUAL_ENV" if is_venv else "CONDA_PREFIX"] = usable[0]

    def add_node_modules(self, cache: str) -> None:
        for name in self._installed.node_modules():
            if self._allowed.add_from_project(name):
                self.packages.append("Node.js")
                self.links |= node_links(self._root, name, self._allowed.seen(name), self._copy, cache)
                if name == "node_modules":
                    self.programs.append(os.path.join(self._copy, name, ".bin"))
                    # Without this, an installed package that requires a workspace package would follow a link
                    # into the project, which it cannot read.
                    self.variables["NODE_PATH"] = os.path.join(self._copy, name)

    def add_vendored(self) -> None:
        for name, ecosystem in self._installed.vendored():
            if self._allowed.add_from_project(name):
                self.packages.append(f"{ecosystem} (in `vendor`)")
                self.links[name] = self._allowed.seen(name)
                if name == "vendor/bundle":  # Bundler's own config has this path, but may have credentials
                    self.variables["BUNDLE_PATH"] = self.links[name]
                elif (name, ecosystem) == ("vendor", "Go"):  # or an older module would download its packages
                    self.variables["GOFLAGS"] = "-mod=vendor"

    def add_cargo_locks(self, cache: str) -> None:
        """Cargo does nothing until it has a lock file, so one that git ignores gets a place to be written."""
        names = (name for name in self._installed.ignored if f"/{name}".endswith("/Cargo.lock"))
        for number, name in enumerate(sorted(names)):
            self.links[name] = os.path.join(cache, f"Cargo-{number}.lock")

    def add_readable(self, setting: str) -> None:
        path = os.path.normpath(os.path.join(self._root, os.path.expanduser(setting)))
        if self._allowed.holds_private(self._allowed.locate(path)):
            raise WorkflowError(
                "invalid_settings",
                f"The `readable` setting names {setting!r}, which holds the home folder, the project or "
                "codex-workflow's state. Name only the folders inside it that commands need.",
            )
        if (name := self._name_of(path)) is None:
            self._allowed.add(path)
        elif self._allowed.add_from_project(name):
            below = sorted(each for each in self._installed.ignored if each.startswith(f"{name}/"))
            for each in [name] if self._installed.ignores(name) else below:
                if not any(is_inside(link, each) for link in self.links):
                    self.links[each] = self._allowed.seen(each)
        elif self._installed.ignores(name) and os.path.exists(path):
            # It leads through a link. Commands can follow it only to a place that is readable by itself.
            self.links[name] = os.path.realpath(path)

    def has_packages(self, path: str) -> bool:
        return any(is_inside(path, home) for home in self._homes)

    def search_path(self) -> str:
        """The PATH for commands. A folder inside the project is replaced by the same folder in the copy."""
        folders = list(self.programs)
        for folder in search_path():
            if (name := self._name_of(folder)) is not None:
                folders.append(os.path.join(self._copy, name))
            elif self._allowed.covers(folder):
                folders.append(folder)
        return os.pathsep.join(folder for folder in dict.fromkeys(folders) if folder.isprintable())

    def _add_environment(self, name: str) -> bool:
        """Lets commands read a Python environment of the project, and returns whether any of it was allowed.

        Only subfolders that git ignores are allowed. Otherwise a pyvenv.cfg put in any folder would expose
        the source or the ignored files beside it.
        """
        # pip clones an editable dependency from another repository into the environment's `src`.
        wanted = (posixpath.join(name, part) for part in (*ENVIRONMENT_PARTS, "src"))
        parts = [p for p in wanted if self._installed.ignores(p) and self._allowed.add_from_project(p)]
        if not parts:
            return False
        shared = os.path.lexists(os.path.join(self._copy, name))
        self.links |= {link: self._allowed.seen(link) for link in (parts if shared else [name])}
        open_interpreter(self._allowed, os.path.join(self._root, name))
        return True

    def _name_of(self, path: str) -> str | None:
        """The path relative to the project, as git would spell it; None if it is outside."""
        located = self._allowed.locate(path)
        if not is_inside(located, self._root):
            return None
        return located[len(self._root) + 1 :].replace(os.sep, "/")
