"""What `install opencode` does.

The plugin adds our server to the settings as they load, so no file of the user's changes.
"""

from pathlib import Path

from codex_workflow.engine.commands.catalogue import Command, commands
from codex_workflow.hosts.install.installer import SIGNATURE, Host
from codex_workflow.hosts.install.launch import NAME, Launch, folder_in
from codex_workflow.hosts.install.manifest import Manifest
from codex_workflow.hosts.javascript.modules import plugin_modules

# OpenCode takes every export of every file in `plugins` for a plugin, so our modules lie elsewhere.
_LOADER = f"export {{ CodexWorkflow }} from '../{NAME}/index.mjs'\n"


def opencode_host(launch: Launch) -> Host:
    home = (folder_in("XDG_CONFIG_HOME") or Path.home() / ".config") / "opencode"  # on every system
    folder = home / NAME
    files = {folder / name: text for name, text in plugin_modules(Path(__file__).parent / "plugin").items()}
    files[home / "plugins" / f"{NAME}.js"] = _LOADER
    # OpenCode strips quotes and line ends from the words after an MCP prompt, so it gets commands of its own.
    files |= {home / "commands" / f"codex-{each.name}.md": _command(each) for each in commands()}
    # Each progress notification restarts OpenCode's time limit, so the entry needs none of its own.
    entry = launch.patient_server("--no-prompts")
    return Host("OpenCode", folder / "server.json", Manifest(), entry, files, folder)


def _command(command: Command) -> str:
    return f"---\n# {SIGNATURE}\ndescription: {command.description}\n---\n{command.template}"
