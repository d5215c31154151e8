"""Attaches a session on behalf of a hook, until it has one message to wake the agent with."""

from collections.abc import Callable
from contextlib import closing

import trio

from codex_workflow.engine.caller import Caller
from codex_workflow.engine.engine import open_engine
from codex_workflow.engine.runtime.locked import when_unlocked
from codex_workflow.engine.sessions.feed import acknowledge
from codex_workflow.store.owners import Owners
from codex_workflow.store.store import Store
from codex_workflow.system.host_platform import is_running, past_launchers
from codex_workflow.system.paths import state_dir
from codex_workflow.workflow.jobs import is_queued
from codex_workflow_protocol.base import Model
from codex_workflow_protocol.params import AttachParams
from codex_workflow_protocol.views import Message


def next_message(owners: Owners, session_id: str, cwd: str, host: int, idle: bool) -> Message | None:
    """Wait for the session's next message.

    Returns None once the session or its `host` process has ended, and, unless `idle`, also when no message is
    coming.
    """
    listener = _Listener(Store(state_dir(), owners), session_id, past_launchers(host), idle)
    return trio.run(listener.listen, cwd)


def hand_over(message: Message, tell: Callable[[str], None]) -> bool:
    """Pass the message to `tell`, and acknowledge it if that returns. False if it is no longer pending.

    Call this last, once the engine has stopped: the host reads a hook's output only when the hook exits.
    """
    with closing(Store(state_dir())) as store, store.db.transaction():
        pending = store.outbox.pending(message.session_id)
        if all(item.message.message_id != message.message_id for item in pending):
            return False
        tell(message.text)
        acknowledge(store, message.session_id, message.message_id)
        return True


class _Listener:
    """Waits for one message, which it receives as the `Peer` of its session."""

    def __init__(self, store: Store, session_id: str, host: int, idle: bool) -> None:
        self._store = store
        self._session_id = session_id
        self._host = host
        self._idle = idle
        self._scope = trio.CancelScope()
        self._message: Message | None = None

    async def listen(self, cwd: str) -> Message | None:
        async with open_engine(store=self._store) as engine:
            if self._wanted():
                with self._scope:
                    params = AttachParams(session_id=self._session_id, cwd=cwd)
                    await engine.call("session/attach", params, Caller(is_hook=True, peer=self))
                    changed = engine.next_change()
                    while self._wanted():
                        await changed()
                        changed = engine.next_change()
            await when_unlocked(lambda: self._store.presence.leave(self._session_id))
        return self._message

    def _wanted(self) -> bool:
        store = self._store
        if not (is_running(self._host) and store.presence.is_ours(self._session_id)):
            return False
        if self._idle:
            return True
        # Read the record before the outbox. A verdict and its message are stored together, so in this order
        # we see either the unfinished job or its message.
        record = store.records.current(self._session_id)
        return bool((record and is_queued(record)) or store.outbox.pending(self._session_id))

    async def notify(self, method: str, params: Model) -> None:
        if isinstance(params, Message) and self._message is None and self._wanted():
            self._message = params
            self._scope.cancel()

    def notify_nowait(self, method: str, params: Model, *, droppable: bool) -> None:
        pass
