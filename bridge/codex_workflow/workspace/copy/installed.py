"""Finds the folders that package managers have filled, among what git ignores in a project."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from glob import iglob
from itertools import islice

_MAX_ENVIRONMENTS = 8  # each costs several mounts, and tox makes one for every version that it tests
_MAX_SIBLINGS = 32  # an ignored folder with more in it holds data or build output, not environments
# What each package manager leaves in a `vendor` folder.
_VENDORS = (
    ("composer/", "PHP"),
    ("bundle/", "Ruby"),
    ("modules.txt", "Go"),
    ("*/.cargo-checksum.json", "Rust"),
)


def is_environment(folder: str) -> bool:
    """Whether the folder is a Python environment, made by venv, virtualenv, uv or conda."""
    return any(os.path.exists(os.path.join(folder, mark)) for mark in ("pyvenv.cfg", "conda-meta"))


class Installed:
    """Every name is relative to the project and spelled with `/`. The shallowest comes first."""

    def __init__(self, root: str, ignored: Sequence[str]) -> None:
        self._root = root
        self.ignored = {name.removesuffix("/") for name in ignored}
        self._folders = [name[:-1] for name in ignored if name[-1] == "/" and "__pycache__" not in name]

    def ignores(self, name: str) -> bool:
        """Whether git ignores `name`, or everything in it.

        For a folder that has its own .gitignore, or a rule like `name/*`, git lists only the children.
        """
        parts = name.split("/")
        if any("/".join(parts[:end]) in self.ignored for end in range(1, len(parts) + 1)):
            return True
        with suppress(OSError):
            children = os.listdir(os.path.join(self._root, name))
            return bool(children) and all(f"{name}/{child}" in self.ignored for child in children)
        return False

    def environments(self) -> list[str]:
        marked = (posixpath.dirname(name) for name in self.ignored if name.endswith("pyvenv.cfg"))
        return self._environments_among({*marked, *self._folders})

    def nested_environments(self) -> list[str]:
        """The environments one level down in an ignored folder, where direnv and tox keep theirs."""
        tops = (name for name in self._folders if "/" not in name)
        return self._environments_among({child for name in tops for child in self._few_children(name)})

    def node_modules(self) -> list[str]:
        splits = (f"/{name}/".partition("/node_modules/") for name in self.ignored if "node_modules" in name)
        names = {f"{before}/node_modules"[1:] for before, found, _ in splits if found}
        return _shallowest_first({name for name in names if self.ignores(name)})

    def vendored(self) -> Iterator[tuple[str, str]]:
        """The folders that a package manager has filled, each with its language.

        Any other ignored `vendor` could hold anything.
        """
        for name in sorted(name for name in self._folders if "vendor" in name):
            if f"/{name}".endswith("/vendor/bundle"):
                yield name, "Ruby"
            elif posixpath.basename(name) == "vendor":
                folder = os.path.join(self._root, name)
                marked = (language for mark, language in _VENDORS if next(iglob(mark, root_dir=folder), None))
                if language := next(marked, None):
                    yield f"{name}/bundle" if language == "Ruby" else name, language

    def _environments_among(self, names: set[str]) -> list[str]:
        found = {name for name in names if is_environment(os.path.join(self._root, name))}
        return _shallowest_first(found)[:_MAX_ENVIRONMENTS]

    def _few_children(self, name: str) -> list[str]:
        with suppress(OSError), os.scandir(os.path.join(self._root, name)) as entries:
            children = [f"{name}/{entry.name}" for entry in islice(entries, _MAX_SIBLINGS + 1)]
            return children if len(children) <= _MAX_SIBLINGS else []
        return []


def _shallowest_first(names: set[str]) -> list[str]:
    return sorted(names, key=lambda name: (name.count("/"), posixpath.basename(name) != ".venv", name))
