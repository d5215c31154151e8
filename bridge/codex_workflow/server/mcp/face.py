"""The MCP face. Older clients send `initialize`; newer ones put the version in each request's `_meta`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from math import inf

import trio

from codex_workflow import __version__
from codex_workflow.engine import instant
from codex_workflow.server.mcp.arguments import tool_arguments, with_codex_subagent
from codex_workflow.server.mcp.calls import Call, Calls, refused
from codex_workflow.server.mcp.elicitation import Elicitation, can_ask
from codex_workflow.server.mcp.prompts import get_prompt, listed_prompts
from codex_workflow.server.mcp.tasks import (
    EXTENSION,
    MISSING_CAPABILITY,
    Report,
    Tasks,
    declares_tasks,
)
from codex_workflow.server.native import session_in
from codex_workflow.server.transport.lifecycle import Server
from codex_workflow.server.transport.methods import Handler, ProtocolError
from codex_workflow_protocol.envelope import INVALID_PARAMS, Json
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.operations import OPERATIONS, Operation
from codex_workflow_protocol.params import Params, WaitParams
from codex_workflow_protocol.schema import listed_schema

MODERN = "2026-07-28"
HANDSHAKE_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_UNSUPPORTED_VERSION = -32022
_META = "io.modelcontextprotocol/"
_SERVER_INFO = {"name": "codex-workflow", "version": __version__}
_CACHEABLE = {"ttlMs": 3_600_000, "cacheScope": "private"}

WAIT_SECONDS = 50  # many hosts give up on a call at 60
_KEEPALIVE_SECONDS = 10


@dataclass(frozen=True)
class McpOptions:
    dispatcher: bool
    wait_seconds: float  # for a call that names no `waitSeconds`
    has_prompts: bool
    wakes: bool = False  # the host starts a turn for an idle agent when a verdict comes


class McpFace:
    def __init__(self, server: Server, options: McpOptions) -> None:
        self._server = server
        self._options = options
        audience = "host" if options.dispatcher else "agent"
        self._tools = {op.tool: op for op in OPERATIONS.values() if op.tool and op.audience == audience}
        self._declared: object = None  # the client's capabilities, if it has sent `initialize`
        self._calls = Calls(server, options.dispatcher, options.wakes)
        self._tasks = Tasks(server.nursery, self._calls.revived)
        self._elicitation = Elicitation(server.outlet)

    def methods(self) -> dict[str, Handler]:
        prompts = (
            {"prompts/list": self._list_prompts, "prompts/get": get_prompt}
            if self._options.has_prompts
            else {}
        )
        return {
            "initialize": self._initialize,
            "notifications/initialized": self._acknowledge,
            "ping": self._acknowledge,
            "server/discover": self._discover,
            "tools/list": partial(self._in_either_era, self._list_tools),
            "tools/call": partial(self._in_either_era, self._call_tool),
            **{name: partial(self._in_either_era, handler) for name, handler in prompts.items()},
            **{name: partial(_with_tasks, handler) for name, handler in self._tasks.methods().items()},
        }

    async def _acknowledge(self, params: Json) -> Json:
        return {}

    async def _initialize(self, params: Json) -> Json:
        self._declared = params.get("capabilities") or {}
        asked = params.get("protocolVersion")
        version = asked if asked in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[0]
        return {"protocolVersion": version, "serverInfo": _SERVER_INFO, **self._introduction()}

    async def _discover(self, params: Json) -> Json:
        _is_modern(_meta_of(params))  # called only to refuse a version that we do not support
        introduction = self._introduction(extensions={EXTENSION: {}})
        return _modern({"supportedVersions": [MODERN], **introduction, **_CACHEABLE})

    def _introduction(self, **capabilities: Json) -> Json:
        text = instant.instructions(self._options.dispatcher)
        if self._options.has_prompts:
            capabilities["prompts"] = {}
        return {"capabilities": {"tools": {}, **capabilities}, "instructions": text}

    async def _in_either_era(self, handler: Callable[[Json], Awaitable[Json]], params: Json) -> Json:
        if _is_modern(_meta_of(params)):
            return _modern(await handler(params))
        if self._declared is None:
            raise _invalid(f'Send `initialize` first, or put "{_META}protocolVersion" in `_meta`.')
        return await handler(params)

    async def _list_tools(self, params: Json) -> Json:
        return {"tools": [_listed(operation) for operation in self._tools.values()], **_CACHEABLE}

    async def _list_prompts(self, params: Json) -> Json:
        return {"prompts": listed_prompts(), **_CACHEABLE}

    async def _call_tool(self, params: Json) -> Json:
        name = params.get("name")
        if not isinstance(name, str) or name not in self._tools:
            raise _invalid(f"Unknown tool. There are: {', '.join(self._tools)}.")
        operation, meta = self._tools[name], _meta_of(params)
        try:
            arguments = tool_arguments(operation.params, params.get("arguments"))
            arguments = with_codex_subagent(arguments, meta)
            consent = self._elicitation.consent_in(params) if _is_modern(meta) else None
        except Exception as error:
            return refused(error)
        token, steps = meta.get("progressToken"), count(1)

        def progress(message: str) -> None:
            if isinstance(token, str | int):
                news = {"progressToken": token, "progress": next(steps), "message": message[:300]}
                self._server.outlet.notify_nowait("notifications/progress", news, droppable=True)

        async def keep_alive() -> None:
            while True:
                await trio.sleep(_KEEPALIVE_SECONDS)
                progress("Still working.")

        call = Call(operation, arguments, session_in(meta), consent)
        if _takes_tasks(meta) and self._tasks.has_room and _waits(operation, arguments):
            return await self._tasks.run(partial(self._calls.make, call, inf), progress, call.trace)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(keep_alive)
            result = await self._with_consent(call, meta, progress)
            nursery.cancel_scope.cancel()
        return result

    async def _with_consent(self, call: Call, meta: Json, report: Report) -> Json:
        """Make the call. If it needs a person's consent, ask for that and make it again.

        A yes covers only the terms that were shown. If the workflow changed meanwhile, the user is asked
        again.
        """
        while True:
            outcome = await self._calls.make(call, self._options.wait_seconds, report)
            declared = meta[f"{_META}clientCapabilities"] if _is_modern(meta) else self._declared
            if not ((needed := outcome.question_for_user) and can_ask(declared)):
                return await outcome(False)
            if _is_modern(meta):
                return self._elicitation.input_required(needed)
            try:
                if not await self._elicitation.ask(needed):
                    return await outcome(False)
            except WorkflowError as no:
                return refused(no)
            call = replace(call, consent=needed.terms)


def _listed(operation: Operation) -> Json:
    assert operation.tool
    hints = {"readOnlyHint": True} if operation.read_only else {"destructiveHint": False}
    # Hosts cut a long name off, and ours all begin alike, so each tool gets a short title. It goes in the
    # annotations, because Claude Code looks for it only there.
    title = operation.tool.removeprefix("codex_workflow_").replace("_", " ").capitalize()
    return {
        "name": operation.tool,
        "description": operation.description,
        "inputSchema": listed_schema(operation.params),
        "annotations": hints | {"title": title, "openWorldHint": False},
    }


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
    answer = await handler(params)
    return _modern(answer | ({"result": _modern(answer["result"])} if "result" in answer else {}))


def _meta_of(params: Json) -> Json:
    return meta if isinstance(meta := params.get("_meta"), dict) else {}


def _is_modern(meta: Json) -> bool:
    """Whether the request uses the MCP revision that has no handshake. Raises if it names another."""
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
