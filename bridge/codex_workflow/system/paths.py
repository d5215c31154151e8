"""Where state and settings live."""

import os
import re
from pathlib import Path

from codex_workflow.system.disk import is_link, long_form

_NAME = "codex-workflow"

# Codex reads a path with these characters as a pattern, and refuses the whole sandbox profile.
GLOB = re.compile(r"[*?\[\]]")
_PLAIN = re.compile(r"(?a)[\w./\\:+-]+")


def _home() -> Path | None:
    home = os.environ.get("CODEX_WORKFLOW_HOME")
    return Path(home).expanduser().absolute() if home else None


def state_dir() -> Path:
    if home := _home():
        return home
    import platformdirs  # only here: hooks run on every turn and this import is a fifth of their time

    return platformdirs.user_state_path(_NAME, appauthor=False)


def plain_folder(state: Path) -> Path:
    """The folder for copies of projects: `state`, or a cache folder if build tools would trip over that path.

    On macOS the path of `state` has a space, which breaks `$(CURDIR)` in a Makefile and `import.meta.url`.
    """
    if _PLAIN.fullmatch(str(state)):
        return state
    from hashlib import sha256

    import platformdirs

    cache = Path(os.path.realpath(platformdirs.user_cache_path(_NAME, appauthor=False, opinion=False)))
    return cache / sha256(os.fsencode(state)).hexdigest()[:8] if _PLAIN.fullmatch(str(cache)) else state


def settings_file() -> Path:
    import platformdirs

    return (_home() or platformdirs.user_config_path(_NAME, appauthor=False)) / "config.toml"


def private_dir(path: Path) -> Path:
    """Create `path` for this user alone. On Windows, the profile folder's ACL does that."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if os.name == "posix" and path.stat().st_mode & 0o077:
        path.chmod(0o700)
    return path


def remove_tree(path: Path) -> None:
    """Remove a file or a folder of ours, also one that a command has made read-only. No link is followed."""
    import shutil  # hooks never need it

    path = Path(long_form(str(path)))
    if is_link(path) or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        _unlock(path)
        shutil.rmtree(path)


def _unlock(path: Path) -> None:
    if not is_link(path):
        path.chmod(0o700)
        for inner in path.iterdir() if path.is_dir() else ():
            _unlock(inner)
