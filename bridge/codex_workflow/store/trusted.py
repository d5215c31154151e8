"""The `trusted` table: the commands that a person has allowed to run outside the sandbox, by repository."""

from collections.abc import Iterable
from hashlib import sha256

from codex_workflow.store.database import Database


class Trusted:
    """Only a command's digest is kept, since it may hold a credential. Call the writers in a transaction."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def has(self, repository: str, command: str) -> bool:
        sql = "SELECT 1 FROM trusted WHERE repository = ? AND digest = ?"
        return bool(self._db.rows(sql, repository, _digest(command)))

    def add(self, repository: str, commands: Iterable[str]) -> None:
        for command in commands:
            self._db.write("INSERT OR IGNORE INTO trusted VALUES (?, ?)", repository, _digest(command))

    def remove(self, repository: str, commands: Iterable[str]) -> None:
        for command in commands:
            sql = "DELETE FROM trusted WHERE repository = ? AND digest = ?"
            self._db.write(sql, repository, _digest(command))

    def remove_all(self, repository: str) -> None:
        self._db.write("DELETE FROM trusted WHERE repository = ?", repository)


def _digest(command: str) -> str:
    return sha256(command.encode()).hexdigest()
