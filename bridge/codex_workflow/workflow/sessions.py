"""Callers that name no session share one for each project: the terminal, the editor and plain MCP hosts."""

ANONYMOUS = "workspace:"

# What hosts set for the commands that their agents run.
HOST_VARIABLES = (
    *("CLAUDECODE", "CODEX_THREAD_ID", "DSH_SHELL", "DSH_SESSION_ID", "GEMINI_CLI", "OPENCODE"),
    *("COPILOT_AGENT_SESSION_ID", "CURSOR_AGENT"),
)


def anonymous_session(root: str) -> str:
    return ANONYMOUS + root
