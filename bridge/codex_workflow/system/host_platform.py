"""Where hosts keep their settings, whether a host's process still runs, and what Codex's sandbox needs."""

import os
import sys
from pathlib import Path

# On Windows, Codex denies a path by adding a permanent entry to its access list, which then also applies when
# the user runs Codex themselves. Its network proxy needs accounts and firewall rules there, and Codex asks an
# administrator to set those up.
SANDBOX_CHANGES_THE_MACHINE = sys.platform == "win32"
# On Linux a sandbox has its own mounts and network, so it can reach no Unix socket of the machine's.
SANDBOX_HIDES_SOCKETS = sys.platform == "linux"


def _settings_root() -> Path:
    if sys.platform == "win32":
        return Path(os.environ.get("APPDATA") or Path.home() / "AppData" / "Roaming")
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def vscode_folder() -> Path:
    root = Path.home() / "Library" / "Application Support" if sys.platform == "darwin" else _settings_root()
    return root / "Code" / "User"


def vscode_program_folders() -> list[Path]:
    """Where VS Code's installers put the `code` command without always adding it to PATH."""
    if sys.platform == "darwin":
        inside = "Applications/Visual Studio Code.app/Contents/Resources/app/bin"
        return [Path("/", inside), Path.home() / inside]
    if sys.platform == "win32":
        places = {"LOCALAPPDATA": "Programs/Microsoft VS Code/bin", "PROGRAMFILES": "Microsoft VS Code/bin"}
        return [Path(os.environ[name], below) for name, below in places.items() if name in os.environ]
    return []


def zed_folder() -> Path:
    if sys.platform == "darwin":
        return Path.home() / ".config" / "zed"
    return _settings_root() / ("Zed" if sys.platform == "win32" else "zed")


def past_launchers(pid: int) -> int:
    """The process that really started us, given the id of our parent.

    On Windows our command and a virtual environment's python.exe are launchers, which last as long as we do.
    """
    if sys.platform == "win32":
        from codex_workflow.system import win32

        program, parent = win32.program_and_parent(pid)
        redirects = (
            sys.prefix != sys.base_prefix and Path(program).resolve() == Path(sys.executable).resolve()
        )
        if redirects or Path(program).name.lower() == "codex-workflow.exe":
            return past_launchers(parent)
    return pid


def is_running(pid: int) -> bool:
    """Works only for this user's processes. Another user's counts as not running."""
    try:
        if sys.platform == "win32":  # where `os.kill` ends the process, whatever the signal
            import _winapi

            handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid)
            try:
                return _winapi.WaitForSingleObject(handle, 0) == _winapi.WAIT_TIMEOUT
            finally:
                _winapi.CloseHandle(handle)
        os.kill(pid, 0)
    except OSError:
        return False
    return True
