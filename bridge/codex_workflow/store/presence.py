"""Which sessions are live. A session is live while a living process serves it."""

from codex_workflow.store.database import Database
from codex_workflow.store.owners import Owners


def end_session(db: Database, session_id: str) -> None:
    """Forget a session that its host has closed, whichever processes served it."""
    db.write("DELETE FROM sessions WHERE id = ?", session_id)


class Presence:
    def __init__(self, database: Database, owners: Owners) -> None:
        self._db = database
        self._owners = owners

    def enter(self, session_id: str, cwd: str, root: str) -> None:
        row = (session_id, self._owners.me, cwd, root)
        if (
            self._db.row("SELECT id, owner, cwd, root FROM sessions WHERE id = ? AND owner = ?", *row[:2])
            == row
        ):
            return
        self._owners.announce()
        with self._db.transaction():
            for (owner,) in self._db.rows("SELECT DISTINCT owner FROM sessions"):
                if not self._owners.is_alive(owner):
                    self._db.write("DELETE FROM sessions WHERE owner = ?", owner)
            self._db.write("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?)", *row)

    def leave(self, session_id: str) -> None:
        self._db.write("DELETE FROM sessions WHERE id = ? AND owner = ?", session_id, self._owners.me)

    def is_ours(self, session_id: str) -> bool:
        sql = "SELECT 1 FROM sessions WHERE id = ? AND owner = ?"
        return self._db.row(sql, session_id, self._owners.me) is not None

    def live(self, root: str | None) -> dict[str, str]:
        """The folder of each live session, by session id. With `root`, only the sessions in that project."""
        rows = self._db.rows(
            "SELECT id, owner, cwd FROM sessions WHERE ?1 IS NULL OR root = ?1 ORDER BY id", root
        )
        return {session_id: cwd for session_id, owner, cwd in rows if self._owners.is_alive(owner)}
