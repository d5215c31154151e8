"""The links that stand for one `node_modules` in a copy.

Usually one link to the project's folder is enough. It is not if the project is a monorepo, whose own packages
are links back into the project, or if it uses Vite, which writes into `node_modules` as it starts. Then the
copy gets a real folder, with a link for each package.
"""

import os
from collections.abc import Iterator
from contextlib import suppress

from codex_workflow.workspace.copy.allow_list import is_inside

_WRITTEN = (".cache", ".tmp", ".vite", ".vite-temp")
_WRITERS = ("vite", "vitest")


def node_links(root: str, name: str, seen: str, copy: str, cache: str) -> dict[str, str]:
    """`name` is the folder in the project, and `seen` is where commands can read it."""
    folder = os.path.join(root, name)
    targets = dict(_packages(folder, ""))
    inner = {entry: target[len(root) + 1 :] for entry, target in targets.items() if is_inside(target, root)}
    leads_back = any("node_modules" not in path.split(os.sep) for path in inner.values())
    if not (leads_back or any(writer in targets for writer in _WRITERS)):
        return {name: seen}
    links = {entry: f"{seen}/{entry}" for entry in targets}
    links |= {entry: os.path.join(copy, path) for entry, path in inner.items()}
    for entry in _WRITTEN:
        links[entry] = os.path.join(cache, name, entry)
        if os.path.realpath(links[entry]) == os.path.normpath(links[entry]):  # a check may have left a link
            with suppress(OSError):
                os.makedirs(links[entry], exist_ok=True)
    return {f"{name}/{entry}": target for entry, target in links.items()}


def _packages(folder: str, prefix: str) -> Iterator[tuple[str, str]]:
    """Each package and program, with its target, which is empty unless it is a link."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                yield prefix + entry.name, os.path.normpath(os.path.join(folder, os.readlink(entry)))
            elif not prefix and (entry.name == ".bin" or entry.name.startswith("@")) and entry.is_dir():
                yield from _packages(entry.path, f"{entry.name}/")
            else:
                yield prefix + entry.name, ""
