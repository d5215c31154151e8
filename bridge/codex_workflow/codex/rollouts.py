"""Repairs a thread of ours whose file and whose entry in Codex's index disagree.

Archiving moves the file, then writes its path and an archived flag to the index. They disagree if Codex is
killed between the two, and on rare occasions with no kill (openai/codex#46766). Codex then refuses to resume
or unarchive the thread, and looks for the file only at the indexed path.
"""

import logging
import re
from contextlib import suppress
from glob import escape
from pathlib import Path

from codex_workflow.codex.app_server import AppServer
from codex_workflow.codex.rpc import Refused

log = logging.getLogger(__name__)

MISSING = "no rollout found"
SYMPTOMS = (MISSING, "is archived")  # what `thread/resume` says of such a thread


async def mend(server: AppServer, thread_id: str) -> bool:
    """Leave the thread archived, with its file where the index says. False if it has no file."""
    home = Path(server.hello["codexHome"])
    live, archive = home / "sessions", home / "archived_sessions"
    name = f"rollout-*-{escape(thread_id)}.jsonl"
    file = next(archive.glob(name), None) or next(live.glob(f"*/*/*/{name}"), None)
    if file is None:
        return False
    log.warning("Mending thread %s, which Codex's index has lost", thread_id)
    year, month, day = re.findall(r"\d+", file.name)[:3]
    with suppress(OSError):  # the next `thread/resume` reports the thread as gone
        file = _move(file, live / year / month / day)
        try:  # if the index has this path, Codex rewrites the whole entry
            await server.call("thread/archive", {"threadId": thread_id})
        except Refused as refusal:
            if MISSING in refusal.message:  # so it has the other path
                _move(file, archive)
    return True


def _move(file: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return file.rename(folder / file.name)
