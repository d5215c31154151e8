"""The `passes` table, with its index of the files that each pass changed. A row is never altered."""

from collections.abc import Collection, Sequence
from hashlib import sha256

from pydantic_core import to_json

from codex_workflow.store.database import Database
from codex_workflow.workflow.changes import Edit
from codex_workflow.workflow.passes import Pass

# These bound the search for a replay, which may miss a pass but never trusts one that it has not applied.
_LATEST = 8  # passes that are tried whichever files they changed, since those may have been renamed
_UNLINKED = 8  # passes for each file that are tried although no chain of passes links them to its new version
_DEEPEST = 1000  # passes for each file that are looked at


class Passes:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, repository: str, given: Pass) -> None:
        """Call this in a transaction. A pass that is stored already keeps its number."""
        body = given.model_dump_json(exclude={"number"})
        for (number,) in self._db.write(
            "INSERT OR IGNORE INTO passes (repository, workflow_id, digest, new, body) "
            "VALUES (?, ?, ?, ?, ?) RETURNING number",
            repository,
            given.workflow_id,
            sha256(given.model_dump_json(exclude={"number", "notes"}).encode()).hexdigest(),
            given.new,
            body,
        ):
            files = [(e.path, None if e.source else e.before, e.after) for e in given.edits]
            files += [(edit.source, edit.before, None) for edit in given.edits if edit.source]
            self._db.write(
                "INSERT INTO pass_files SELECT ?, value ->> 0, ?, value ->> 1, value ->> 2 FROM json_each(?)",
                *(repository, number, _json(files)),
            )

    def last_number(self) -> int:
        return int(self._db.row("SELECT ifnull(max(number), 0) FROM passes")[0])

    def latest(self, repository: str, limit: int) -> list[Pass]:
        return self._numbered(self._latest(repository, limit))

    def ending_at(self, repository: str, tree: str) -> list[Pass]:
        sql = "SELECT number FROM passes WHERE new = ? AND +repository = ? ORDER BY number DESC LIMIT 50"
        return self._numbered([number for (number,) in self._db.rows(sql, tree, repository)])

    def near(self, repository: str, edits: Sequence[Edit]) -> list[Pass]:
        """For each edited file, the passes that lead back from its new version to its old, and a few more."""
        numbers = set(self._latest(repository, _LATEST))
        sql = (
            "SELECT number, before, after FROM pass_files WHERE repository = ? AND path = ? "
            f"ORDER BY number DESC LIMIT {_DEEPEST}"
        )
        for edit in edits:
            wanted, unlinked = {edit.after}, 0
            for number, before, after in self._db.rows(sql, repository, edit.path):
                if after not in wanted:
                    unlinked += 1
                if after in wanted or unlinked <= _UNLINKED:
                    numbers.add(number)
                    if before != edit.before:
                        wanted.add(before)
        return self._numbered(numbers)

    def trees(self, repository: str) -> set[str]:
        rows = self._db.rows("SELECT body ->> 'old', new FROM passes WHERE repository = ?", repository)
        return {tree for row in rows for tree in row}

    def _latest(self, repository: str, limit: int) -> list[int]:
        sql = "SELECT number FROM passes WHERE repository = ? ORDER BY number DESC LIMIT ?"
        return [number for (number,) in self._db.rows(sql, repository, limit)]

    def _numbered(self, numbers: Collection[int]) -> list[Pass]:
        """The passes with these numbers that still count, latest first.

        A pass does not count while its workflow doubts that content (see `doubted_content`), or after a
        waiver that it relied on has been taken back.
        """
        rows = self._db.rows(
            "SELECT number, body FROM passes p JOIN workflows w ON w.id = p.workflow_id "
            "WHERE number IN (SELECT value FROM json_each(?)) AND w.doubted != p.new AND NOT EXISTS ("
            "  SELECT 1 FROM json_each(body, '$.waivers') AS waiver CROSS JOIN findings f"
            "  WHERE f.repository = p.repository AND f.key = waiver.key AND f.status != 'waived'"
            ") ORDER BY number DESC",
            _json([*numbers]),
        )
        return [self._db.parsed(Pass, body).but(number=number) for number, body in rows]


def _json(value: object) -> str:
    return to_json(value).decode()
