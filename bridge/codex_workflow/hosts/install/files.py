"""Reading and replacing the user's files."""

import os
import shutil
from pathlib import Path

from codex_workflow.hosts.install.formats import Unsafe

_BOM = "\ufeff"


def read_text(path: Path) -> tuple[str, str]:
    """The byte order mark, if any, and the rest with its line ends as they are. A missing file is empty."""
    try:
        text = path.read_bytes().decode()
    except FileNotFoundError:
        return "", ""
    except UnicodeDecodeError:
        raise Unsafe("it is not UTF-8") from None
    mark = _BOM if text.startswith(_BOM) else ""
    return mark, text.removeprefix(_BOM)


def check_writable(path: Path) -> None:
    """Refuses a read-only file, since replacing it by a rename would get round that protection."""
    if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise Unsafe("it is read-only")


def replace_text(path: Path, text: str, mode: int = 0o600) -> None:
    """Replaces the file atomically. A symbolic link stays one, and the file keeps its permissions.

    `mode` is for a new file. By default it is private, since settings often hold tokens.
    """
    target = Path(os.path.realpath(path))
    check_writable(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    try:
        draft.touch(mode=0o600 if target.exists() else mode, exist_ok=False)
        with draft.open("wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
