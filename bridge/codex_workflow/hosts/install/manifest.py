"""JSON files that are wholly ours."""

import json
from dataclasses import dataclass, field

from codex_workflow.hosts.install.formats import ServerEntry, Unsafe
from codex_workflow.hosts.install.jsonc import Jsonc, settings_in
from codex_workflow.hosts.install.launch import NAME


def json_file(content: object) -> str:
    return json.dumps(content, indent=2) + "\n"


@dataclass
class Manifest:
    """The format of a plugin's own file, which holds our server entry after `heading`."""

    heading: dict[str, str] = field(default_factory=dict)
    empty = ""

    def read(self, text: str) -> ServerEntry | None:
        return Jsonc("mcpServers").read(text)

    def put(self, text: str, entry: ServerEntry) -> str:
        settings = settings_in(text)
        if settings and self.read(text) is None:
            raise Unsafe("it belongs to another plugin of the same name")
        servers = settings.get("mcpServers", {}) | {NAME: entry}
        return json_file(settings | self.heading | {"mcpServers": servers})

    def has_additions(self, text: str) -> bool:
        """Whether our file has keys or servers of the user's, which `put` keeps and `remove` does not."""
        if self.read(text) is None:
            return False
        settings = settings_in(text)
        return bool(settings.keys() - {*self.heading, "mcpServers"}) or len(settings["mcpServers"]) > 1

    def remove(self, text: str) -> str:
        return ""
