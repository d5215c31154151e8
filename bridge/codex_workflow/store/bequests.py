"""Unfinished plans whose session has ended, as on `/clear`. Hooks use this, so it imports no pydantic."""

from typing import NamedTuple

from codex_workflow.store.database import Database

_LEFT = "left_by = session_id AND active AND session_id != ?"
_OFFERED_SECONDS = 7 * 86_400  # an older plan can still be taken over by its id


class Bequest(NamedTuple):
    workflow_id: str
    repository: str
    branch: str
    task: str


def leave(db: Database, session_id: str) -> None:
    """Offer the session's unfinished plans to other sessions, because it has ended."""
    sql = "UPDATE workflows SET left_by = ?1 WHERE session_id = ?1 AND active AND record ->> '$.task.planned'"
    db.write(sql, session_id)


def has_left(db: Database, session_id: str) -> bool:
    return db.row("SELECT 1 FROM workflows WHERE left_by = ?", session_id) is not None


def reclaim(db: Database, session_id: str) -> None:
    """Take back the plans that a session left, because it has returned, as after `--continue`."""
    if has_left(db, session_id):
        db.write("UPDATE workflows SET left_by = NULL WHERE left_by = ?", session_id)


def is_left(db: Database, workflow_id: str, heir: str) -> bool:
    return db.row(f"SELECT 1 FROM workflows WHERE id = ? AND {_LEFT}", workflow_id, heir) is not None


def on_offer(db: Database, heir: str, now: float) -> list[Bequest]:
    """The plans that `heir` may take over, latest first, except on branches where it has a loop."""
    rows = db.rows(
        "SELECT id, repository, branch, substr(record ->> '$.task.text', 1, 400) "
        f"FROM workflows w INDEXED BY left_plans WHERE {_LEFT} AND updated_at > ? "
        "AND NOT EXISTS (SELECT 1 FROM workflows WHERE session_id = ?1 "
        "AND lane = '' AND repository = w.repository AND branch = w.branch AND active) "
        "ORDER BY updated_at DESC",
        heir,
        now - _OFFERED_SECONDS,
    )
    return list(map(Bequest._make, rows))
