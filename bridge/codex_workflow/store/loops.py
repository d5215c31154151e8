"""A session's loops, read without pydantic, because a hook needs them."""

from typing import NamedTuple

from codex_workflow.store.database import Database
from codex_workflow.workflow.continuation import Loop, Place
from codex_workflow.workflow.sessions import ANONYMOUS

_MAX_ACTIVE = 12  # only the latest are read, but an older loop is still found on its own branch

_SELECT = """
SELECT id, record ->> 'phase', root, repository, branch, record ->> '$.site.commit',
    record ->> '$.work.baseRef', record ->> '$.work.baseline', record ->> '$.work.submitted', updated_at,
    agent, record ->> '$.verdict.partsPassed',
    record ->> '$.verdict.basis.commit', record ->> '$.verdict.basis.baseline', fingerprint
FROM workflows WHERE {} ORDER BY updated_at DESC LIMIT {}
"""


def loop_named(db: Database, workflow_id: str) -> Loop | None:
    return next(iter(_read(db, "id = ?", 1, workflow_id)), None)


def loops_of(db: Database, session_id: str, place: Place) -> list[Loop]:
    """The loops that a request at `place` may belong to, latest first."""
    anonymous = session_id.startswith(ANONYMOUS)  # the anonymous sessions of all worktrees share their loops
    ours = f"{'substr(session_id, 1, length(?1))' if anonymous else 'session_id'} = ?1 AND lane = ''"
    ours += " AND repository = ?2"
    values = (ANONYMOUS if anonymous else session_id, place.repository)
    found = {*_read(db, f"{ours} AND active", _MAX_ACTIVE, *values), *_read(db, ours, 1, *values)}
    found.update(_read(db, f"{ours} AND branch = ?3", 1, *values, place.branch))
    found.update(_read(db, f"{ours} AND branch = ?3 AND active", 1, *values, place.branch))
    return _latest_first(found)


def latest_loops(db: Database, session_id: str, agent: str | None) -> list[Loop]:
    """The session's active loops and the agent's latest one, wherever they are. Latest first."""
    active = _read(db, "session_id = ? AND lane = '' AND active = 1", _MAX_ACTIVE, session_id)
    latest = _read(db, "session_id = ? AND +lane = '' AND agent IS ?", 1, session_id, agent)
    return _latest_first({*active, *latest})


def _latest_first(loops: set[Loop]) -> list[Loop]:
    return sorted(loops, key=lambda loop: (-loop.updated_at, loop.id))


def _read(db: Database, where: str, limit: int, *values: str | None) -> list[Loop]:
    loops = []
    for *fields, commit, baseline, content in db.rows(_SELECT.format(where, limit), *values):
        loop = Loop._make(fields)
        # A loop that has passed is about the content that passed, even if a later request sent other content
        # and then failed.
        loops.append(
            loop._replace(commit=commit, baseline=baseline, content=content) if loop.cleared else loop
        )
    return loops


class Plan(NamedTuple):
    workflow_id: str
    root: str
    repository: str
    task: str  # only its start


def plans_above(db: Database, session_id: str, agent: str) -> list[Plan]:
    """The session's unfinished plans under which a subagent may work, latest first."""
    sql = (
        "SELECT id, root, repository, substr(record ->> '$.task.text', 1, 400) FROM workflows "
        "WHERE session_id = ? AND lane = '' AND active = 1 AND agent IS NOT ? "
        "AND record ->> '$.task.planMarkdown' NOT NULL AND record ->> '$.task.parent' IS NULL "
        "ORDER BY updated_at DESC"
    )
    return list(map(Plan._make, db.rows(sql, session_id, agent)))
