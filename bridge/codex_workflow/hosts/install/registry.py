"""The hosts that we can be installed in."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from codex_workflow.hosts.claude.plugin import SERVER_KEY, command_files, plugin_files
from codex_workflow.hosts.dsh.patch import DshPatch
from codex_workflow.hosts.install.codex_toml import CodexToml
from codex_workflow.hosts.install.formats import Renamed, ServerEntry
from codex_workflow.hosts.install.installer import CannotEdit, Host
from codex_workflow.hosts.install.jsonc import Jsonc
from codex_workflow.hosts.install.launch import NAME, Launch, folder_in
from codex_workflow.system.executables import find_program
from codex_workflow.system.host_platform import vscode_folder, zed_folder

_DSH_PLUGIN = Path(__file__).parents[1] / "dsh" / "plugin"
_PROGRAMS = {"claude-code": "claude", "vscode": "code"}  # the others have the name of their host


@dataclass(frozen=True)
class HostStatus:
    name: str
    path: Path
    problem: str | None


def known_hosts() -> dict[str, Host]:
    launch, home = Launch.here(), Path.home()
    stdio = {"type": "stdio", **launch.server()}
    dsh = folder_in("DSH_HOME") or home / ".dsh"
    # Claude Code loads a plugin in its skills folder with no marketplace and no change to its settings.
    claude = (folder_in("CLAUDE_CONFIG_DIR") or home / ".claude") / "skills" / NAME
    codex = folder_in("CODEX_HOME") or home / ".codex"
    modules = {file.name: file.read_text("utf-8") for file in sorted(_DSH_PLUGIN.glob("*.mjs"))}
    return {
        # The plugin is copied, because dsh does not start if a file named in its patch has gone.
        "dsh": Host(
            "DeepSeek Harness",
            dsh / "cordis.patch.yml",
            DshPatch(dsh / NAME / "index.mjs"),
            launch.server(),
            {dsh / NAME / name: text for name, text in (modules | command_files()).items()},
            dsh / NAME,
        ),
        "claude-code": Host(
            "Claude Code",
            claude / ".mcp.json",
            Renamed(Jsonc("mcpServers", SERVER_KEY), formerly=Jsonc("mcpServers")),
            stdio,
            {claude / name: text for name, text in plugin_files(launch).items()},
            claude,
        ),
        "codex": Host("Codex", codex / "config.toml", CodexToml(), launch.server("--dispatcher")),
        "vscode": Host("VS Code", vscode_folder() / "mcp.json", Jsonc("servers"), stdio),
        "cursor": Host("Cursor", home / ".cursor" / "mcp.json", Jsonc("mcpServers"), stdio),
        "zed": Host("Zed", zed_folder() / "settings.json", Jsonc("context_servers"), launch.server()),
    }


def hosts_on_this_machine() -> dict[str, Host]:
    """Those whose program is on PATH, or that have a folder of settings."""
    hosts = known_hosts()
    folders = {name: (host.folder or host.settings).parent for name, host in hosts.items()}
    folders["claude-code"] = folders["claude-code"].parent  # `skills` is there only once it has one
    del folders["codex"]  # our own Codex makes that folder
    return {
        name: host
        for name, host in hosts.items()
        if find_program(_PROGRAMS.get(name, name)) or (name in folders and folders[name].is_dir())
    }


def installed_hosts() -> list[HostStatus]:
    """The hosts in which we are installed, each with its problem if it has one."""
    statuses = []
    for name, host in known_hosts().items():
        with suppress(CannotEdit, OSError):  # nothing can be said of a file that cannot be read
            if (entry := host.installed_entry()) is not None:
                problem = _problem(host, entry)
                remedy = problem and f"{problem}. Run `{NAME} install {name}`."
                statuses.append(HostStatus(name, host.folder or host.settings, remedy))
    return statuses


def _problem(host: Host, entry: ServerEntry) -> str | None:
    if not shutil.which(command := str(entry.get("command"))):
        return f"Its command {command} no longer exists"
    if command != host.entry["command"]:
        return f"It runs another copy of {NAME}: {command}"
    variables = entry.get("env") or {}
    for name in ("CODEX_WORKFLOW_HOME", "CODEX_HOME"):
        if isinstance(variables, dict) and variables.get(name) != host.entry["env"].get(name):
            return f"Its {name} is {variables.get(name, 'unset')}, which differs from this shell's"
    if outdated := host.outdated_files():
        return f"{outdated[0]} is missing or out of date"
    return None
