"""Where state and settings live."""

import os
import sys
from pathlib import Path

_NAME = "codex-workflow"


def _home() -> Path | None:
    home = os.environ.get("CODEX_WORKFLOW_HOME")
    return Path(home).expanduser().absolute() if home else None


def state_dir() -> Path:
    if home := _home():
        return home
    import platformdirs  # only here: hooks run on every turn and this import is a fifth of their time

    return platformdirs.user_state_path(_NAME, appauthor=False)


def settings_file() -> Path:
    import platformdirs

    return (_home() or platformdirs.user_config_path(_NAME, appauthor=False)) / "config.toml"


def sandbox_scans(folder: str) -> bool:
    """Whether Codex's sandbox walks `folder` before each command, and gives up where it may not look."""
    return sys.platform == "linux" and os.path.isdir(folder)


def private_dir(path: Path) -> Path:
    """Create `path` for this user alone. On Windows, the profile folder's ACL does that."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if os.name == "posix" and path.stat().st_mode & 0o077:
        path.chmod(0o700)
    return path
