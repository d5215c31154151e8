"""How Codex spells its hooks' events and answers."""

from codex_workflow.hosts.hooks.spelling import Spelling, as_additional_context

SPELLING = Spelling(
    keys={
        "session_id": "session_id",
        "agent": "agent_id",
        "name": "hook_event_name",
        "cwd": "cwd",
        "turn": "turn_id",
    },
    inform=as_additional_context,
    prolong=lambda event, text: {"decision": "block", "reason": text},
    # Codex sends the session's id with each call, so no hook needs to add it.
    rewrite=lambda arguments, is_approved: {},
    hides_instructions=True,  # its model sees only their first 250 characters
)
