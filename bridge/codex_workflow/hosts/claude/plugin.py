"""The files of the Claude Code plugin, other than its server entry."""

import json
from pathlib import Path

from codex_workflow import __version__
from codex_workflow.hosts.install.launch import NAME, Launch

# Claude Code puts the plugin's name and this key before each tool's, and providers allow 64 characters.
SERVER_KEY = "codex"

_HOOK_SECONDS = 10
_LISTEN_SECONDS = 20 * 86_400  # less than the 2**31 ms that a JavaScript timer can count
_COMMANDS = Path(__file__).parent / "commands"


def plugin_files(launch: Launch) -> dict[str, str]:
    variables = [f"{name}={value}" for name, value in launch.env.items()]  # a hook has no `env` key

    def hook(event: str, **options: object) -> dict[str, object]:
        command = launch.running("hook", event, *variables)
        return {"type": "command", **command, "timeout": _HOOK_SECONDS, **options}

    listen = hook(
        "listen",
        timeout=_LISTEN_SECONDS,
        asyncRewake=True,
        rewakeSummary=f"Message from {NAME}",
        rewakeMessage=f"Message from {NAME}:",
    )
    hooks = {
        "SessionStart": [{"hooks": [hook("session-start"), listen]}],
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
        ".claude-plugin/plugin.json": json.dumps(manifest, indent=2) + "\n",
        "hooks/hooks.json": json.dumps({"hooks": hooks}, indent=2) + "\n",
        **command_files(),
    }


def command_files() -> dict[str, str]:
    """The slash commands. The dsh plugin reads the same files."""
    return {f"commands/{file.name}": file.read_text("utf-8") for file in sorted(_COMMANDS.glob("*.md"))}
