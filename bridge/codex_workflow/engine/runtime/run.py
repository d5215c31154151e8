"""One attempt at a workflow's job, under one lease.

Invariants:
- Every write of a run is one transaction that first checks the lease, so a former owner writes nothing.
- While another process holds the store's lock, writes wait in `backlog`, and `record` is ahead of the store.
  If one then fails, the run stops. It counts as `concluded` only once its last write is stored.
- `scope` is the only way to stop a run. It is cancelled when the last caller leaves, the engine stops, the
  workflow is cancelled, the lease is lost, or a write fails.
- The lease is released last, after every turn has provably ended and every thread has been released.
"""

import logging
import math
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import trio

from codex_workflow.engine.runtime.locked import Backlog, when_unlocked
from codex_workflow.engine.services import Services
from codex_workflow.settings import Settings
from codex_workflow.store.database import Locked
from codex_workflow.store.leases import LEASE_SECONDS, Lease
from codex_workflow.workflow import jobs
from codex_workflow.workflow.messages import message_text, result_text
from codex_workflow.workflow.record import PlanJob, QuestionJob, ReviewJob, Workflow
from codex_workflow.workflow.text import one_line
from codex_workflow.workspace.copy.pool import CopyFailed
from codex_workflow_protocol.errors import Fence, WorkflowError, sole_cause
from codex_workflow_protocol.views import ChildEvent, MessageKind

logger = logging.getLogger(__name__)

Work = Callable[["Run"], Awaitable[None]]
_ACTIVITY_SECONDS = 1.0  # how often a busy run shows other processes what it is doing


