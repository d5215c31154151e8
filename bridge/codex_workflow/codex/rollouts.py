"""The file in which Codex keeps a thread, which it calls a rollout.

Archiving moves the file, then writes its path and an archived flag to Codex's index. They disagree if Codex
is killed between the two, and on rare occasions with no kill (openai/codex#46766). Codex then refuses to
resume or unarchive the thread, and looks for the file only at the indexed path.
"""

import json
import logging
import re
from base64 import b64decode
from contextlib import suppress
from glob import escape
from pathlib import Path

from codex_workflow.codex.app_server import AppServer
from codex_workflow.codex.rpc import Refused

log = logging.getLogger(__name__)

MISSING = "no rollout found"
SYMPTOMS = (MISSING, "is archived")  # what `thread/resume` says of such a thread


async def answered_turns(server: AppServer, path: str) -> set[str]:
    """The ids of the turns whose last response had a message. Empty if the file cannot be read.

    A thread's history shows no call that Codex rejected, so there a remark beside such a call looks like an
    answer. Only the file tells them apart.
    """
    try:
        content = b64decode((await server.call("fs/readFile", {"path": path}))["dataBase64"])
    except Refused:
        log.warning("Codex could not read the file of a thread, so no answer is read back from it")
        return set()
    turns = set()
    for line in content.splitlines():
        with suppress(ValueError):  # a kill can cut a line short
            match json.loads(line):
                case {"payload": {"type": "task_complete", "turn_id": turn, "last_agent_message": str()}}:
                    turns.add(turn)
    return turns


async def mend(server: AppServer, thread_id: str) -> bool:
    """Repair a thread whose file is not where Codex's index says. Returns False if it has no file at all.

    The thread is left archived, as it is after an ordinary release.
    """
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
