"""The paths that commands may read, with the rules that every one of them has to pass.

Invariants:
- No entry contains a private folder: the project, the home folder or our state.
- The change under review decides where the project's links lead, so none of them is followed.
- Codex mounts an entry at the path that names it. So a path that leads through a link is listed as it is
  spelled, for the programs that name it so, and also as it really is.
"""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache

from codex_workflow.system.paths import GLOB
from codex_workflow.system.toolchains import ALWAYS_READABLE


def is_inside(path: str, folder: str) -> bool:
    """Also true of the folder itself."""
    return (os.path.normcase(path) + os.sep).startswith(os.path.normcase(folder).rstrip(os.sep) + os.sep)


def make_link(path: str, target: str) -> None:
    with suppress(OSError):  # it exists, or this user may not make links
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.symlink(target, path)


class AllowList:
    def __init__(self, root: str, private: Sequence[str], aliases: str) -> None:
        """`aliases` is a folder that no command can write to. See `seen` for its use."""
        self._root, self._private = root, private
        self._seen_root = aliases if GLOB.search(root) else root
        self._paths: set[str] = set()
        self._resolve = cache(self._follow_links)

    def locate(self, path: str) -> str:
        """Resolves the links in `path` until it enters the project.

        Links inside the project are not followed.
        """
        path = os.path.normpath(path)
        return self._resolve(path) if os.path.exists(path) else path

    def holds_private(self, path: str) -> bool:
        return any(is_inside(folder, path) for folder in self._private)

    def add(self, path: str) -> bool:
        """Allow reading a path outside the project. Returns False if the rules forbid it."""
        if not (os.path.isabs(path) and os.path.exists(path)):
            return False
        spellings = {os.path.normpath(path), self.locate(path)}
        if any(is_inside(each, self._root) or self.holds_private(each) for each in spellings):
            return False
        self._paths |= spellings
        return True

    def add_parts(self, folder: str, parts: Iterable[str]) -> None:
        """Allows reading these entries of a folder outside the project, except links that lead out of it."""
        for path in (os.path.join(folder, part) for part in parts):
            if is_inside(self.locate(path), self.locate(folder)):
                self.add(path)

    def add_from_project(self, name: str) -> bool:
        """Allow reading a path in the project.

        No link is accepted, except an environment's lib64 to its lib.
        """
        path = os.path.normpath(os.path.join(self._root, name))
        real = os.path.realpath(path)
        plain = real == path or (os.path.basename(path), real) == ("lib64", path.removesuffix("64"))
        if not (plain and os.path.exists(path)) or self.holds_private(real):
            return False
        self._paths.add(self.seen(name))
        return True

    def seen(self, name: str) -> str:
        """The path at which commands find `name`, a path in the project.

        Usually that is its real path. If the project's path has a character such as `[`, which Codex would
        read as a pattern, it is a link in the `aliases` folder.
        """
        return os.path.normpath(os.path.join(self._seen_root, name))

    def covers(self, path: str) -> bool:
        return any(is_inside(path, folder) for folder in (*ALWAYS_READABLE, *self._paths))

    def entries(self) -> tuple[str, ...]:
        """The fewest paths that cover all that is allowed, in a fixed order."""
        kept: list[str] = []
        for path in sorted(self._paths, key=lambda path: path.split(os.sep)):
            if path.isprintable() and not (self._is_system(path) or (kept and is_inside(path, kept[-1]))):
                kept.append(path)
        return tuple(kept)

    def make_aliases(self) -> None:
        if self._seen_root != self._root:
            for path in self.entries():
                if is_inside(path, self._seen_root):
                    make_link(path, self._root + path[len(self._seen_root) :])

    def _is_system(self, path: str) -> bool:
        """Whether `path` is readable anyway, as part of the system.

        A private folder inside a system folder is denied as a whole, so what is in it still needs an entry.
        """
        return any(
            is_inside(path, system)
            and not any(is_inside(path, folder) and is_inside(folder, system) for folder in self._private)
            for system in ALWAYS_READABLE
        )

    def _follow_links(self, path: str) -> str:
        parent, name = os.path.split(path)
        if parent == path:
            return path
        parent = self._resolve(parent)
        if is_inside(parent, self._root):
            return self._root if name == os.pardir else os.path.normpath(os.path.join(parent, name))
        path = os.path.normpath(os.path.join(parent, name))
        return self._resolve(os.path.join(parent, os.readlink(path))) if os.path.islink(path) else path
