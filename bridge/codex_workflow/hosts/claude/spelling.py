"""How Claude Code spells its hooks' events and answers."""

import os

from codex_workflow.hosts.hooks.spelling import Json, Spelling, as_additional_context


def _rewrite(arguments: Json, is_approved: bool) -> Json:
    """Claude Code applies the user's deny and ask rules even to a call that we allow."""
    decision = {"permissionDecision": "allow"} if is_approved else {}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": arguments, **decision}}


def _is_attended() -> bool:
    """`claude -p` waits for its hooks to end, so under it no hook may wait idly."""
    return os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") == "1"


SPELLING = Spelling(
    keys={
        "session_id": "session_id",
        "agent": "agent_id",
        "name": "hook_event_name",
        "cwd": "cwd",
        "turn": "prompt_id",
        "tool": "tool_name",
        "arguments": "tool_input",
    },
    inform=as_additional_context,
    # A `block` decision would also keep the agent working, but the user would see it as an error.
    prolong=as_additional_context,
    rewrite=_rewrite,
    can_be_woken=_is_attended,
)
