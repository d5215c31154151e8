"""Token use, by Codex thread. It doubles as the list of threads that a workflow has had."""

from collections.abc import Sequence

from codex_workflow.store.database import Database
from codex_workflow_protocol.spending import Spent
from codex_workflow_protocol.views import Stage, UsageSource


class UsageLog:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add_turn(self, workflow_id: str, thread_id: str, stage: Stage, durable: bool, model: str) -> None:
        self._db.write(
            "INSERT INTO usage (workflow_id, thread_id, stage, durable, model, turns) "
            "VALUES (?, ?, ?, ?, ?, 1) ON CONFLICT DO UPDATE SET turns = turns + 1, model = excluded.model",
            workflow_id,
            thread_id,
            stage,
            durable,
            model,
        )

    def set_total(self, workflow_id: str, thread_id: str, counts: Sequence[int], turn_done: bool) -> None:
        """Store a thread's running totals of input, cached input, output and reasoning tokens.

        The larger count is kept, because Codex zeroes them when a context overflows.
        """
        self._db.write(
            "UPDATE usage SET input = max(ifnull(input, 0), ?), "
            "cached_input = max(ifnull(cached_input, 0), ?), "
            "output = max(ifnull(output, 0), ?), reasoning = max(ifnull(reasoning, 0), ?), "
            "measured_turns = min(turns, measured_turns + ?) WHERE workflow_id = ? AND thread_id = ?",
            *counts,
            turn_done,
            workflow_id,
            thread_id,
        )

    def sources(self, workflow_id: str) -> list[UsageSource]:
        rows = self._db.rows(
            "SELECT turns, input, cached_input, output, reasoning, input + output, measured_turns = turns, "
            "stage, thread_id FROM usage WHERE workflow_id = ? ORDER BY rowid",
            workflow_id,
        )
        return [UsageSource(**dict(zip(UsageSource.model_fields, row, strict=True))) for row in rows]

    def by_day(self, days: int, repository: str | None) -> list[Spent]:
        rows = self._db.rows(
            "SELECT day, repository, nullif(model, ''), input, cached_input, output FROM spending "
            "WHERE day > date('now', 'localtime', ?1) AND ifnull(?2, repository) = repository "
            "ORDER BY day, repository, model",
            f"-{days} days",
            repository,
        )
        return [Spent(**dict(zip(Spent.model_fields, row, strict=True))) for row in rows]

    def durable_threads(self, workflow_id: str) -> list[str]:
        sql = "SELECT thread_id FROM usage WHERE workflow_id = ? AND durable"
        return [row[0] for row in self._db.rows(sql, workflow_id)]
