"""Live sessions: attaching, notifications, and the delivery of messages."""

import logging
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakValueDictionary

import trio

from codex_workflow.engine.caller import Caller, Peer
from codex_workflow.engine.operations.plan import relaunch
from codex_workflow.engine.presenting import moved_since_verdict, present
from codex_workflow.engine.runtime.locked import when_unlocked
from codex_workflow.engine.runtime.supervisor import Overtaken, Supervisor
from codex_workflow.engine.services import Services
from codex_workflow.engine.sessions import access
from codex_workflow.engine.sessions.offer import offer_at
from codex_workflow.store import bequests
from codex_workflow.store.outbox import Pending
from codex_workflow.store.store import Store
from codex_workflow.workflow import jobs
from codex_workflow.workflow.messages import message_text
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import AckParams, AttachParams, DetachParams
from codex_workflow_protocol.views import ChildEvent, Done, Message, Session

logger = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS = 3.0
_WATCHED = 8  # how many of a session's workflows are watched; only the latest few can still change


class Attachments:
    """The sessions that this process speaks for. Each has one task in the supervisor's nursery."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._scopes: dict[str, trio.CancelScope] = {}
        self._locks = WeakValueDictionary[str, trio.Lock]()

    def __contains__(self, session_id: str) -> bool:
        return session_id in self._scopes

    def _lock_of(self, session_id: str) -> trio.Lock:
        """Keeps one session's attach and detach in order, although an attach has to wait for git."""
        return self._locks.setdefault(session_id, trio.Lock())

    async def attach(self, caller: Caller, params: AttachParams) -> Session:
        services, session_id = self._supervisor.services, params.session_id
        assert caller.peer
        async with self._lock_of(session_id):
            offer = None if caller.is_hook else await self._enter(session_id, params.cwd)
        feed = _Feed(self._supervisor, session_id, caller.peer)
        if earlier := self._scopes.get(session_id):
            earlier.cancel()
        scope = self._scopes[session_id] = trio.CancelScope()
        self._supervisor.nursery.start_soon(feed.serve, scope)
        active = services.store.records.active_id(session_id)
        return Session(session_id=session_id, cwd=params.cwd, workflow_id=active, offer=offer)

    async def _enter(self, session_id: str, cwd: str) -> str | None:
        """Make the session live. Returns the text that offers it a plan left by an ended session, if any."""
        services, store = self._supervisor.services, self._supervisor.services.store
        root, left = await access.root_of(services, cwd), bequests.on_offer(store.db, session_id, store.now())
        offer = await services.offload(offer_at, services.workspaces, left, cwd) if left else None
        bequests.reclaim(store.db, session_id)
        store.presence.enter(session_id, cwd, root)
        return offer

    async def detach(self, caller: Caller, params: DetachParams) -> Done:
        async with self._lock_of(params.session_id):
            if scope := self._scopes.pop(params.session_id, None):
                scope.cancel()
        store = self._supervisor.services.store
        store.presence.leave(params.session_id)
        if params.session_id not in store.presence.live(None):
            bequests.leave(store.db, params.session_id)
        return Done()

    def close(self) -> None:
        for scope in self._scopes.values():
            scope.cancel()


class _State(NamedTuple):
    revision: int
    is_leased: bool
    running: bool
    fence: str | None

    @property
    def visible(self) -> tuple[int, bool, str | None]:
        """What a view depends on. A lease that is only being cleaned up changes no view."""
        return self.revision, self.running, self.fence


