"""How often an agent has been nudged. Imports neither trio nor pydantic, because hooks use it."""

from typing import NamedTuple

from codex_workflow.store.database import Database

_HAS_JOB = "w.job_id NOT NULL AND w.record ->> '$.job.role' != 'question'"  # a question changes nothing


class DueNudge(NamedTuple):
    workflow_id: str
    agent: str | None  # the subagent that began the workflow
    root: str
    text: str
    unless: str
    exclude: str | None  # the patterns of paths that no review covers, as JSON


def due_nudges(db: Database, session_id: str, agent: str | None, turn: str | None) -> list[DueNudge]:
    """The nudges due for the session's active loops and the agent's latest one, latest first.

    A subagent answers only for a loop that it began or last sent for review.
    Each verdict restarts a workflow's count of nudges.
    """
    ours = "SELECT id FROM workflows WHERE session_id = ?1"
    rows = db.rows(
        "SELECT w.id, w.agent, w.root, w.nudge, w.nudge_unless, w.record -> '$.work.selection.exclude' "
        "FROM workflows w LEFT JOIN nudges n ON n.workflow_id = w.id "
        "LEFT JOIN leases l ON l.workflow_id = w.id "
        f"WHERE w.id IN ({ours} AND lane = '' AND active = 1 "
        f"UNION SELECT * FROM ({ours} AND +lane = '' AND agent IS ?3 ORDER BY updated_at DESC LIMIT 1)) "
        f"AND w.nudge NOT NULL AND NOT ({_HAS_JOB} AND l.owner NOT NULL) "
        "AND (?3 IS NULL OR ?3 IN (w.agent, w.record ->> '$.work.sentBy')) "
        "AND (?2 IS NULL OR n.turn IS NOT ?2) "
        "AND iif(n.review_cycles = w.review_cycles, n.count, 0) < w.nudge_limit ORDER BY w.updated_at DESC",
        session_id,
        _turn_of(agent, turn),
        agent,
    )
    return list(map(DueNudge._make, rows))


def news_is_coming(db: Database, session_id: str) -> bool:
    """Whether the session has a message waiting, or a job that may end in one."""
    sql = (
        "SELECT 1 FROM messages WHERE session_id = ?1 AND pending "
        f"UNION ALL SELECT 1 FROM workflows w WHERE session_id = ?1 AND active AND {_HAS_JOB}"
    )
    return db.row(sql, session_id) is not None


def spend_nudge(db: Database, session_id: str, agent: str | None, turn: str | None, nudge: DueNudge) -> bool:
    """Count the nudge as given. Returns False if it is no longer due."""
    with db.transaction():
        if nudge not in due_nudges(db, session_id, agent, turn):
            return False
        db.write(
            "INSERT INTO nudges SELECT id, review_cycles, 1, ?2 FROM workflows WHERE id = ?1 "
            "ON CONFLICT DO UPDATE SET count = iif(review_cycles = excluded.review_cycles, count + 1, 1), "
            "review_cycles = excluded.review_cycles, turn = ?2",
            nudge.workflow_id,
            _turn_of(agent, turn),
        )
        return True


def _turn_of(agent: str | None, turn: str | None) -> str | None:
    """A subagent's turn may have the same id as the main agent's turn that started it."""
    return f"{agent} {turn}" if agent else turn
