"""The nudge. Imports neither trio nor pydantic, because a hook runs it at the end of every turn."""

from codex_workflow.store.database import Database
from codex_workflow.store.nudges import DueNudge, due_nudge, spend_nudge
from codex_workflow.system.paths import state_dir

ANONYMOUS = "workspace:"


def anonymous_session(root: str) -> str:
    return ANONYMOUS + root


def settle_nudge(db: Database, session_id: str, turn: str | None, due: DueNudge, now: str) -> str | None:
    """`now` is the fingerprint of the files."""
    return due.text if now not in due.unless.split() and spend_nudge(db, session_id, turn, due) else None


def nudge_from_hook(session_id: str, turn: str | None) -> str | None:
    """`session/turnStopping` without an engine."""
    db = Database(state_dir())
    if not db.path.exists():
        return None
    try:
        if (due := due_nudge(db, session_id, turn)) is None:
            return None
        from codex_workflow.workspace.workspaces import Workspaces  # a third of the hook's time

        return settle_nudge(db, session_id, turn, due, Workspaces(state_dir()).fingerprint(due.root))
    finally:
        db.close()
