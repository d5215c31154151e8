"""Finds programs, and starts them with no window."""

import os
import subprocess
import sys
from collections.abc import Iterable

# A host without a console would otherwise flash a window for every git call.
CREATION_FLAGS: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)
GIT = "git.exe" if sys.platform == "win32" else "git"  # a batch file would have its arguments parsed again


def find_program(name: str, search_path: Iterable[str] | None = None) -> str | None:
    """Finds a program on PATH, but never in the current folder, which may be the project under review.

    `shutil.which` looks there first on Windows, and follows a relative entry of PATH on every system.
    """
    folders = [""] if os.path.dirname(name) else filter(os.path.isabs, search_path or os.get_exec_path())
    candidates = (os.path.join(folder, name + ending) for folder in folders for ending in _endings(name))
    runnable = (path for path in candidates if os.path.isfile(path) and os.access(path, os.X_OK))
    return next(map(os.path.abspath, runnable), None)


def _endings(name: str) -> list[str]:
    if sys.platform != "win32":
        return [""]
    known = [*filter(None, os.environ.get("PATHEXT", "").lower().split(";"))] or [".exe", ".cmd"]
    return [""] if name.lower().endswith((".exe", *known)) else known
