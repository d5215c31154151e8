"""The least that serves one tool on the official MCP SDK."""

from mcp.server import MCPServer

server = MCPServer("peer")


@server.tool()
def echo(text: str) -> str:
    return text


server.run()