class Run:
    def __init__(self, services: Services, record: Workflow, lease: Lease) -> None:
        assert record.job
        self.services = services
        self.record = record
        self.lease = lease
        self.role = record.job_role
        self.scope = trio.CancelScope()
        self.backlog = Backlog(self._write_failed)
        self.begun = trio.Event()
        self.concluded = False
        self.refusal: WorkflowError | None = None  # why it ended, when the store could not be told
        self.fenced: Fence | None = None
        self.waiters = 0
        self.detached = record.job.background  # if True, the run goes on when its callers leave
        self._startup = trio.CancelScope()
        self._startup_spent = 0.0
        self._activity: str | None = None

    @property
    def settings(self) -> Settings:
        return self.services.settings.under(self.record.rules.in_force)

    async def carry_out(self, work: Work) -> None:
        subject = self.record.work.selection.description or "the working changes"
        try:
            async with trio.open_nursery() as keeper:
                keeper.start_soon(self._keep_lease)
                keeper.start_soon(self.backlog.keep_writing)
                job = self.record.job
                asked = job.question if isinstance(job, QuestionJob) else self.record.task.text
                self._emit("start", one_line(asked, 200) or f"Review {subject}")
                try:
                    with self.scope:
                        await self._work(work)
                finally:
                    keeper.cancel_scope.cancel()
        finally:
            if self.begun.is_set() and self.scope.cancel_called:
                await self._fail(WorkflowError("interrupted", "The run was stopped before it had an answer."))
            await self._release()
            if not self.concluded:
                self._emit("end", self.refusal.message if self.refusal else "Stopped.")

    def write(self, change: Callable[[Workflow], Workflow], announce: str | None = None) -> None:
        """Store `change`. With `announce`, also post a message to a session that is not waiting for it."""
        store, seen = self.services.store, self.record
        saved = seen

        def save() -> None:
            nonlocal saved
            with store.db.transaction(seen.id), self._as_of(seen):
                store.leases.guard(self.lease)
                before = store.records.get(seen.id)
                assert before and before.job
                saved = store.records.save(change(before), before)
                is_plan = isinstance(before.job, PlanJob)
                if announce and (before.job.background or (is_plan and self._has_listener(saved))):
                    store.outbox.retire(saved.id)
                    kind: MessageKind = "notice" if saved.error or is_plan else "verdict"
                    store.outbox.post(saved, kind, message_text(saved, announce))

        self.record = saved if self.backlog.submit(save) else change(seen)

    def account(self, entry: Callable[[], None]) -> None:
        """Store token use.

        Tokens count even if the workflow has been cancelled, so this checks only that the lease is ours.
        """
        store, seen = self.services.store, self.record

        def save() -> None:
            with store.db.transaction(seen.id), self._as_of(seen):
                if store.leases.owns(self.lease):
                    entry()

        self.backlog.submit(save, accounting=True)

    @contextmanager
    def startup_limit(self) -> Iterator[None]:
        """Limit the time until the job has begun.

        A run may enter this several times, and those blocks share one `startup_seconds`.
        """
        limit = self.settings.startup_seconds
        self._startup = trio.CancelScope(relative_deadline=max(limit - self._startup_spent, 0))
        began = trio.current_time()
        with self._startup:
            yield
        self._startup_spent += trio.current_time() - began
        if self._startup.cancelled_caught:
            raise WorkflowError(
                "startup_timeout",
                f"Codex was not ready for a turn within {limit:g} s (setting startup_seconds). "
                "Try again, or run `codex-workflow doctor`.",
            )

    def begin(self, change: Callable[[Workflow], Workflow] = lambda record: record) -> None:
        """Mark the job as begun, which lifts the startup limit."""
        self.write(lambda record: jobs.begin(change(record)))
        self._startup.deadline = math.inf
        self.begun.set()

    def conclude(self, change: Callable[[Workflow], Workflow], announce: str | None) -> None:
        self.write(change, announce)
        self.backlog.submit(self._mark_concluded)

    def report(self, activity: str) -> None:
        self._activity = one_line(activity, 300)
        self._emit("activity", activity)

    def fence(self, fence: Fence) -> None:
        """Stop the run, because one of its turns has not provably ended and no other may start."""
        self.scope.cancel(fence)
        self.fenced = fence
        # `_keep_lease` stores the fence. Until it has, our lease is enough to keep other runs out.
        self.services.wakeups.notify()

    def stop_if_superseded(self) -> None:
        try:
            if not (self.concluded or self.refusal):
                self.services.store.leases.guard(self.lease)
        except WorkflowError as error:
            # Any other error, such as a busy store, does not mean that the lease is lost.
            if error.kind == "superseded":
                self.refusal = error
                self.scope.cancel("superseded")

    @contextmanager
    def _as_of(self, record: Workflow) -> Iterator[None]:
        """Set `self.record` back for a delayed write, whose change must see it as it was at the time."""
        ahead, self.record = self.record, record
        try:
            yield
        finally:
            self.record = ahead

    def _has_listener(self, record: Workflow) -> bool:
        return record.session_id in self.services.store.presence.live(None)

    def _mark_concluded(self) -> None:
        self.concluded = True
        logger.info("workflow %s is %s", self.record.id, self.record.phase)
        self._emit("end", result_text(self.record))

    def _write_failed(self, error: Exception) -> None:
        if not self.concluded:
            self.refusal = self.refusal or self._explained(error)
            self.scope.cancel("a write failed")

    async def _work(self, work: Work) -> None:
        try:
            await work(self)
        except* Exception as group:
            await self._fail(self._explained(group))

    def _explained(self, error: Exception) -> WorkflowError:
        if isinstance(cause := sole_cause(error), WorkflowError):
            return cause
        logger.error("workflow %s hit a bug", self.record.id, exc_info=cause)
        return WorkflowError(
            "internal",
            "codex-workflow hit a bug; its log has the details.",
        )

    async def _fail(self, error: WorkflowError) -> None:
        """Record why the run ended: in the workflow if possible, or else in `refusal` for the caller."""
        with trio.CancelScope(shield=True):
            await self.backlog.catch_up()  # a queued write may still conclude the run
        if self.concluded or self.refusal:
            return
        logger.info("run of workflow %s ended: %s", self.record.id, error.kind)
        nobody_waits = isinstance(error, CopyFailed) and self.record.job and self.record.job.background
        if error.kind in ("superseded", "store_unavailable") and not nobody_waits:
            self.refusal = error
            return
        if error.kind == "interrupted" and not self.begun.is_set():
            return  # the job is stored, and nothing has happened to it
        try:
            is_news = error.kind != "interrupted" and isinstance(self.record.job, ReviewJob)
            self.conclude(
                lambda record: jobs.fail(record, error), "the review gave no verdict" if is_news else None
            )
        except WorkflowError as unwritten:
            self.refusal = unwritten

    async def _release(self) -> None:
        leases = self.services.store.leases
        with trio.CancelScope(shield=True):
            await self.backlog.catch_up()
            try:
                await when_unlocked(partial(leases.release, self.lease))
            except WorkflowError:
                leases.give_up(self.lease)

    async def _keep_lease(self) -> None:
        """Renew the lease, and stop the run if it is no longer wanted.

        This goes on after `scope` is cancelled, because the lease is needed until the run has cleaned up.
        """
        store, wakeups = self.services.store, self.services.wakeups
        # Leases expire by the wall clock, so use that. Trio's clock stands still while a laptop sleeps.
        renewed_at, shown, fence = store.now(), None, None
        while True:
            mark = wakeups.mark(self.record.id)
            interval = LEASE_SECONDS / 3 if shown == self._activity else _ACTIVITY_SECONDS
            is_recent = 0 <= store.now() - renewed_at < interval  # the clock may also have been set back
            if fence != self.fenced or not is_recent:
                with suppress(WorkflowError, Locked):  # the next pass of the loop tries again
                    store.leases.renew(self.lease, self._activity, self.fenced)
                    renewed_at, shown, fence = store.now(), self._activity, self.fenced
            self.stop_if_superseded()
            await wakeups.wait(mark, recheck=True)

    def _emit(self, kind: str, text: str) -> None:
        event = ChildEvent(
            workflow_id=self.record.id,
            session_id=self.lease.session_id,
            child_id=f"{self.record.id}-{self.role}-{self.lease.epoch}",
            role=self.role,
            type=kind,
            text=text,
        )
        self.services.events.publish(event)
