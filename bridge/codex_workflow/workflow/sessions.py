"""Callers that name no session share one for each project: the terminal, the editor and plain MCP hosts."""

ANONYMOUS = "workspace:"


def anonymous_session(root: str) -> str:
    return ANONYMOUS + root
