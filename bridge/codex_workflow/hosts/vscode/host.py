"""What `install vscode` does.

The editor's agent must get the MCP server exactly once. So the extension offers it, unless mcp.json has our
entry. That entry is kept up to date where it exists, because the user may have added to it. It is created
only if the extension cannot be installed.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from codex_workflow.hosts.install.formats import ServerEntry
from codex_workflow.hosts.install.installer import Host, editing, tell
from codex_workflow.hosts.install.jsonc import Jsonc
from codex_workflow.hosts.install.launch import NAME, Launch
from codex_workflow.hosts.vscode import command_line
from codex_workflow.hosts.vscode.command_line import CodeFailed
from codex_workflow.hosts.vscode.package import Package, build, programs_in
from codex_workflow.system.host_platform import vscode_folder


@dataclass(frozen=True, kw_only=True)
class VsCode(Host):
    launch: Launch
    mcp_json: Host  # edits our entry in that file
    vsix: Path  # a copy of the package: our record of what was installed, and the file to install by hand

    def installed_entry(self) -> ServerEntry | None:
        if (entry := self.mcp_json.installed_entry()) is not None:
            return entry
        entry = programs_in(self.vsix).get("lsp")
        with suppress(CodeFailed):
            if entry and command_line.installed_version() is None:  # the user removed it in the editor
                return None
        # Those are the language server's arguments. `outdated_files` tells whether the package is current.
        return entry and entry | {"args": self.entry["args"]}

    def outdated_files(self) -> list[Path]:
        """An entry in mcp.json with no extension beside it works, and is not outdated."""
        package = self._package()
        if self.vsix.exists() and self.vsix.read_bytes() != package.content:
            return [self.vsix]
        with suppress(CodeFailed):
            if command_line.installed_version() not in (None, package.version):
                return [self.vsix]
        return []

    def install(self) -> list[Path]:
        changed = self.mcp_json.install() if self._is_in_settings() else []
        package = self._package()
        try:
            if is_new := command_line.installed_version() != package.version:
                command_line.install(package)
        except CodeFailed as failure:
            return changed + self._leave_to_the_user(failure)
        if self._keep(package) or is_new:
            changed.append(self.vsix)
        return changed

    def uninstall(self) -> list[Path]:
        changed, was_there = self.mcp_json.uninstall(), self.vsix.exists()
        try:
            if command_line.installed_version():
                command_line.uninstall()
                was_there = True
        except CodeFailed as failure:
            if was_there:
                tell(f"{failure}. If VS Code's Extensions view lists Codex Workflow, uninstall it there.")
        with editing(self.vsix):
            self.vsix.unlink(missing_ok=True)
        with suppress(OSError):  # it holds something of the user's, or is gone
            self.vsix.parent.rmdir()
        return [*changed, self.vsix] if was_there else changed

    def _leave_to_the_user(self, failure: CodeFailed) -> list[Path]:
        """Gives the agent its server through mcp.json, unless an extension from earlier offers it already."""
        changed = [] if programs_in(self.vsix).get("mcp") else self.mcp_json.install()
        changed += self._keep(self._package())
        advice = f'run "Extensions: Install from VSIX..." in VS Code, and choose {self.vsix}'
        tell(f"{failure}. To add or update the extension, {advice}")
        return changed

    def _is_in_settings(self) -> bool:
        return self.mcp_json.installed_entry() is not None

    def _package(self) -> Package:
        return build(self.launch, offers_mcp=not self._is_in_settings())

    def _keep(self, package: Package) -> list[Path]:
        with editing(self.vsix):
            if self.vsix.exists() and self.vsix.read_bytes() == package.content:
                return []
            self.vsix.parent.mkdir(parents=True, exist_ok=True)
            self.vsix.write_bytes(package.content)
        return [self.vsix]


def vscode_host(launch: Launch) -> Host:
    fields = ("VS Code", vscode_folder() / "mcp.json", Jsonc("servers"), {"type": "stdio", **launch.server()})
    folder = vscode_folder() / NAME
    return VsCode(*fields, folder=folder, launch=launch, mcp_json=Host(*fields), vsix=folder / f"{NAME}.vsix")
