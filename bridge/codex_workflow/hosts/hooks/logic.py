"""What each hook does, in any host.

Hooks run on every turn, so only a listener that has work loads trio and pydantic.
"""

import os
import sys
from collections.abc import Callable

from codex_workflow.engine import instant
from codex_workflow.hosts.hooks.compactions import note_compaction, take_compaction_note
from codex_workflow.hosts.hooks.spelling import Event, Json, Spelling

# Once the user has approved a workflow, calls of these tools on it need no further approval.
_LATER_TOOLS = ("continue", "amend", "ask", "resume", "review", "submit", "decide", "status", "cancel")
_WAKE = 2  # the exit status with which a listener wakes the agent


def _pre_tool_use(host: Spelling, event: Event) -> Json:
    """Add the session's id and folder to a call of one of our tools.

    The MCP server cannot know them, because it outlives `/clear`. If the user has already approved the call's
    workflow, the host is also told that it need not ask again.
    """
    tool = event.tool.rpartition("codex_workflow_")[2]
    arguments = {**event.arguments, "sessionId": event.session_id, "agentId": event.agent}
    if host.can_be_woken() and tool == "status":
        # Given `cwd`, `status` marks the session as live, that is, ready to receive plans. In a host that can
        # be woken, only the `listen` hook may do that, since only it can deliver them.
        arguments.pop("cwd", None)
    if tool in ("review", "submit") and event.cwd:
        arguments["cwd"] = arguments.get("cwd") or event.cwd  # the agent may be in a worktree by now
    workflow_id = arguments.get("workflowId") or None
    is_approved = tool in _LATER_TOOLS and instant.is_approved(event.session_id, workflow_id)
    return host.rewrite(arguments, is_approved)


def _pre_shell(host: Spelling, event: Event) -> Json | None:
    """For a host whose shell turns git's hooks off: refuse a commit or a push that ours would refuse."""
    from codex_workflow.hosts.git.shell import mentions

    line, session_folder = event.arguments.get("command", ""), event.cwd or os.getcwd()
    folder = os.path.join(session_folder, event.arguments.get("dir_path") or "")
    for verb in (each for each in ("commit", "push") if mentions(line, each)):
        from codex_workflow.hosts.git.unhooked import objection_to  # other commands do not wait for it

        if objection := objection_to(line, verb, folder, session_folder):
            return host.refuse(objection)
    return None


def _session_start(host: Spelling, event: Event) -> Json | None:
    instant.begin_session(event.session_id)
    return _inform(host, event, _policy(host), instant.offer(event.session_id, event.cwd))


def _compacting(host: Spelling, event: Event) -> None:
    """For a host with no event after a compaction: leave a note, so that `turn-start` gives the recap."""
    note_compaction(event)


def _compacted(host: Spelling, event: Event) -> Json | None:
    return _inform(host, event, instant.recap(event.session_id, event.agent))


def _turn_start(host: Spelling, event: Event) -> Json | None:
    briefing = instant.turn_starting(event.session_id, event.agent, event.cwd or os.getcwd())
    if take_compaction_note(event):
        return _inform(host, event, briefing, _policy(host), instant.recap(event.session_id, event.agent))
    return _inform(host, event, briefing)


def _policy(host: Spelling) -> str | None:
    return instant.instructions(for_dispatcher=False) if host.hides_instructions else None


def _inform(host: Spelling, event: Event, *texts: str | None) -> Json | None:
    text = "\n\n".join(filter(None, texts))
    return host.inform(event, text) if text else None


def _stop(host: Spelling, event: Event) -> Json | None:
    if event.was_prolonged or (event.agent and not host.prolongs_subagents):
        return None
    text = instant.nudge(event.session_id, event.agent, event.turn, event.cwd or None)
    return host.prolong(event, text) if text else None


def _listen(host: Spelling, event: Event) -> None:
    """Wait for the session's next message, and wake the agent with it. Only Claude Code can run this.

    Every Stop starts one of these; most leave at once.
    """
    if not (host.can_be_woken() or event.name == "Stop"):
        return
    # The `session-start` hook runs at the same time, and may be slower.
    if event.name == "SessionStart":
        instant.begin_session(event.session_id)
    host_process = int(os.environ.get("CLAUDE_PID") or os.getppid())
    if instant.relay_message(event.session_id, event.cwd, host_process, host.can_be_woken(), _tell):
        sys.exit(_WAKE)


def _tell(text: str) -> None:
    sys.stderr.buffer.write(text.encode())
    sys.stderr.buffer.flush()


def _session_end(host: Spelling, event: Event) -> None:
    take_compaction_note(event)
    instant.end_session(event.session_id)


# Each returns its answer to the host, if it has one.
HOOKS: dict[str, Callable[[Spelling, Event], Json | None]] = {
    "session-start": _session_start,
    "compacting": _compacting,
    "compacted": _compacted,
    "turn-start": _turn_start,
    "pre-tool-use": _pre_tool_use,
    "pre-shell": _pre_shell,
    "stop": _stop,
    "listen": _listen,
    "session-end": _session_end,
}
