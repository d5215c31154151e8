"""What `install gemini` does. Gemini loads each folder in `extensions`, so no file of the user's changes."""

from pathlib import Path

import tomlkit

from codex_workflow import __version__
from codex_workflow.engine.commands.catalogue import Command, commands
from codex_workflow.hosts.install.installer import Host
from codex_workflow.hosts.install.launch import (
    CALL_SECONDS,
    HOOK_SECONDS,
    NAME,
    VERIFY_SECONDS,
    Launch,
    folder_in,
)
from codex_workflow.hosts.install.manifest import Manifest, json_file
from codex_workflow.system.quoting import shell_line

# Each event, what it must match, and our hook.
_HOOKS = (
    ("SessionStart", "", "session-start"),
    ("SessionStart", "resume", "compacted"),  # a session that is resumed may have been compacted
    ("PreCompress", "manual", "compacting"),  # `auto` comes before every request, compacted or not
    ("BeforeAgent", "", "turn-start"),
    ("BeforeTool", f"^mcp_{NAME}_codex_workflow_", "pre-tool-use"),
    ("BeforeTool", "^run_shell_command$", "pre-shell"),
    ("AfterAgent", "", "stop"),
    ("SessionEnd", "", "session-end"),
)
_CAVEAT = (
    "Gemini CLI turns git's hooks off in its shell. Where you have installed ours, the extension checks the "
    "agent's `git commit` and `git push` instead, and refuses those that it cannot follow. It cannot see "
    "one that a script, a git alias or another program runs, so also check pushes in CI."
)


def gemini_host(launch: Launch) -> Host:
    folder = (folder_in("GEMINI_CLI_HOME") or Path.home()) / ".gemini" / "extensions" / NAME
    # Gemini drops the words after an MCP prompt whose argument is optional, so it gets commands of its own.
    entry = launch.patient_server("--no-prompts") | {"timeout": 1000 * CALL_SECONDS}
    files = {folder / "commands" / f"codex-{each.name}.toml": _command(each) for each in commands()}
    files[folder / "hooks" / "hooks.json"] = json_file({"hooks": _hooks(launch)})
    manifest = Manifest({"name": NAME, "version": __version__})
    return Host(
        "Gemini CLI", folder / "gemini-extension.json", manifest, entry, files, folder, caveat=_CAVEAT
    )


def _command(command: Command) -> str:
    return tomlkit.dumps({"description": command.description, "prompt": command.prompt("{{args}}")})


def _hooks(launch: Launch) -> dict[str, list[object]]:
    groups: dict[str, list[object]] = {}
    for event, matcher, name in _HOOKS:
        # If our program has been removed, the shell's exit status would make Gemini refuse every prompt.
        line = shell_line(launch.hook("gemini", name)) + "; exit 0"
        # Gemini runs the command if the hook times out, so `verify` must give up first.
        seconds = HOOK_SECONDS + (VERIFY_SECONDS if name == "pre-shell" else 0)
        hook = {"name": f"{NAME} {name}", "type": "command", "command": line, "timeout": 1000 * seconds}
        groups.setdefault(event, []).append({"matcher": matcher, "hooks": [hook]})
    return groups