class _Feed:
    """Sends notifications to one attached session.

    It sends the store's present state, not each step on the way, so nothing piles up for a slow peer.
    """

    def __init__(self, supervisor: Supervisor, session_id: str, peer: Peer) -> None:
        self._supervisor = supervisor
        self._services = supervisor.services
        self._session_id = session_id
        self._peer = peer
        self._shown = self._states()
        self._sent: set[str] = set()
        self._job_id: str | None = None  # the submission last taken up
        self._pause = self._retry_at = 0.0

    async def serve(self, scope: trio.CancelScope) -> None:
        wakeups, logged = self._services.wakeups, None
        with scope, self._services.events.heard_by(self._hear):
            while True:
                mark = wakeups.mark()
                try:
                    # A process that dies wakes nobody, so poll while any lease is taken. This is read first:
                    # an owner that dies later is then seen as dead below, or at the next poll.
                    recheck = any(state.is_leased for state in self._states().values())
                    recheck |= await self._run_queued()
                    await self._show_changes()
                    await self._send_messages()
                except WorkflowError as error:
                    if error.kind != logged:  # a store that is gone fails every look
                        logger.warning("cannot serve an attached session: %s", error.kind)
                    recheck, logged = True, error.kind
                await wakeups.wait(mark, recheck)

    def _hear(self, event: ChildEvent) -> None:
        if event.session_id == self._session_id:
            self._peer.notify_nowait("child/event", event, droppable=event.type == "activity")

    def _states(self) -> dict[str, _State]:
        store = self._services.store
        lives = {
            key: store.leases.liveness(key)
            for key in store.records.recent_ids(session_id=self._session_id, limit=_WATCHED)
        }
        return {
            key: _State(store.records.revision(key), live.taken, live.running, live.fence)
            for key, live in lives.items()
        }

    async def _run_queued(self) -> bool:
        """Take up a submission that has no run, and say whether there was one.

        Either its bridge stopped or died, or a write to the store failed. The pause between tries doubles,
        so that a store that keeps failing does not cause a busy loop.
        """
        store = self._services.store
        idle = (
            key for key in store.records.with_jobs(self._session_id) if not store.leases.liveness(key).taken
        )
        record = next((r for r in map(store.records.get, idle) if r and jobs.is_queued(r)), None)
        if not (record and record.job) or self._supervisor.stopping:
            return False
        again = record.job.id == self._job_id
        if not again or trio.current_time() >= self._retry_at:
            self._job_id, self._pause = record.job.id, 2 * self._pause if again else _FIRST_PAUSE_SECONDS
            self._retry_at = trio.current_time() + self._pause
            with suppress(Overtaken):
                await when_unlocked(lambda: relaunch(self._supervisor, record))
        return True

    async def _show_changes(self) -> None:
        states = self._states()
        for key, state in reversed(states.items()):
            old = self._shown.get(key)
            if old and old.visible == state.visible:
                continue
            if record := self._services.store.records.get(key):
                await self._peer.notify("workflow/changed", await present(self._services, record))
        self._shown = states

    async def _send_messages(self) -> None:
        while item := self._next_message():
            message = await deliverable(self._services, item)
            if item == self._next_message():  # not overtaken while the files were being compared
                await self._peer.notify("session/message", message)
                self._sent.add(message.message_id)

    def _next_message(self) -> Pending | None:
        pending = self._services.store.outbox.pending(self._session_id)
        self._sent &= {item.message.message_id for item in pending}
        return next((item for item in pending if item.message.message_id not in self._sent), None)


async def deliverable(services: Services, pending: Pending) -> Message:
    """The message to send. If it reports a pass and the files have changed since, it says so instead."""
    record = services.store.records.get(pending.message.workflow_id) if pending.vouches_for else None
    if record is None or (moved := await moved_since_verdict(services, record)) is None:
        return pending.message
    text = message_text(record.but(answer=None), "the verdict is stale", moved=moved)
    return pending.message.but(kind="notice" if record.cleared else "verdict", text=text)


def acknowledge(store: Store, session_id: str, message_id: str) -> None:
    with store.db.transaction():
        if (workflow_id := store.outbox.acknowledge(session_id, message_id)) is None:
            raise WorkflowError("not_found", "This session has no such message.")
        record = store.records.get(workflow_id)
        if record and record.submission_state == "applied" and not store.outbox.has_pending(workflow_id):
            store.records.save(record.but(submission_state="delivered"))


async def ack(supervisor: Supervisor, caller: Caller, params: AckParams) -> Done:
    acknowledge(supervisor.services.store, params.session_id, params.message_id)
    return Done()
