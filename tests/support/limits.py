"""What a system cannot do, as marks that skip a test there and say why."""

import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

WINDOWS = sys.platform == "win32"
WINE = WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version")
ACCESS = "read" if WINDOWS else "run"


def make_junction(path, target):
    import _winapi

    _winapi.CreateJunction(str(target), str(path))


def _can_make(make):
    """Wine reports success for a symbolic link, and makes nothing."""
    with tempfile.TemporaryDirectory() as folder:
        os.mkdir(target := Path(folder, "target"))
        try:
            make(Path(folder, "link"), target)
        except (OSError, ImportError):
            return False
        return Path(folder, "link").exists()


def _git_is_whole():
    return not WINDOWS or b".windows." in subprocess.check_output(["git", "version"])


def _git_has_sh():
    """Git for Windows brings its own, and a plain MinGW git looks on PATH."""
    return _git_is_whole() or shutil.which("sh")


def _needs(present, limit):
    return pytest.mark.skipif(not present, reason=limit)


CAN_LINK = _can_make(Path.symlink_to)

needs_links = _needs(CAN_LINK, "Wine makes no symbolic links, and Windows only with a special right")
needs_junctions = _needs(_can_make(make_junction), "only Windows has junctions, and Wine makes none")
needs_whole_git = _needs(
    _git_is_whole(), "a plain MinGW git, as under Wine, lacks core.longpaths, iconv and PCRE"
)
needs_modes = _needs(not WINDOWS, "Windows has no file modes or named pipes on disk")
needs_git_sh = _needs(_git_has_sh(), "plain MinGW git, as under Wine, has no sh for hooks, filters or clones")
needs_sh = _needs(not WINDOWS, "Windows has no /bin/sh, and runs no script as a program")
needs_signals = _needs(not WINDOWS, "Windows has no POSIX signals")
needs_ctrl_break = _needs(not WINE, "on Ctrl-Break, Wine ends a process without calling its handler")
needs_long_polling = _needs(not WINE, "Wine keeps a descriptor for each stat of a locked file, and runs out")
needs_terminal = _needs(not WINDOWS, "Python has no pseudo-terminals on Windows")
needs_sandbox = _needs(not WINDOWS, "Codex's sandbox for Windows fails the probe, so models get no shell")
needs_posix_names = _needs(not WINDOWS, "Windows refuses such file names")
needs_any_name = _needs(sys.platform == "linux", "Windows and macOS refuse such file names")
needs_linux_sandbox = _needs(sys.platform == "linux", "only on Linux is Codex's sandbox made of mounts")
needs_deleting_open_files = _needs(not WINDOWS, "Windows does not let an open file go")
needs_windows = _needs(WINDOWS, "only Windows does this")
