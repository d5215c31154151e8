"""The native face: each operation is a JSON-RPC method, with no handshake."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from codex_workflow.engine.caller import Caller, at_console
from codex_workflow.server.transport.lifecycle import Server
from codex_workflow.server.transport.methods import Handler, validated
from codex_workflow_protocol.envelope import Json
from codex_workflow_protocol.operations import OPERATIONS, Audience, Operation
from codex_workflow_protocol.views import Done

# Where hosts put their own id for the conversation: Codex, then VS Code.
_SESSION_KEYS = ("threadId", "vscode.conversationId", "sessionId")


def session_in(meta: object) -> str | None:
    values = map(meta.get, _SESSION_KEYS) if isinstance(meta, dict) else ()
    return next((value for value in values if value and isinstance(value, str)), None)


def native_methods(server: Server, audiences: Collection[Audience]) -> dict[str, Handler]:
    async def handle(operation: Operation, arguments: Json) -> object:
        caller = at_console() if "person" in audiences else Caller()
        caller = replace(caller, session_id=session_in(arguments.pop("_meta", None)), peer=server.outlet)
        params = validated(operation.params, arguments)
        if operation.method == "shutdown":
            server.stop()
            return Done()
        return await server.call(operation.method, params, caller)

    return {name: partial(handle, op) for name, op in OPERATIONS.items() if op.audience in audiences}
