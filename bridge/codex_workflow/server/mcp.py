"""The MCP face, in both eras: after `initialize`, or with the version in each request's `_meta`."""

from collections.abc import Awaitable, Callable
from functools import partial
from itertools import count

import trio

from codex_workflow import __version__
from codex_workflow.engine.caller import Caller
from codex_workflow.engine.policy import policy_text, prompt_file
from codex_workflow.server.dispatch import Handler, ProtocolError, refusal_for, validated
from codex_workflow.server.lifecycle import Server
from codex_workflow.server.native import session_in
from codex_workflow.settings import load_settings
from codex_workflow_protocol.envelope import INVALID_PARAMS, Json, encode
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.operations import OPERATIONS, Operation
from codex_workflow_protocol.paging import page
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

    def methods(self) -> dict[str, Handler]:
        return {
            "initialize": self._initialize,
            "notifications/initialized": self._acknowledge,
            "ping": self._acknowledge,
            "server/discover": self._discover,
            "tools/list": partial(self._in_either_era, self._list_tools),
            "tools/call": partial(self._in_either_era, self._call_tool),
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
        return _modern({"supportedVersions": [MODERN], **self._introduction(), **_CACHEABLE})

    def _introduction(self) -> Json:
        try:
            trigger = load_settings().auto_trigger
        except WorkflowError:  # the first tool call reports it, where the user will see it
            trigger = "complex"
        instructions = prompt_file("dispatcher") if self._dispatcher else policy_text(trigger)
        return {"capabilities": {"tools": {}}, "instructions": instructions}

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
        try:
            content = await self._run(self._tools[name], params.get("arguments") or {}, _meta_of(params))
        except Exception as error:
            refusal = refusal_for(error)
            return tool_result({"error": {"kind": refusal.kind, "message": refusal.message}}, is_error=True)
        return tool_result(content)

    async def _run(self, operation: Operation, arguments: object, meta: Json) -> Json:
        params = validated(operation.params, arguments)
        token, steps = meta.get("progressToken"), count(1)

        def progress(message: str) -> None:
            if isinstance(token, str | int):
                news = {"progressToken": token, "progress": next(steps), "message": message[:300]}
                self._server.outlet.notify_nowait("notifications/progress", news, droppable=True)

        async def keep_alive() -> None:
            while True:
                await trio.sleep(_KEEPALIVE_SECONDS)
                progress("Still working.")

        caller = Caller(
            session_in(meta), polls=True, wait_seconds=WAIT_SECONDS, on_event=lambda e: progress(e.text)
        )
        async with trio.open_nursery() as nursery:
            nursery.start_soon(keep_alive)
            result = await self._server.call(operation.method, params, caller)
            nursery.cancel_scope.cancel()
        if isinstance(result, View):
            return page(result, getattr(params, "cursor", None))
        content: Json = result.model_dump(mode="json")
        return content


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
