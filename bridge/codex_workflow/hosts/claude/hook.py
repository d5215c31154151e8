"""Claude Code's hooks. They run on every turn, so only a listener that has work loads trio and pydantic.

Exit status 2 is how a hook holds or wakes the agent. A hook that fails says why and exits 0.
"""

import json
import os
import sys
from collections.abc import Callable
from typing import Any

from codex_workflow.engine import instant

Event = dict[str, Any]
_WAKE = 2
# None of these can begin a workflow.
_LATER_TOOLS = ("continue", "amend", "ask", "resume", "review", "submit", "decide", "status", "cancel")


def run_hook(argv: list[str]) -> int:
    """`argv` is the hook's name, then any NAME=VALUE for the environment. The event is JSON on stdin."""
    try:
        if not argv or argv[0] not in HOOKS:
            raise ValueError(f"name one of {', '.join(HOOKS)}")
        os.environ.update(item.partition("=")[::2] for item in argv[1:])
        event = json.loads(sys.stdin.buffer.read())
        if not (isinstance(event, dict) and isinstance(event.get("session_id"), str)):
            raise ValueError("the event on stdin has no session_id")
        return HOOKS[argv[0]](event)
    except Exception as error:
        print(f"codex-workflow hook: {error}", file=sys.stderr)
        return 0


def _attended() -> bool:
    """Whether a person has the session open.

    `claude -p` waits for its hooks to end, so under it no hook may wait idly.
    """
    return os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") == "1"


def _answer(event_name: str, **fields: object) -> int:
    print(json.dumps({"hookSpecificOutput": {"hookEventName": event_name, **fields}}))
    return 0


def _pre_tool_use(event: Event) -> int:
    """The server outlives `/clear`, so only a hook knows the session and its folder.

    One approval covers a whole workflow. Claude Code applies the user's deny and ask rules all the same.
    """
    tool = event["tool_name"].rpartition("__codex_workflow_")[2]
    arguments = event["tool_input"] | {"sessionId": event["session_id"]}
    if _attended() and tool == "status":
        # With `cwd`, `status` would make the session live. Here only a session that can be woken may be live.
        arguments.pop("cwd", None)
    if tool in ("review", "submit") and event.get("cwd"):
        arguments["cwd"] = arguments.get("cwd") or event["cwd"]  # the agent may be in a worktree by now
    if tool in _LATER_TOOLS and instant.is_approved(event["session_id"], arguments.get("workflowId") or None):
        return _answer("PreToolUse", updatedInput=arguments, permissionDecision="allow")
    return _answer("PreToolUse", updatedInput=arguments)


def _session_start(event: Event) -> int:
    instant.begin_session(event["session_id"])
    offer = instant.offer(event["session_id"], event["cwd"])
    return _answer("SessionStart", additionalContext=offer) if offer else 0


def _stop(event: Event) -> int:
    text = instant.nudge(event["session_id"], event.get("prompt_id"), event.get("cwd"))
    return _answer("Stop", additionalContext=text) if text else 0


def _listen(event: Event) -> int:
    """Wait for the session's next message. Every Stop starts one of these; most leave at once."""
    if not (_attended() or event["hook_event_name"] == "Stop"):
        return 0
    # The `session-start` hook runs at the same time, and may be slower.
    if event["hook_event_name"] == "SessionStart":
        instant.begin_session(event["session_id"])
    host = int(os.environ.get("CLAUDE_PID") or os.getppid())
    told = instant.relay_message(event["session_id"], event["cwd"], host, _attended(), _tell)
    return _WAKE if told else 0


def _tell(text: str) -> None:
    sys.stderr.buffer.write(text.encode())
    sys.stderr.buffer.flush()


def _session_end(event: Event) -> int:
    instant.end_session(event["session_id"])
    return 0


HOOKS: dict[str, Callable[[Event], int]] = {
    "session-start": _session_start,
    "pre-tool-use": _pre_tool_use,
    "stop": _stop,
    "listen": _listen,
    "session-end": _session_end,
}
