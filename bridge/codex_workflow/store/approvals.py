"""Which workflows the user has let begin. A hook uses this, so it imports no pydantic."""

from codex_workflow.store.database import Database

# A session's workflow exists only because the call that began it was allowed. A dispatched plan arrives
# unasked, so it counts once a submission has been allowed.
_APPROVED = "(record ->> 'dispatch' IS NULL OR record ->> '$.work.submitted' NOT NULL)"


def is_approved(db: Database, session_id: str, workflow_id: str | None) -> bool:
    """Whether the user has approved this workflow, which the session owns or may take over.

    With no id, whether they have approved all of the session's own.
    """
    if workflow_id is None:
        row = db.row(f"SELECT min({_APPROVED}) FROM workflows WHERE session_id = ?", session_id)
    else:
        sql = f"SELECT {_APPROVED} FROM workflows WHERE id = ? AND session_id IN (?, left_by)"
        row = db.row(sql, workflow_id, session_id)
    return bool(row and row[0])
