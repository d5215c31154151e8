"""`codex-workflow serve`: the native and MCP faces on one connection, one message a line."""

import trio

from codex_workflow.server.mcp.face import McpFace, McpOptions
from codex_workflow.server.native import native_methods
from codex_workflow.server.transport.lifecycle import Server, run_server
from codex_workflow.server.transport.methods import Handler
from codex_workflow_protocol.framing import LineFramer


def serve_lines(options: McpOptions) -> None:
    def face(server: Server) -> dict[str, Handler]:
        return native_methods(server, ("agent", "host")) | McpFace(server, options).methods()

    trio.run(run_server, LineFramer(), face)
