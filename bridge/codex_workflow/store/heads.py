"""Lists workflows without parsing their records, because a `Follower` asks after every commit."""

from codex_workflow.store.database import Database


def roots(db: Database) -> list[str]:
    return [row[0] for row in db.rows("SELECT DISTINCT root FROM workflows")]


def repositories(db: Database) -> list[str]:
    return [row[0] for row in db.rows("SELECT DISTINCT repository FROM workflows")]


def judged(db: Database, root: str, finished: int) -> list[tuple[str, int]]:
    """The id and revision of workflows with a verdict: all active ones, and the last `finished` others."""
    sql = "SELECT id, revision FROM workflows WHERE root = ? AND judged_at NOT NULL AND active = ?"
    latest = f"{sql} ORDER BY judged_at DESC, updated_at DESC LIMIT ?"
    return db.rows(latest, root, True, -1) + db.rows(latest, root, False, finished)


def leased_to_others(db: Database, me: str) -> list[tuple[str, str]]:
    """The id and root of each workflow whose lease another process owns. That process may have died."""
    return db.rows("SELECT id, root FROM leases JOIN workflows ON id = workflow_id WHERE owner != ?", me)
