"""What `install copilot` does: an entry among the user's servers, and a file of hooks that is all ours."""

from pathlib import Path

from codex_workflow.hosts.install.installer import Host
from codex_workflow.hosts.install.jsonc import Jsonc
from codex_workflow.hosts.install.launch import CALL_SECONDS, HOOK_SECONDS, NAME, Launch, folder_in
from codex_workflow.hosts.install.manifest import json_file

_HOOKS = {
    "sessionStart": ("session-start", "compacted"),  # a session that is resumed may have been compacted
    "preCompact": ("compacting",),
    "userPromptSubmitted": ("turn-start",),
    "preToolUse": ("pre-tool-use",),
    "agentStop": ("stop",),
    "sessionEnd": ("session-end",),
}
_MATCHERS = {"preToolUse": {"matcher": f"{NAME}-codex_workflow_.*"}}


def copilot_host(launch: Launch) -> Host:
    home = folder_in("COPILOT_HOME") or Path.home() / ".copilot"
    entry = {"type": "stdio", **launch.patient_server(), "timeout": 1000 * CALL_SECONDS}
    hooks = {
        event: [_hook(launch, name) | _MATCHERS.get(event, {}) for name in names]
        for event, names in _HOOKS.items()
    }
    files = {home / "hooks" / f"{NAME}.json": json_file({"version": 1, "hooks": hooks})}
    return Host("Copilot CLI", home / "mcp-config.json", Jsonc("mcpServers"), entry, files)


def _hook(launch: Launch, name: str) -> dict[str, object]:
    """With `exec` there is no shell, so nothing needs quoting."""
    program, *arguments = launch.hook("copilot", name)
    return {"type": "command", "exec": program, "args": arguments, "timeoutSec": HOOK_SECONDS}
