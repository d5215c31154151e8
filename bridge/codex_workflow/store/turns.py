"""How the files stood when an agent's turn began. Hooks use this, so it imports no pydantic."""

from typing import NamedTuple

from codex_workflow.store.database import Database

_KEPT_SECONDS = 7 * 86_400  # not every host says when a session has ended


class Turn(NamedTuple):
    began_at: float
    root: str
    files: str  # their fingerprint
    uncommitted: str  # a digest of the uncommitted files' names and contents
    moves: int  # how often HEAD had already moved in that second; git's reflog has no finer times


def begin_turn(db: Database, session_id: str, agent: str | None, turn: Turn, max_nudges: int) -> None:
    """Store the turn.

    The agent gets `max_nudges` again if a workflow of its session has changed since its previous turn began.
    """
    with db.transaction():
        db.write("DELETE FROM turns WHERE began_at < ?", turn.began_at - _KEPT_SECONDS)
        db.write(
            "INSERT INTO turns VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE "
            "SET began_at = ?3, root = ?4, files = ?5, uncommitted = ?6, moves = ?7, "
            "nudges_left = iif(EXISTS ("
            "  SELECT 1 FROM workflows WHERE session_id = ?1 AND updated_at >= turns.began_at"
            "), ?8, min(nudges_left, ?8))",
            *(session_id, agent or "", *turn, max_nudges),
        )


def open_turn(db: Database, session_id: str, agent: str | None) -> Turn | None:
    sql = f"SELECT {', '.join(Turn._fields)} FROM turns WHERE session_id = ? AND agent = ? AND files NOT NULL"
    row = db.row(sql, session_id, agent or "")
    return Turn._make(row) if row else None


def end_turn(db: Database, session_id: str, agent: str | None) -> None:
    db.write("UPDATE turns SET files = NULL WHERE session_id = ? AND agent = ?", session_id, agent or "")


def spend_nudge_on_edits(db: Database, session_id: str, agent: str | None, root: str, files: str) -> bool:
    """Count a nudge for the edits of the open turn. Returns False if none is due.

    None is due if some review has judged these very files, or has been sent them during the turn, or if a
    workflow in that folder was cancelled during the turn.
    """
    sql = (
        "UPDATE turns SET nudges_left = nudges_left - 1 "
        "WHERE session_id = ?1 AND agent = ?2 AND files NOT NULL AND nudges_left > 0 "
        "AND NOT EXISTS (SELECT 1 FROM workflows WHERE fingerprint = ?4 "
        "  AND record ->> '$.verdict.selection.description' IS NULL) "
        "AND NOT EXISTS (SELECT 1 FROM workflows WHERE root = ?3 AND updated_at >= turns.began_at "
        "  AND (record ->> 'phase' = 'cancelled' "
        "    OR (job_id NOT NULL AND record ->> '$.work.submitted' = ?4))) "
        "RETURNING 1"
    )
    return bool(db.write(sql, session_id, agent or "", root, files))
