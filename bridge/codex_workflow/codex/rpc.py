"""JSON-RPC with one Codex process.

- One task writes, so a cancelled caller cannot tear a frame.
- The reader never waits: replies and notifications go to synchronous callbacks, in wire order.
- Every request from Codex but a call of one of our tools is refused, in the shape that it expects.
- Logs name methods and sizes, never content.
"""

import itertools
import json
import logging
import math
import re
from collections.abc import Callable

import trio

from codex_workflow.codex.link import Link
from codex_workflow.codex.values import Json
from codex_workflow_protocol.framing import BadFrame, Frame, LineFramer

log = logging.getLogger(__name__)

_MAX_LINE_BYTES = 128 * 1024 * 1024  # a page of history repeats its prompts, of up to 4 MB each
_SURROGATE = re.compile("[\ud800-\udfff]")
_DENIED = {"decision": {"denied": {"rejection": "This thread is read-only."}}}
_REFUSALS: dict[str, Json] = {
    "item/commandExecution/requestApproval": {"decision": "decline"},
    "item/fileChange/requestApproval": {"decision": "decline"},
    "item/permissions/requestApproval": {"permissions": {}},
    "item/tool/requestUserInput": {"answers": {}},
    "item/tool/call": {"success": False, "contentItems": []},
    "mcpServer/elicitation/request": {"action": "decline"},
    "applyPatchApproval": _DENIED,
    "execCommandApproval": _DENIED,
}


class Refused(Exception):
    """Codex answered a request with an error."""

    def __init__(self, error: Json) -> None:
        self.message = str(error.get("message", ""))
        self.overloaded = error.get("code") == -32001
        self.data = error.get("data")
        super().__init__(self.message)


Reply = Json | Refused
Answer = Callable[[Json], None]  # sends the result of a request from Codex


class Wire:
    def __init__(
        self, on_notification: Callable[[str, Json], None], take_call: Callable[[Json, Answer], bool]
    ) -> None:
        self._take_call = take_call
        self._on_notification = on_notification
        self._ids = itertools.count(1)
        self._awaited: dict[int, Callable[[Reply], None]] = {}
        self._framer = LineFramer(_MAX_LINE_BYTES)
        self._outbox, self._unsent = trio.open_memory_channel[bytes](math.inf)  # callers cap requests

    def request(self, method: str, params: Json, on_reply: Callable[[Reply], None]) -> None:
        request_id = next(self._ids)
        self._awaited[request_id] = on_reply
        log.debug("-> %s", method)
        self.send({"id": request_id, "method": method, "params": params})

    def send(self, message: Json) -> None:
        text = json.dumps(message, ensure_ascii=False, separators=(",", ":"))
        try:
            data = text.encode()
        except UnicodeEncodeError:  # Codex drops a message with a lone surrogate, so spell it out
            data = _SURROGATE.sub(lambda match: rf"\\u{ord(match[0]):04x}", text).encode()
        self._outbox.send_nowait(self._framer.wrap(data))

    async def write(self, link: Link) -> None:
        """Returns when Codex stops reading."""
        async for data in self._unsent:
            try:
                await link.send(data)
            except trio.BrokenResourceError:
                return

    async def read(self, link: Link) -> None:
        """Returns when Codex stops writing."""
        while data := await link.receive():
            for frame in self._framer.feed(data):
                self._take(frame)

    def _take(self, frame: Frame) -> None:
        if isinstance(frame, BadFrame):
            log.warning("Skipped a line from Codex: %s", frame.reason)
            return
        try:
            self._dispatch(json.loads(frame))
        except (ValueError, RecursionError, LookupError, TypeError, AttributeError) as error:
            log.warning("Skipped %d bytes from Codex that are no message (%s)", len(frame), type(error))

    def _dispatch(self, message: Json) -> None:
        match message:
            case {"method": "item/tool/call", "id": _, "params": dict(params)} if self._take_call(
                params, lambda result: self.send({"id": message["id"], "result": result})
            ):
                log.debug("<- a call of our tools")
            case {"method": str(method), "id": request_id}:
                log.info("Refused Codex's request %.80s", method)
                if method in _REFUSALS:
                    self.send({"id": request_id, "result": _REFUSALS[method]})
                else:
                    self.send({"id": request_id, "error": {"code": -32601, "message": "Not supported."}})
            case {"method": str(method)}:
                self._on_notification(method, message.get("params") or {})
            case {"id": request_id, "error": dict(error)}:
                self._awaited.pop(request_id)(Refused(error))
            case {"id": request_id, "result": dict(result)}:
                self._awaited.pop(request_id)(result)
            case _:
                raise ValueError
