"""Who is calling: the session of a caller that names none, and the variables that mark an agent's shell.

The terminal, the editor and plain MCP hosts name no session, so in each project they share an anonymous one.
"""

ANONYMOUS = "workspace:"

# What hosts set for the commands that their agents run.
HOST_VARIABLES = (
    *("CLAUDECODE", "CODEX_THREAD_ID", "DSH_SHELL", "DSH_SESSION_ID", "GEMINI_CLI", "OPENCODE"),
    *("COPILOT_AGENT_SESSION_ID", "COPILOT_AGENT", "CURSOR_AGENT", "AI_AGENT"),
)


def anonymous_session(root: str) -> str:
    return ANONYMOUS + root
