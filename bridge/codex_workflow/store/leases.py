"""Who may work on a workflow.

A lease has an owner, and an epoch that only grows. Another process may take it once the owner has died or has
let it expire. Expiry alone takes nothing away: after a laptop wakes up, its process still owns a lease that
nobody has taken meanwhile.
"""

from collections.abc import Callable
from dataclasses import dataclass

from codex_workflow.store.database import Database
from codex_workflow.store.owners import Owners
from codex_workflow.workflow.record import Workflow
from codex_workflow.workflow.view import Liveness
from codex_workflow_protocol.errors import Fence, WorkflowError

LEASE_SECONDS = 30.0  # only a frozen process waits this out; a dead one is known at once


@dataclass(frozen=True)
class Lease:
    workflow_id: str
    epoch: int
    job_id: str
    session_id: str


def superseded() -> WorkflowError:
    return WorkflowError("superseded", "Another run or session took this workflow over. See its status.")


class Leases:
    def __init__(self, database: Database, owners: Owners, now: Callable[[], float]) -> None:
        self._db = database
        self._owners = owners
        self._now = now
        # Released here, although writing that to the store failed.
        self._given_up: set[tuple[str, int]] = set()

    def claim(self, record: Workflow) -> Lease:
        """Take the lease. Call this in the transaction that found the workflow free."""
        assert record.job
        self._owners.announce()
        [(epoch,)] = self._db.write(
            "INSERT INTO leases (workflow_id, epoch, owner, job_id, expires_at) VALUES (?1, 1, ?2, ?3, ?4) "
            "ON CONFLICT DO UPDATE SET epoch = epoch + 1, owner = ?2, job_id = ?3, expires_at = ?4, "
            "fence = NULL, activity = NULL RETURNING epoch",
            record.id,
            self._owners.me,
            record.job.id,
            self._now() + LEASE_SECONDS,
        )
        return Lease(record.id, epoch, record.job.id, record.session_id)

    def liveness(self, workflow_id: str) -> Liveness:
        row = self._db.row(
            "SELECT owner, epoch, expires_at, l.job_id IS w.job_id, fence, activity "
            "FROM leases l JOIN workflows w ON w.id = workflow_id WHERE workflow_id = ? AND owner NOT NULL",
            workflow_id,
        )
        if row is None:
            return Liveness()
        owner, epoch, expires_at, same_job, fence, activity = row
        if owner == self._owners.me:
            is_live = (workflow_id, epoch) not in self._given_up
        else:
            is_live = expires_at > self._now() and self._owners.is_alive(owner)
        return Liveness(True, bool(same_job), fence, activity) if is_live else Liveness()

    def owns(self, lease: Lease) -> bool:
        return self._db.row(f"SELECT 1 FROM leases WHERE {_OURS}", *self._key(lease)) is not None

    def guard(self, lease: Lease) -> None:
        """Raise unless the lease is still ours and the workflow still wants this job, for this session."""
        wanted = "SELECT 1 FROM workflows WHERE id = ? AND job_id = ? AND session_id = ?"
        if not (self.owns(lease) and self._db.row(wanted, lease.workflow_id, lease.job_id, lease.session_id)):
            raise superseded()

    def renew(self, lease: Lease, activity: str | None, fence: Fence | None = None) -> None:
        sql = f"UPDATE leases SET expires_at = ?, activity = ?, fence = ? WHERE {_OURS}"
        self._db.write(
            sql, self._now() + LEASE_SECONDS, activity, fence, *self._key(lease), about=lease.workflow_id
        )

    def release(self, lease: Lease) -> None:
        sql = f"UPDATE leases SET owner = NULL, fence = NULL WHERE {_OURS}"
        self._db.write(sql, *self._key(lease), about=lease.workflow_id)

    def give_up(self, lease: Lease) -> None:
        """Treat a lease as released although the store refused the write. Others wait for it to expire."""
        self._given_up.add((lease.workflow_id, lease.epoch))
        self._db.on_commit(lease.workflow_id)

    def _key(self, lease: Lease) -> tuple[str, str, int]:
        return lease.workflow_id, self._owners.me, lease.epoch


_OURS = "workflow_id = ? AND owner = ? AND epoch = ?"
