"""A session's loops, read without pydantic, because a hook needs them."""

import json
from contextlib import suppress
from hashlib import sha256

from codex_workflow.store.database import Database
from codex_workflow.workflow.continuation import Loop, Place
from codex_workflow.workflow.sessions import ANONYMOUS

_MAX_ACTIVE = 12  # only the latest are read, but an older loop is still found on its own branch

# A pass is about what it read, whatever a later request that failed has sent.
_SELECT = """
SELECT id, record ->> 'phase', root, repository, branch,
    iif(at_rest, record ->> '$.basis.commit', record ->> 'commit'), record ->> 'baseRef',
    coalesce(iif(at_rest, record ->> '$.basis.baseline', NULL), record ->> 'baseline'),
    iif(at_rest, fingerprint, record ->> 'submitted'), updated_at
FROM (
    SELECT *, record ->> 'phase' IN ('passed', 'waiting_review_decision', 'blocked') AS at_rest
    FROM workflows WHERE {} ORDER BY updated_at DESC LIMIT {}
)
"""


def loop_named(db: Database, workflow_id: str) -> Loop | None:
    return next(iter(_read(db, "id = ?", 1, workflow_id)), None)


def loops_of(db: Database, session_id: str, place: Place) -> list[Loop]:
    """The loops that a request at `place` may belong to, latest first."""
    anonymous = session_id.startswith(ANONYMOUS)  # the anonymous sessions of all worktrees share their loops
    ours = f"{'substr(session_id, 1, length(?1))' if anonymous else 'session_id'} = ?1 AND lane = ''"
    ours += " AND repository = ?2"
    found = set[Loop]()
    for repository in {place.repository, place.root}:  # format 1 knew only the root
        values = (ANONYMOUS if anonymous else session_id, repository)
        found.update(_read(db, f"{ours} AND active", _MAX_ACTIVE, *values), _read(db, ours, 1, *values))
        found.update(_read(db, f"{ours} AND branch = ?3", 1, *values, place.branch))
        found.update(_read(db, f"{ours} AND branch = ?3 AND active", 1, *values, place.branch))
    return _latest_first(found)


def latest_loops(db: Database, session_id: str) -> list[Loop]:
    """The session's active loops and its latest one, wherever they are. Latest first."""
    active = _read(db, "session_id = ? AND lane = '' AND active = 1", _MAX_ACTIVE, session_id)
    return _latest_first({*active, *_read(db, "session_id = ? AND +lane = ''", 1, session_id)})


def _latest_first(loops: set[Loop]) -> list[Loop]:
    return sorted(loops, key=lambda loop: (-loop.updated_at, loop.id))


def _read(db: Database, where: str, limit: int, *values: str) -> list[Loop]:
    loops = map(Loop._make, db.rows(_SELECT.format(where, limit), *values))
    return [_with_noted_branch(db, loop) if loop.branch is None else loop for loop in loops]


def _with_noted_branch(db: Database, loop: Loop) -> Loop:
    """Format 1 kept the checkout of each folder's latest loop in a file beside the store."""
    name = sha256(json.dumps([loop.root], ensure_ascii=False).encode()).hexdigest()[:32]
    with suppress(OSError, ValueError):  # there is none, or there was no commit then
        workflow_id, commit, branch = (db.path.parent / "branches" / name).read_text("utf-8").splitlines()
        if workflow_id == loop.id:
            return loop._replace(commit=commit, branch=f"@{commit}" if branch == "HEAD" else branch)
    return loop
