"""How Copilot CLI spells its hooks' events and answers."""

from codex_workflow.hosts.hooks.spelling import Spelling

SPELLING = Spelling(
    keys={
        "session_id": ("parentAgentId", "sessionId"),  # a subagent's `sessionId` is its own
        "agent": "agentId",
        "cwd": "cwd",
        "was_prolonged": "stop_hook_active",
        "tool": "toolName",
        "arguments": "toolArgs",
    },
    inform=lambda event, text: {"additionalContext": text},
    prolong=lambda event, text: {"decision": "block", "reason": text},
    # Copilot does not promise that the user's deny rules outrank a hook's `allow`, so we never send one.
    rewrite=lambda arguments, is_approved: {"modifiedArgs": arguments},
    hides_instructions=True,
    prolongs_subagents=False,
)
