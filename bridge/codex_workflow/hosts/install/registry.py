"""The hosts that we can be installed in."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from codex_workflow.engine.commands.catalogue import command_files
from codex_workflow.hosts.claude.old_rules import rules_to_rename
from codex_workflow.hosts.claude.plugin import SERVER_KEY, plugin_files
from codex_workflow.hosts.codex.host import dispatcher_host, implementer_host
from codex_workflow.hosts.copilot.host import copilot_host
from codex_workflow.hosts.dsh.patch import DshPatch
from codex_workflow.hosts.gemini.host import gemini_host
from codex_workflow.hosts.install.formats import Renamed, ServerEntry
from codex_workflow.hosts.install.installer import CannotEdit, Host
from codex_workflow.hosts.install.jsonc import Jsonc
from codex_workflow.hosts.install.launch import CALL_SECONDS, NAME, Launch, folder_in
from codex_workflow.hosts.javascript.modules import plugin_modules
from codex_workflow.hosts.opencode.host import opencode_host
from codex_workflow.hosts.vscode.host import vscode_host
from codex_workflow.system.executables import find_program
from codex_workflow.system.host_platform import zed_folder

_DSH_PLUGIN = Path(__file__).parents[1] / "dsh" / "plugin"
# The program of each host whose program has another name than the host.
_PROGRAMS = {"claude-code": "claude", "codex-implementer": "codex", "vscode": "code"}


@dataclass(frozen=True)
class HostStatus:
    name: str
    path: Path
    problem: str | None
    steps_left: list[str]


def known_hosts() -> dict[str, Host]:
    launch, home = Launch.here(), Path.home()
    stdio = {"type": "stdio", **launch.server()}
    dsh = folder_in("DSH_HOME") or home / ".dsh"
    # Claude Code loads a plugin in its skills folder with no marketplace and no change to its settings.
    claude = (folder_in("CLAUDE_CONFIG_DIR") or home / ".claude") / "skills" / NAME
    modules = plugin_modules(_DSH_PLUGIN)
    return {
        # The plugin is copied, because dsh does not start if a file named in its patch has gone.
        "dsh": Host(
            "DeepSeek Harness",
            dsh / "cordis.patch.yml",
            DshPatch(dsh / NAME / "index.mjs"),
            launch.server("--wakes"),
            {dsh / NAME / name: text for name, text in (modules | command_files()).items()},
            dsh / NAME,
        ),
        "claude-code": Host(
            "Claude Code",
            claude / ".mcp.json",
            Renamed(Jsonc("mcpServers", SERVER_KEY), formerly=Jsonc("mcpServers")),
            stdio | launch.patient_server("--no-prompts", "--wakes") | {"timeout": 1000 * CALL_SECONDS},
            {claude / name: text for name, text in plugin_files(launch).items()},
            claude,
            steps_left=partial(rules_to_rename, claude.parents[1]),
        ),
        "opencode": opencode_host(launch),
        "gemini": gemini_host(launch),
        "copilot": copilot_host(launch),
        "codex": dispatcher_host(launch),
        "codex-implementer": implementer_host(launch),
        "vscode": vscode_host(launch),
        "cursor": Host("Cursor", home / ".cursor" / "mcp.json", Jsonc("mcpServers"), stdio),
        "zed": Host("Zed", zed_folder() / "settings.json", Jsonc("context_servers"), launch.server()),
    }


def hosts_on_this_machine() -> dict[str, Host]:
    """Those whose program is on PATH, or that have a folder of settings."""
    hosts = known_hosts()
    folders = {name: host.location.parent for name, host in hosts.items()}
    # Look one folder higher, since `skills` and `extensions` exist only once something is installed there.
    for name in ("claude-code", "gemini"):
        folders[name] = folders[name].parent
    # The Codex that we bundle creates that folder too, so it does not show that the user has Codex.
    del folders["codex"], folders["codex-implementer"]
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
                statuses.append(HostStatus(name, host.location, remedy, host.steps_left()))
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
    theirs, ours = entry.get("args"), host.entry["args"]
    if not (isinstance(theirs, list) and theirs[: len(ours)] == ours):  # the user may have added options
        return f"Its entry in {host.settings} is out of date"
    if outdated := host.outdated_files():
        return f"{outdated[0]} is missing or out of date"
    return None
