"""The MCP face, in both eras: after `initialize`, or with the version in each request's `_meta`."""

from collections.abc import Awaitable, Callable
from functools import partial
from itertools import count
from math import inf

import trio

from codex_workflow import __version__
from codex_workflow.engine import instant
from codex_workflow.engine.caller import Caller
from codex_workflow.server.mcp.arguments import tool_arguments
from codex_workflow.server.mcp.tasks import (
    EXTENSION,
    MISSING_CAPABILITY,
    Report,
    Result,
    Tasks,
    declares_tasks,
)
from codex_workflow.server.native import session_in
from codex_workflow.server.transport.lifecycle import Server
from codex_workflow.server.transport.methods import Handler, ProtocolError, refusal_for
from codex_workflow_protocol.base import Model
from codex_workflow_protocol.envelope import INVALID_PARAMS, Json, encode
from codex_workflow_protocol.operations import OPERATIONS, Operation
from codex_workflow_protocol.paging import page
from codex_workflow_protocol.params import OutcomeParams, Params, StatusParams, WaitParams
from codex_workflow_protocol.schema import tool_schema
from codex_workflow_protocol.views import View

MODERN = "2026-07-28"
HANDSHAKE_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_UNSUPPORTED_VERSION = -32022
_META = "io.modelcontextprotocol/"
_SERVER_INFO = {"name": "codex-workflow", "version": __version__}
_CACHEABLE = {"ttlMs": 3_600_000, "cacheScope": "private"}

WAIT_SECONDS = 50  # many hosts give up on a call at 60
_KEEPALIVE_SECONDS = 10


class McpFace:
    def __init__(self, server: Server, dispatcher: bool) -> None:
        self._server = server
        self._dispatcher = dispatcher
        audience = "host" if dispatcher else "agent"
        self._tools = {op.tool: op for op in OPERATIONS.values() if op.tool and op.audience == audience}
        self._initialized = False
        self._tasks = Tasks(server.nursery)

    def methods(self) -> dict[str, Handler]:
        return {
            "initialize": self._initialize,
            "notifications/initialized": self._acknowledge,
            "ping": self._acknowledge,
            "server/discover": self._discover,
            "tools/list": partial(self._in_either_era, self._list_tools),
            "tools/call": partial(self._in_either_era, self._call_tool),
            **{name: partial(_with_tasks, handler) for name, handler in self._tasks.methods().items()},
        }

    async def _acknowledge(self, params: Json) -> Json:
        return {}

    async def _initialize(self, params: Json) -> Json:
        self._initialized = True
        asked = params.get("protocolVersion")
        version = asked if asked in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[0]
        return {"protocolVersion": version, "serverInfo": _SERVER_INFO, **self._introduction()}

    async def _discover(self, params: Json) -> Json:
        _is_modern(_meta_of(params))
        introduction = self._introduction(extensions={EXTENSION: {}})
        return _modern({"supportedVersions": [MODERN], **introduction, **_CACHEABLE})

    def _introduction(self, **capabilities: Json) -> Json:
        text = instant.instructions(self._dispatcher)
        return {"capabilities": {"tools": {}, **capabilities}, "instructions": text}

    async def _in_either_era(self, handler: Callable[[Json], Awaitable[Json]], params: Json) -> Json:
        if _is_modern(_meta_of(params)):
            return _modern(await handler(params))
        if not self._initialized:
            raise _invalid(f'Send `initialize` first, or put "{_META}protocolVersion" in `_meta`.')
        return await handler(params)

    async def _list_tools(self, params: Json) -> Json:
        tools = [
            {
                "name": name,
                "description": operation.description,
                "inputSchema": tool_schema(operation.params),
                "annotations": {
                    "readOnlyHint": operation.read_only,
                    "destructiveHint": False,
                    "openWorldHint": False,
                },
            }
            for name, operation in self._tools.items()
        ]
        return {"tools": tools, **_CACHEABLE}

    async def _call_tool(self, params: Json) -> Json:
        name = params.get("name")
        if not isinstance(name, str) or name not in self._tools:
            raise _invalid(f"Unknown tool. There are: {', '.join(self._tools)}.")
        operation, meta = self._tools[name], _meta_of(params)
        try:
            arguments = tool_arguments(operation.params, params.get("arguments"))
        except Exception as error:
            return _refused(error)
        token, steps = meta.get("progressToken"), count(1)

        def progress(message: str) -> None:
            if isinstance(token, str | int):
                news = {"progressToken": token, "progress": next(steps), "message": message[:300]}
                self._server.outlet.notify_nowait("notifications/progress", news, droppable=True)

        async def keep_alive() -> None:
            while True:
                await trio.sleep(_KEEPALIVE_SECONDS)
                progress("Still working.")

        work = partial(self._work, operation, arguments, meta)
        if _takes_tasks(meta) and self._tasks.has_room and _waits(operation, arguments):
            return await self._tasks.run(partial(work, inf), progress)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(keep_alive)
            result = await work(WAIT_SECONDS, progress)
            nursery.cancel_scope.cancel()
        return await result(False)

    async def _work(
        self, operation: Operation, params: Params, meta: Json, wait_seconds: float, report: Report
    ) -> Result:
        caller = Caller(
            session_in(meta), polls=True, wait_seconds=wait_seconds, on_event=lambda e: report(e.text[:300])
        )
        outcome: Model | Json
        try:
            outcome = await self._server.call(operation.method, params, caller)
        except Exception as error:
            outcome = _refused(error)

        async def result(late: bool) -> Json:
            try:
                if isinstance(outcome, View):
                    view = await self._rechecked(outcome) if late else outcome
                    reader = "outcome" if operation.audience == "host" else "status"
                    answer = tool_result(
                        page(view, getattr(params, "cursor", None), f"codex_workflow_{reader}")
                    )
                else:
                    answer = (
                        outcome if isinstance(outcome, dict) else tool_result(outcome.model_dump(mode="json"))
                    )
            except Exception as error:
                answer = _refused(error)
            return _modern(answer) if late else answer

        return result

    async def _rechecked(self, view: View) -> View:
        """A pass is compared with the files again when it is delivered."""
        if view.outcome not in ("passed", "stale"):
            return view
        method, model = ("outcome", OutcomeParams) if self._dispatcher else ("status", StatusParams)
        params = model(workflow_id=view.id, session_id=view.session_id, wait_seconds=0)
        latest: View = await self._server.call(f"workflow/{method}", params, Caller())
        return latest


