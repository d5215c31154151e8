"""Repairs a thread of ours that Codex was killed in the middle of archiving or unarchiving.

Codex moves the thread's file and then updates its index. Killed between the two, it can neither resume,
archive nor unarchive that thread again, and no request mends it. Moving the file back does.
"""

import re
from contextlib import suppress
from glob import escape
from pathlib import Path

ARCHIVED = "is archived"
_MISSING = "no rollout found"


def undo_half_move(codex_home: Path, thread_id: str, refusal: str) -> bool:
    """Move the thread's file to where Codex's `refusal` says that it looked. False if nothing was moved."""
    live, archive = codex_home / "sessions", codex_home / "archived_sessions"
    name = f"rollout-*-{escape(thread_id)}.jsonl"
    with suppress(OSError):
        if ARCHIVED in refusal and (file := next(live.glob(f"*/*/*/{name}"), None)):
            return _move(file, archive)
        if _MISSING in refusal and (file := next(archive.glob(name), None)):
            year, month, day = re.findall(r"\d+", file.name)[:3]
            return _move(file, live / year / month / day)
    return False


def _move(file: Path, folder: Path) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    file.rename(folder / file.name)
    return True
