"""Our table in Codex's `config.toml`. Each edit is parsed again, to prove that nothing else changed."""

import re
import tomllib
from dataclasses import dataclass
from typing import Any

import tomlkit

from codex_workflow.hosts.install.formats import (
    ServerEntry,
    Unsafe,
    as_entry,
    newline_of,
    with_block,
    without_lines,
)

_SECTION = "mcp_servers"


def _table_pattern(name: str) -> re.Pattern[str]:
    """One of our tables, up to its last key. Comments after that belong to what follows."""
    return re.compile(
        rf"""^[ \t]*\[[ \t]*{_SECTION}[ \t]*\.[ \t]*["']?{name}["']?[ \t]*[.\]].*\n?"""
        r"(?:(?:[ \t]*(?:#.*|\r)?\n)*[ \t]*[^\s\[#].*\n?)*",
        re.MULTILINE,
    )


def _split(text: str, name: str) -> tuple[ServerEntry | None, dict[str, Any]]:
    """Parses the file, and returns our entry and all the other settings."""
    try:
        settings = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise Unsafe(f"it is not valid TOML ({error})") from None
    servers = as_entry(settings.setdefault(_SECTION, {}), f"`{_SECTION}`") or {}
    return as_entry(servers.pop(name, None), f"`{name}`"), settings


def _checked(before: str, after: str, name: str, entry: ServerEntry | None) -> str:
    """Returns `after`, if it has `entry` as our entry and the same other settings as `before`."""
    try:
        if _split(after, name) == (entry, _split(before, name)[1]):
            return after
    except Unsafe:
        pass
    raise Unsafe(f"its `{_SECTION}` are not written as [{_SECTION}.NAME] tables")


def _inline(value: object) -> object:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update(value)
    return table


@dataclass
class CodexToml:
    name: str  # of our server
    empty = ""

    def read(self, text: str) -> ServerEntry | None:
        return _split(text, self.name)[0]

    def put(self, text: str, entry: ServerEntry) -> str:
        if (old := self.read(text)) is None:
            keys = tomlkit.dumps({key: _inline(value) for key, value in entry.items()})
            return _checked(text, with_block(text, f"[{_SECTION}.{self.name}]\n{keys}"), self.name, entry)
        document: Any = tomlkit.parse(text)
        table = document[_SECTION][self.name]
        for key, value in entry.items():
            if key not in old:
                table[key] = item = tomlkit.item(_inline(value))
                item.trivia.trail = newline_of(text)
            elif old[key] != value and isinstance(value, dict) and isinstance(old[key], dict):
                for name in old[key].keys() - value.keys():
                    del table[key][name]
                table[key].update({name: new for name, new in value.items() if old[key].get(name) != new})
            elif old[key] != value:
                table[key] = value
        return _checked(text, tomlkit.dumps(document), self.name, entry)

    def remove(self, text: str) -> str:
        rest = text
        while table := _table_pattern(self.name).search(rest):
            rest = without_lines(rest, *table.span())
        return _checked(text, rest, self.name, None)