def _waits(operation: Operation, params: Params) -> bool:
    """Whether the call may wait for a run. `submit` and `status` do so only when asked."""
    if not isinstance(params, WaitParams):
        return False
    if params.wait_seconds is None:
        return operation.method not in ("workflow/submit", "workflow/status")
    return params.wait_seconds > 0


def _takes_tasks(meta: Json) -> bool:
    return _is_modern(meta) and declares_tasks(meta[f"{_META}clientCapabilities"])


async def _with_tasks(handler: Callable[[Json], Awaitable[Json]], params: Json) -> Json:
    if not _takes_tasks(_meta_of(params)):
        needed: Json = {"extensions": {EXTENSION: {}}}
        raise ProtocolError(MISSING_CAPABILITY, "Declare the tasks extension.", requiredCapabilities=needed)
    return _modern(await handler(params))


def _refused(error: Exception) -> Json:
    refusal = refusal_for(error)
    return tool_result({"error": {"kind": refusal.kind, "message": refusal.message}}, is_error=True)


def tool_result(content: Json, is_error: bool = False) -> Json:
    """Some hosts show their model only the text, and others only the structure."""
    text = {"type": "text", "text": encode(content).decode()}
    return {"content": [text], "structuredContent": content, "isError": is_error}


def _meta_of(params: Json) -> Json:
    return meta if isinstance(meta := params.get("_meta"), dict) else {}


def _is_modern(meta: Json) -> bool:
    if (version := meta.get(f"{_META}protocolVersion")) is None:
        return False
    if version != MODERN:
        raise ProtocolError(
            _UNSUPPORTED_VERSION, "Unsupported protocol version", supported=[MODERN], requested=version
        )
    if not isinstance(meta.get(f"{_META}clientCapabilities"), dict):
        raise _invalid(f'`_meta` needs "{_META}clientCapabilities".')
    return True


def _modern(result: Json) -> Json:
    return {"resultType": "complete", **result, "_meta": {f"{_META}serverInfo": _SERVER_INFO}}


def _invalid(message: str) -> ProtocolError:
    return ProtocolError(INVALID_PARAMS, message, kind="invalid_params")
