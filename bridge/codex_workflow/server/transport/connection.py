"""Reads requests and gives each a task and a cancel scope of its own.

Requests run concurrently, but each takes its first step before the next is read. So a cancellation finds the
request that it names, and a handshake takes effect before what follows it.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

import trio

from codex_workflow.server.transport.methods import Dispatcher, Handler
from codex_workflow.server.transport.outlet import Outlet
from codex_workflow_protocol.envelope import (
    REFUSED,
    REQUEST_CANCELLED,
    Call,
    Incoming,
    Json,
    Malformed,
    Reply,
    RequestId,
    error_response,
    parse,
)
from codex_workflow_protocol.framing import Framer

MAX_IN_FLIGHT = 1024

Deliver = Callable[[Json], Awaitable[None]]


@dataclass
class _Request:
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    reply_if_cancelled: bool = True


class Connection:
    def __init__(self, framer: Framer, outlet: Outlet, handlers: Mapping[str, Handler]) -> None:
        self._framer = framer
        self._outlet = outlet
        self._dispatcher = Dispatcher(
            {**handlers, "$/cancelRequest": self._cancel_request, "notifications/cancelled": self._cancelled}
        )
        self._requests: dict[RequestId, _Request] = {}
        self._in_flight = 0

    async def read(self, receive_some: Callable[[], Awaitable[bytes]], requests: trio.Nursery) -> None:
        """Reads until the end of input. It pauses while the peer is not reading its replies."""
        while True:
            data = await receive_some()
            for frame in self._framer.feed(data):
                await self._outlet.wait_for_room()
                if isinstance(parsed := parse(frame), list):
                    await requests.start(self._batch, parsed)
                else:
                    await requests.start(self._one, parsed, self._outlet.send)
            if not data:
                return

    async def _batch(self, messages: list[Incoming], task_status: trio.TaskStatus[None]) -> None:
        responses: list[Json] = []

        async def collect(response: Json) -> None:
            responses.append(response)

        async with trio.open_nursery() as nursery:
            for message in messages:
                await nursery.start(self._one, message, collect)
            task_status.started()
        if responses:
            await self._outlet.send(responses)

    async def _one(self, message: Incoming, deliver: Deliver, task_status: trio.TaskStatus[None]) -> None:
        task_status.started()
        self._in_flight += 1
        try:
            match message:
                case Malformed(response):
                    await deliver(response)
                case Call():
                    if (answer := await self._answer(message)) and not message.is_notification:
                        await deliver(answer)
                case Reply():
                    self._outlet.answered(message)
        finally:
            self._in_flight -= 1

    async def _answer(self, call: Call) -> Json | None:
        is_cancellation = call.method in ("$/cancelRequest", "notifications/cancelled")
        if self._in_flight > MAX_IN_FLIGHT and not is_cancellation:
            message = f"Over {MAX_IN_FLIGHT} requests are in flight. Wait for some to finish, and try again."
            return error_response(call.id, REFUSED, message, "busy")
        request = _Request()
        if not call.is_notification:
            self._requests[call.id] = request
        try:
            with request.scope:
                response = await self._dispatcher.respond(call)
        finally:
            if self._requests.get(call.id) is request:
                del self._requests[call.id]
        if not request.reply_if_cancelled:
            return None
        if request.scope.cancelled_caught:
            return error_response(call.id, REQUEST_CANCELLED, "The request was cancelled.", "cancelled")
        return response

    async def _cancel_request(self, params: Json) -> None:
        self._abort(params.get("id"), reply=True)

    async def _cancelled(self, params: Json) -> None:
        self._abort(params.get("requestId"), reply=False)  # MCP wants no response after it

    def _abort(self, identity: object, reply: bool) -> None:
        if isinstance(identity, str | int | float) and (request := self._requests.get(identity)):
            request.reply_if_cancelled = reply
            request.scope.cancel("caller abort")
