"""What differs between platforms when running git and opening working files."""

import os
import subprocess
import sys

# A host without a console would otherwise flash a window for every git call.
CREATION_FLAGS: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)

_OPEN_FLAGS = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


def find_git() -> str | None:
    """Git on PATH, never in the current folder: Windows looks there first, and it may be the workspace."""
    name = "git.exe" if sys.platform == "win32" else "git"
    candidates = (os.path.join(folder, name) for folder in os.get_exec_path() if os.path.isabs(folder))
    return next((path for path in candidates if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def open_in_place(path: str | bytes, flags: int) -> int:
    """An `opener` that neither follows a link nor waits on a pipe put where a file just was."""
    return os.open(path, flags | _OPEN_FLAGS)
