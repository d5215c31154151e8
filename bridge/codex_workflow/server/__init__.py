"""JSON-RPC on stdio, with its native, MCP and LSP faces."""
