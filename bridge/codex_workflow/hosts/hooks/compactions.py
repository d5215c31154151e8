"""Remembers that a conversation was compacted, for hosts whose hook for that cannot speak to the agent.

The note is an empty file, so a session that never calls us makes no store.
"""

import zlib
from pathlib import Path

from codex_workflow.hosts.hooks.spelling import Event
from codex_workflow.system.paths import private_dir, state_dir


def note_compaction(event: Event) -> None:
    private_dir(state_dir())
    _note_for(event).touch()


def take_compaction_note(event: Event) -> bool:
    """Whether there was a note. There is none afterwards."""
    try:
        _note_for(event).unlink()
    except FileNotFoundError:
        return False
    return True


def _note_for(event: Event) -> Path:
    """An id may hold any character, so the name has its checksum. A clash would only misplace one recap."""
    return state_dir() / f"compacted-{zlib.crc32(ascii((event.session_id, event.agent)).encode()):08x}"
