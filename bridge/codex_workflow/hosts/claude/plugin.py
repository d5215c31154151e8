"""The files of the Claude Code plugin, other than its server entry."""

from codex_workflow import __version__
from codex_workflow.engine.commands.catalogue import command_files
from codex_workflow.hosts.install.launch import HOOK_SECONDS, NAME, Launch
from codex_workflow.hosts.install.manifest import json_file

# Claude Code puts the plugin's name and this key before each tool's, and providers allow 64 characters.
SERVER_KEY = "codex"

_LISTEN_SECONDS = 20 * 86_400  # less than the 2**31 ms that a JavaScript timer can count


def plugin_files(launch: Launch) -> dict[str, str]:
    def hook(event: str, **options: object) -> dict[str, object]:
        program, *arguments = launch.hook(event)
        return {"type": "command", "command": program, "args": arguments, "timeout": HOOK_SECONDS, **options}

    listen = hook(
        "listen",
        timeout=_LISTEN_SECONDS,
        asyncRewake=True,
        rewakeSummary=f"Message from {NAME}",
        rewakeMessage=f"Message from {NAME}:",
    )
    hooks = {
        "SessionStart": [
            {"hooks": [hook("session-start"), listen]},
            {"matcher": "compact", "hooks": [hook("compacted")]},
        ],
        "UserPromptSubmit": [{"hooks": [hook("turn-start")]}],
        "SubagentStart": [{"hooks": [hook("turn-start")]}],
        "SubagentStop": [{"hooks": [hook("stop")]}],
        "PreToolUse": [{"matcher": f"mcp__plugin_{NAME}_{SERVER_KEY}__.*", "hooks": [hook("pre-tool-use")]}],
        "Stop": [{"hooks": [hook("stop"), listen]}],
        "SessionEnd": [{"hooks": [hook("session-end")]}],
    }
    manifest = {
        "name": NAME,
        "version": __version__,
        "description": "A read-only Codex Planner and Reviewer",
        "author": {"name": NAME},
    }
    return {
        ".claude-plugin/plugin.json": json_file(manifest),
        "hooks/hooks.json": json_file({"hooks": hooks}),
        **command_files(),
    }
