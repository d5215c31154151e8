"""The nudge. Imports neither trio nor pydantic, because a hook runs it at the end of every turn."""

from codex_workflow.store.database import Database
from codex_workflow.store.nudges import DueNudge, due_nudge, spend_nudge
from codex_workflow.system.paths import state_dir

ANONYMOUS = "workspace:"


def anonymous_session(root: str) -> str:
    return ANONYMOUS + root


def settle_nudge(
    db: Database, session_id: str, turn: str | None, due: DueNudge, now: str | None
) -> str | None:
    """`now` is the fingerprint of the files, needed only if `due.unless` is set."""
    wanted = due.unless is None or due.unless != now
    return due.text if wanted and spend_nudge(db, session_id, turn, due) else None


def nudge_from_hook(session_id: str, turn: str | None) -> str | None:
    """`session/turnStopping` without an engine."""
    db = Database(state_dir())
    if not db.path.exists():
        return None
    try:
        if (due := due_nudge(db, session_id, turn)) is None:
            return None
        now = None
        if due.unless:
            from codex_workflow.workspace.workspaces import (
                Workspaces,
            )  # half the time of a hook that needs it

            now = Workspaces(state_dir()).fingerprint(due.root)
        return settle_nudge(db, session_id, turn, due, now)
    finally:
        db.close()
