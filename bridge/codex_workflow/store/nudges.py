"""How often an agent has been nudged. Imports neither trio nor pydantic, because hooks use it."""

from typing import NamedTuple

from codex_workflow.store.database import Database


class DueNudge(NamedTuple):
    workflow_id: str
    root: str
    text: str
    unless: str
    exclude: str | None  # the patterns of paths that no review covers, as JSON


def due_nudge(db: Database, session_id: str, turn: str | None) -> DueNudge | None:
    """The count starts again with each verdict, and verdicts are bounded too."""
    row = db.row(
        "SELECT w.id, w.root, w.nudge, w.nudge_unless, w.record -> '$.selection.exclude' FROM "
        "(SELECT * FROM workflows WHERE session_id = ?1 AND lane = '' "
        "ORDER BY active DESC, updated_at DESC LIMIT 1) w "
        "LEFT JOIN nudges n ON n.workflow_id = w.id "
        "LEFT JOIN leases l ON l.workflow_id = w.id "
        "WHERE w.nudge NOT NULL AND (w.job_id IS NULL OR l.owner IS NULL) "
        "AND (?2 IS NULL OR n.turn IS NOT ?2) "
        "AND iif(n.review_cycles = w.review_cycles, n.count, 0) < w.nudge_limit",
        session_id,
        turn,
    )
    return DueNudge(*row) if row else None


def news_is_coming(db: Database, session_id: str) -> bool:
    """Whether the session has a message waiting, or a job that may end in one."""
    sql = (
        "SELECT 1 FROM messages WHERE session_id = ?1 AND pending "
        "UNION ALL SELECT 1 FROM workflows WHERE session_id = ?1 AND active AND job_id NOT NULL"
    )
    return db.row(sql, session_id) is not None


def spend_nudge(db: Database, session_id: str, turn: str | None, nudge: DueNudge) -> bool:
    """False if it stopped being due meanwhile."""
    with db.transaction():
        if due_nudge(db, session_id, turn) != nudge:
            return False
        db.write(
            "INSERT INTO nudges SELECT id, review_cycles, 1, ?2 FROM workflows WHERE id = ?1 "
            "ON CONFLICT DO UPDATE SET count = iif(review_cycles = excluded.review_cycles, count + 1, 1), "
            "review_cycles = excluded.review_cycles, turn = ?2",
            nudge.workflow_id,
            turn,
        )
        return True
