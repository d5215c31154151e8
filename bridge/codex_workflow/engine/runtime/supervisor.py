"""Owns this process's runs, and lets callers wait for a run in any process.

Invariants:
- `launch` commits the job, takes the lease and hands the run to the nursery without one `await`, so no
  cancellation can fall between them.
- A run is the same in the foreground and in the background. When its last caller is cancelled it stops,
  unless some caller has been told that it would go on (`Run.detached`).
"""

import gc
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import trio

from codex_workflow.engine.caller import Caller
from codex_workflow.engine.presenting import present
from codex_workflow.engine.runtime.locked import again_if_locked
from codex_workflow.engine.runtime.run import Run, Work
from codex_workflow.engine.services import Services
from codex_workflow.workflow.record import QuestionJob, Workflow
from codex_workflow.workflow.view import fence_error
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import WaitParams
from codex_workflow_protocol.views import ChildEvent, View

T = TypeVar("T")
# Each run leaves about 100 kB in reference cycles. They are in Python's oldest generation, which it seldom
# collects, so we collect them ourselves.
_RUNS_PER_COLLECTION = 20


class Overtaken(Exception):
    """The workflow changed while a call was preparing its write."""


async def until_settled(attempt: Callable[[], Awaitable[T]]) -> T:
    """Run `attempt` again whenever it is `Overtaken`. Each retry means that another call made progress."""
    while True:
        try:
            return await again_if_locked(attempt)
        except Overtaken:
            await trio.lowlevel.checkpoint()


def already_under_way(record: Workflow) -> WorkflowError:
    """The error names the task, since on plain MCP the caller may be a new chat that does not know it."""
    cause = f'The session already has workflow {record.id} under way on this branch, for "{record.title}".'
    return WorkflowError("busy", f"{cause} Finish it, or cancel it if the user has dropped that work.")


def deadline_of(caller: Caller, params: WaitParams) -> float:
    return trio.current_time() + (caller.wait_seconds if params.wait_seconds is None else params.wait_seconds)


class Supervisor:
    def __init__(self, services: Services, nursery: trio.Nursery) -> None:
        self.services = services
        self.nursery = nursery
        self.stopping = False
        self._runs: dict[str, Run] = {}  # for look-ups only: each run cleans up after itself
        self._uncollected = 0  # runs that have ended since the last collection

    def stop(self) -> None:
        """Stop every run so that it can be resumed later, and make the calls that wait for one return."""
        self.stopping = True
        self.services.codex.stopping()
        for run in self._runs.values():
            run.scope.cancel("lifecycle stop")
        self.services.wakeups.notify()

    async def admit(self, record: Workflow, request: str | None) -> bool:
        """Return True if a live run is already doing `request`, and False if the workflow has no run.

        Raises if the workflow is busy with other work, or if one of its turns has not provably ended. If its
        last run is still cleaning up, this waits for that and then raises `Overtaken`.
        """
        store = self.services.store
        live = store.leases.liveness(record.id)
        if store.records.revision(record.id) != record.revision:
            raise Overtaken
        last = self._runs.get(record.id)  # it may have lost its lease, and still be stopping its turn
        if fence := live.fence or (last and last.fenced):
            raise fence_error(fence)
        own = self._owning(record.id) if live.running else None
        is_stopping = own and own.scope.cancel_called
        if live.running and not is_stopping:
            if record.job and record.job.request == request:
                return True
            raise WorkflowError(
                "busy", "Codex is already working on this workflow. Wait for it, or cancel it."
            )
        if not (live.taken or last):
            return False
        # The last run is only cleaning up. The wait is bounded, since every request to Codex has a deadline.
        await self.services.wakeups.until(
            lambda: (
                store.leases.liveness(record.id) != live
                or self._runs.get(record.id) is not last
                or (last and last.fenced)
            )
        )
        raise Overtaken

    def _owning(self, workflow_id: str) -> Run | None:
        run = self._runs.get(workflow_id)
        return run if run and self.services.store.leases.owns(run.lease) else None

    @contextmanager
    def unchanged(self, record: Workflow) -> Iterator[None]:
        """A transaction that goes ahead only if the workflow is as `record` was read, and has no run."""
        store = self.services.store
        with store.db.transaction(record.id):
            has_run = record.id in self._runs or store.leases.liveness(record.id).taken
            if has_run or store.records.revision(record.id) != record.revision:
                raise Overtaken
            yield

    def save(self, record: Workflow) -> Workflow:
        """Save the record, without the answer to its latest question, which is now out of date.

        Call this in the transaction that checked the record.
        """
        if record.active:
            self.check_place(record)
        return self.services.store.records.save(record.but(answer=None))

    def check_place(self, record: Workflow) -> None:
        """Refuses a workflow whose session has another active one on the same branch."""
        if rival := self.services.store.records.rival_of(record):
            if not record.revision:
                raise Overtaken  # perhaps by an identical call, which this one can join
            raise already_under_way(rival)

    def launch(self, before: Workflow, after: Workflow, work: Work) -> Workflow:
        """Store `after`, unless it is `before` itself, and run its job."""
        store = self.services.store
        with self.unchanged(before):
            if after is not before or not after.revision:
                after = self.save(after)
                if not isinstance(after.job, QuestionJob):
                    store.outbox.retire(after.id)
            lease = store.leases.claim(after)
        run = self._runs[after.id] = Run(self.services, after, lease)
        if self.stopping:
            run.scope.cancel("lifecycle stop")
        self.nursery.start_soon(self._own, run, work)
        return after

    async def _own(self, run: Run, work: Work) -> None:
        try:
            await run.carry_out(work)
        finally:
            del self._runs[run.record.id]
        self._uncollected += 1
        # Only when idle, since it blocks the event loop.
        if self._uncollected >= _RUNS_PER_COLLECTION and not self._runs:
            self._uncollected = 0
            gc.collect()

    async def follow(self, caller: Caller, record: Workflow, deadline: float) -> View:
        """Wait for the run that this call launched or joined."""
        run = self._owning(record.id)
        if run:
            run.waiters += 1
        try:
            ended = await self.wait(caller, record.id, deadline, run)
            if run and not ended:
                run.detached = True
        finally:
            if run:
                run.waiters -= 1
                if not (run.waiters or run.detached or run.concluded):
                    run.scope.cancel("caller abort")
        latest = self.services.store.records.get(record.id) or record
        if latest.phase != "cancelled" and run and run.refusal:
            raise run.refusal
        if latest.session_id != record.session_id and not caller.at_console:
            raise WorkflowError("superseded", "The workflow was moved to another session.")
        return await present(self.services, latest)

    async def wait(self, caller: Caller, workflow_id: str, deadline: float, run: Run | None = None) -> bool:
        """Wait until the workflow's run ends, or until a fence is set or lifted.

        Returns False if the deadline or the engine's stop came first. Given `run`, the wait also ends when
        another run has replaced that one.
        """
        leases = self.services.store.leases
        fenced = bool(leases.liveness(workflow_id).fence)

        def ended() -> bool:
            live = leases.liveness(workflow_id)
            if run and run is self._runs.get(workflow_id):
                run.stop_if_superseded()
            if (run and run.refusal) or bool(live.fence) != fenced:
                return True
            return not (live.running or live.fence)

        def hear(event: ChildEvent) -> None:
            if caller.on_event and event.workflow_id == workflow_id:
                caller.on_event(event)

        with trio.move_on_at(deadline), self.services.events.heard_by(hear):
            await self.services.wakeups.until(
                lambda: ended() or (self.stopping and workflow_id not in self._runs), workflow_id
            )
        return ended()
