"""How Gemini CLI spells its hooks' events and answers."""

from codex_workflow.hosts.hooks.spelling import Spelling, as_additional_context

SPELLING = Spelling(
    keys={
        "session_id": "session_id",
        "name": "hook_event_name",
        "cwd": "cwd",
        "was_prolonged": "stop_hook_active",
        "tool": "tool_name",
        "arguments": "tool_input",
    },
    inform=as_additional_context,
    prolong=lambda event, text: {"decision": "deny", "reason": text},
    refuse=lambda reason: {"decision": "deny", "reason": reason},
    # A Gemini hook cannot approve a call for the user, so `is_approved` is ignored.
    rewrite=lambda arguments, is_approved: {
        "hookSpecificOutput": {"hookEventName": "BeforeTool", "tool_input": arguments}
    },
)
