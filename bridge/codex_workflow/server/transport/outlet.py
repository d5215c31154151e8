"""The one writer of a connection. Frames are queued whole, so a cancelled request cannot tear one."""

from collections.abc import Awaitable, Callable
from itertools import count

import trio

from codex_workflow_protocol.base import Model
from codex_workflow_protocol.envelope import Json, Reply, RequestId, encode, notification
from codex_workflow_protocol.framing import Framer

_BACKLOG_BYTES = 1 << 20  # past this, senders wait and droppable notifications are dropped


class Outlet:
    def __init__(self, framer: Framer, send_all: Callable[[bytes], Awaitable[None]]) -> None:
        self._framer = framer
        self._send_all = send_all
        self._queue: list[bytes] = []
        self._backlog = 0  # queued, or being written
        self._work = trio.lowlevel.ParkingLot()
        self._progress = trio.lowlevel.ParkingLot()
        self._ids = count(1)
        self._asked: dict[RequestId, trio.MemorySendChannel[Reply]] = {}

    async def write_forever(self) -> None:
        """Raises OSError when the peer has gone."""
        while True:
            while not self._queue:
                await self._work.park()
            data, self._queue = b"".join(self._queue), []
            await self._send_all(data)
            self._backlog -= len(data)
            self._progress.unpark_all()

    async def wait_for_room(self, backlog: int = _BACKLOG_BYTES) -> None:
        """Wait until at most `backlog` bytes are unsent.

        If there is room, no other task runs first. So a call's reply goes out before the notifications of any
        work that the call started.
        """
        while self._backlog > backlog:
            await self._progress.park()

    async def send(self, message: Json | list[Json]) -> None:
        await self.wait_for_room()
        self.send_nowait(message)

    def send_nowait(self, message: Json | list[Json], *, droppable: bool = False) -> None:
        """Queue a message at once. Nothing limits those that are not `droppable`, so they must be rare."""
        if not (droppable and self._backlog > _BACKLOG_BYTES):
            self._queue.append(frame := self._framer.wrap(encode(message)))
            self._backlog += len(frame)
            self._work.unpark()

    async def notify(self, method: str, params: Model | Json) -> None:
        await self.send(notification(method, params))

    def notify_nowait(self, method: str, params: Model | Json, *, droppable: bool) -> None:
        self.send_nowait(notification(method, params), droppable=droppable)

    async def ask(self, method: str, params: Json, withdrawal: str | None = None) -> Reply:
        """Send a request. The caller bounds the wait; if it gives up, the peer is sent `withdrawal`."""
        identity = next(self._ids)
        self._asked[identity], replies = trio.open_memory_channel[Reply](1)
        try:
            await self.send({**notification(method, params), "id": identity})
            return await replies.receive()
        finally:
            if self._asked.pop(identity, None) and withdrawal:
                self.notify_nowait(withdrawal, {"requestId": identity}, droppable=False)

    def answered(self, reply: Reply) -> None:
        if waiting := self._asked.pop(reply.id, None):
            waiting.send_nowait(reply)
