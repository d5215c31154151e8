"""Makes Python import the copy's code wherever it was set up to import the project's.

This file is not imported here. It is written to a folder on PYTHONPATH as `sitecustomize`, with a call of
`start` at its end, so it runs in the project's own Python, which may be as old as 3.7. By then the editable
installs have been loaded, so each environment is corrected by itself and keeps its order of imports.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder


def start(root: str, copy: str) -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [path for path in sys.path if path != here]
    try:
        _Redirection(root, copy).apply()
    finally:
        # Homebrew and Debian have a `sitecustomize` of their own, which this one hides.
        spec = PathFinder.find_spec("sitecustomize")
        if spec and spec.loader:
            from importlib.util import module_from_spec

            spec.loader.exec_module(module_from_spec(spec))


class _Redirection:
    def __init__(self, root: str, copy: str) -> None:
        self._root, self._copy = root, copy
        self._sites = [path for path in sys.path if path.endswith("-packages") and os.path.isdir(path)]
        # An environment, and the folder of the copies, can both lie inside the project.
        self._unmoved = [os.path.dirname(copy), *(os.path.join(sys.prefix, n) for n in ("lib", "lib64"))]
        self._found: list[str] = []  # what the editable installs lead to in the copy

    def apply(self) -> None:
        sys.path[:] = map(self._move, sys.path)
        self._correct_finders()
        for site in self._sites:
            names = sorted(os.listdir(site))
            for name in names:
                if name.endswith(".pth"):
                    self._add_paths(os.path.join(site, name))
            for name in names:
                if name.endswith(".dist-info"):
                    self._add_source(site, os.path.join(site, name, "direct_url.json"))

    def _move(self, path: str) -> str:
        if not _is_inside(path, self._root) or any(_is_inside(path, kept) for kept in self._unmoved):
            return path
        return self._copy + path[len(self._root) :]

    def _correct_finders(self) -> None:
        """Redirects the import finders of setuptools, and of `editables`, which hatchling and PDM use."""
        for name, module in list(sys.modules.items()):
            tables = []
            if name.startswith("__editable__"):
                tables = [getattr(module, "MAPPING", {}), getattr(module, "NAMESPACES", {})]
            elif name == "editables.redirector":
                tables = [module.RedirectingFinder._redirections]
            for table in tables:
                for key, value in table.items():
                    paths = [self._move(path) for path in ([value] if isinstance(value, str) else value)]
                    table[key] = paths[0] if isinstance(value, str) else paths
                    self._found += paths

    def _add_paths(self, pth_file: str) -> None:
        """Python has skipped the project's folders in this file, because they do not exist in the sandbox."""
        for line in _read(pth_file).splitlines():
            if line.strip() and not line.startswith(("#", "import ", "import\t")):
                path = self._move(os.path.normpath(os.path.join(os.path.dirname(pth_file), line.rstrip())))
                self._found.append(path)
                if _is_inside(path, self._copy) and path not in sys.path:
                    sys.path.append(path)

    def _add_source(self, site: str, record: str) -> None:
        """Puts the copy's source ahead of `site`, for a package that was installed from the project.

        A plain `pip install .` leaves a duplicate of the code as it was then, which must not be tested. The
        same is done for an editable install that leads nowhere in the copy, such as one through `build/`.
        """
        text = _read(record)
        if '"dir_info"' not in text:
            return
        import json
        from urllib.parse import unquote

        origin = json.loads(text)
        folder = self._move(os.path.normpath(unquote(origin["url"][len("file://") :])))
        # A finder names a lone module without its suffix.
        found = (path for path in self._found if os.path.exists(path) or os.path.exists(f"{path}.py"))
        redirected = any(_is_inside(path, folder) and not _is_inside(path, site) for path in found)
        if _is_inside(folder, self._copy) and not (origin["dir_info"].get("editable") and redirected):
            source = os.path.join(folder, "src")
            sys.path.insert(sys.path.index(site), source if os.path.isdir(source) else folder)


def _is_inside(path: str, folder: str) -> bool:
    return os.path.normcase(path + os.sep).startswith(os.path.normcase(folder + os.sep))


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""
