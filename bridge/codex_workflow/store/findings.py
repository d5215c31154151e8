"""The `findings` table: each repository's blockers and waivers."""

from collections.abc import Collection

from pydantic_core import to_json

from codex_workflow.store.database import Database
from codex_workflow.workflow.findings import KnownFinding


class Findings:
    def __init__(self, database: Database) -> None:
        self._db = database

    def put(self, repository: str, finding: KnownFinding) -> None:
        self._db.write(
            "INSERT OR REPLACE INTO findings VALUES (?, ?, ?, ?, ?, ?)",
            *(repository, finding.key, finding.workflow_id, finding.entry.status, finding.path),
            finding.model_dump_json(),
        )

    def with_keys(self, repository: str, keys: Collection[str]) -> dict[str, KnownFinding]:
        return self._among(repository, "key", keys)

    def about(self, repository: str, paths: Collection[str]) -> dict[str, KnownFinding]:
        """Those with one of these paths, and every open one, since its file may have been renamed."""
        return self._among(repository, "status", ["open"]) | self._among(repository, "path", paths)

    def _among(self, repository: str, column: str, values: Collection[str]) -> dict[str, KnownFinding]:
        rows = self._db.rows(
            f"SELECT f.key, body FROM json_each(?) AS wanted CROSS JOIN findings f "
            f"WHERE repository = ? AND f.{column} = wanted.value ORDER BY f.rowid",
            to_json([*values]).decode(),
            repository,
        )
        return {key: self._db.parsed(KnownFinding, body) for key, body in rows}
