"""The `workflows` table."""

from collections.abc import Callable
from typing import Any

from codex_workflow.store.database import Database
from codex_workflow.store.findings import Findings
from codex_workflow.store.passes import Passes
from codex_workflow.workflow.findings import news_of
from codex_workflow.workflow.nudging import nudge_plan
from codex_workflow.workflow.passes import doubted_content, has_new_pass, passes_of
from codex_workflow.workflow.record import MAIN_LANE, Workflow


def _row_of(record: Workflow) -> dict[str, object]:
    """The record, and the copies of its values by which it is looked up."""
    nudge = nudge_plan(record)
    same = ("id", "revision", "updated_at", "session_id", "agent", "root", "lane", "active", "fingerprint")
    return {name: getattr(record, name) for name in same} | {
        "repository": record.site.repository,
        "branch": record.site.branch,
        "judged_at": record.verdict.at,
        "dispatch_id": record.dispatch and record.dispatch.request_id,
        "review_cycles": record.allowance.used,
        "doubted": doubted_content(record) or "",
        "job_id": record.job and record.job.id,
        "nudge": nudge and nudge.text,
        "nudge_limit": nudge and nudge.limit,
        "nudge_unless": nudge and nudge.unless,
        "record": record.model_dump_json(),
    }


class Records:
    def __init__(
        self, database: Database, now: Callable[[], float], passes: Passes, findings: Findings
    ) -> None:
        self._db, self._now = database, now
        self._passes, self._findings = passes, findings
        self._last: Workflow | None = None

    def save(self, record: Workflow, before: Workflow | None = None) -> Workflow:
        """Write the next revision, with its passes and findings. `before` is the stored one, if known.

        The caller has checked, in this transaction, that it may.
        """
        record = record.but(revision=record.revision + 1, updated_at=self._now())
        row, repository = _row_of(record), record.site.repository
        with self._db.transaction():
            before = before or self.get(record.id)
            self._db.write(
                f"INSERT INTO workflows ({', '.join(row)}) VALUES ({', '.join('?' * len(row))}) "
                f"ON CONFLICT (id) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in row)}",
                *row.values(),
            )
            if record.ledger.items:
                known = self._findings.with_keys(repository, [*map(record.key_of, record.ledger.items)])
                for finding in news_of(before, record, known, self._passes.last_number()):
                    self._findings.put(repository, finding)
            if has_new_pass(before, record):
                for given in passes_of(record):
                    self._passes.add(repository, given)
        return record

    def delete(self, workflow_id: str) -> None:
        self._db.write("DELETE FROM workflows WHERE id = ?", workflow_id)

    def get(self, workflow_id: str) -> Workflow | None:
        """A record can be megabytes, and is read for each page of a view, so the last one is kept."""
        last = self._last
        if last and last.id == workflow_id and last.revision == self.revision(workflow_id):
            return last
        record = self._one("id = ?", workflow_id)
        if not self._db.in_transaction:  # after a rollback, other content could get the same revision
            self._last = record
        return record

    def revision(self, workflow_id: str) -> int:
        """The stored revision, or 0 if there is no such workflow."""
        row = self._db.row("SELECT revision FROM workflows WHERE id = ?", workflow_id)
        return int(row[0]) if row else 0

    def ids_starting(self, prefix: str) -> list[str]:
        sql = "SELECT id FROM workflows WHERE id >= ?1 AND id < ?1 || char(0x10FFFF) LIMIT 6"
        return [row[0] for row in self._db.rows(sql, prefix)]

    def active_id(self, session_id: str) -> str | None:
        """The session's latest loop that is under way, on whichever branch."""
        sql = (
            "SELECT id FROM workflows WHERE session_id = ? AND lane = ? AND active = 1 "
            "ORDER BY updated_at DESC"
        )
        row = self._db.row(f"{sql} LIMIT 1", session_id, MAIN_LANE)
        return str(row[0]) if row else None

    def rival_of(self, record: Workflow) -> Workflow | None:
        """Another active workflow of its session, in its lane and on its branch."""
        return self._one(
            "session_id = ? AND lane = ? AND repository = ? AND branch = ? AND active AND id != ?",
            *(record.session_id, record.lane, record.site.repository, record.site.branch, record.id),
        )

    def with_jobs(self, session_id: str) -> list[str]:
        sql = "SELECT id FROM workflows INDEXED BY one_active_per_lane WHERE session_id = ? AND active"
        return [row[0] for row in self._db.rows(f"{sql} AND job_id NOT NULL", session_id)]

    def has_any(self, session_id: str) -> bool:
        return self._db.row("SELECT 1 FROM workflows WHERE session_id = ? LIMIT 1", session_id) is not None

    def current(self, session_id: str, agent: str | None = None) -> Workflow | None:
        """The workflow that an agent means when it names none.

        That is its latest. If the latest has ended and it has an active one in the main lane, it is that one.
        A subagent that has begun none gets the main agent's, and a main agent with none gets a subagent's.
        """
        for whose in ("agent IS ?2", "agent IS NULL AND ?2 NOT NULL", "agent IS NOT ?2"):
            ours, order = f"session_id = ?1 AND {whose}", "ORDER BY updated_at DESC"
            if latest := self._one(f"{ours} {order}", session_id, agent):
                active = f"{ours} AND lane = '' AND active = 1 {order}"
                return latest if latest.active else self._one(active, session_id, agent) or latest
        return None

    def last_loop_ids(self, session_id: str, limit: int) -> list[str]:
        """The session's latest loop on each branch. Those that are under way come first."""
        sql = (
            "SELECT id, max(active * 1e12 + updated_at) AS rank FROM workflows "
            "WHERE session_id = ? AND lane = '' GROUP BY repository, branch ORDER BY rank DESC LIMIT ?"
        )
        return [row[0] for row in self._db.rows(sql, session_id, limit)]

    def in_lane(self, session_id: str, lane: str, repository: str) -> Workflow | None:
        """The lane's active workflow, else its latest."""
        where = "session_id = ? AND lane = ? AND repository = ? ORDER BY active DESC, updated_at DESC"
        return self._one(where, session_id, lane, repository)

    def dispatched(self, request_id: str) -> Workflow | None:
        return self._one("dispatch_id = ?", request_id)

    def judged(self, repository: str, fingerprint: str) -> list[Workflow]:
        """The workflows whose latest verdict is on this content, in any worktree, latest first."""
        where = "fingerprint = ? AND +repository = ? ORDER BY judged_at DESC, updated_at DESC"
        return self._all(where, fingerprint, repository)

    def of_repository(self, repository: str) -> list[Workflow]:
        return self._all("repository = ? ORDER BY updated_at DESC", repository)

    def recent_ids(
        self, *, session_id: str | None = None, root: str | None = None, active: bool = False, limit: int = -1
    ) -> list[str]:
        wanted = {"session_id": session_id, "root": root, "active": active or None}
        given = {name: value for name, value in wanted.items() if value is not None}
        where = " AND ".join(f"{name} = ?" for name in given) or "1"
        sql = f"SELECT id FROM workflows WHERE {where} ORDER BY updated_at DESC LIMIT ?"
        return [row[0] for row in self._db.rows(sql, *given.values(), limit)]

    def recent(self, **filters: Any) -> list[Workflow]:
        return [record for key in self.recent_ids(**filters) if (record := self.get(key))]

    def finished_before(self, moment: float) -> list[Workflow]:
        """The workflows that had finished by `moment`, oldest first.

        Nobody has to finish one outside the main lane, such as the review of a commit, so there it is enough
        to have no job.
        """
        finished = "(NOT active OR (lane != ? AND job_id IS NULL))"
        return self._all(f"{finished} AND updated_at <= ? ORDER BY updated_at", MAIN_LANE, moment)

    def _one(self, where: str, *values: Any) -> Workflow | None:
        return next(iter(self._all(f"{where} LIMIT 1", *values)), None)

    def _all(self, where: str, *values: Any) -> list[Workflow]:
        rows = self._db.rows(f"SELECT record FROM workflows WHERE {where}", *values)
        return [self._db.parsed(Workflow, row[0]) for row in rows]
