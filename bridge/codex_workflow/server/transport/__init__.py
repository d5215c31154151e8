"""One JSON-RPC connection on stdio."""
