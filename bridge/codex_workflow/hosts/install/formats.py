"""What every format of settings file has in common: one entry in it is ours, and the rest is the user's."""

from dataclasses import dataclass
from typing import Any, Protocol

from codex_workflow.hosts.install.launch import CARRIED

ServerEntry = dict[str, Any]


class Unsafe(Exception):
    """Why a file cannot be edited without risk to what it holds."""


class Format(Protocol):
    """Reads and edits our entry in a file's text. Each method raises `Unsafe` rather than guess."""

    empty: str  # a valid file with no settings

    def read(self, text: str) -> ServerEntry | None: ...

    def put(self, text: str, entry: ServerEntry) -> str: ...

    def remove(self, text: str) -> str: ...


@dataclass
class Renamed:
    """The format of an entry that earlier versions wrote under another name. `put` removes the old one."""

    now: Format
    formerly: Format

    def __post_init__(self) -> None:
        self.empty = self.now.empty

    def read(self, text: str) -> ServerEntry | None:
        entry = self.now.read(text)
        return self.formerly.read(text) if entry is None else entry

    def put(self, text: str, entry: ServerEntry) -> str:
        return self.now.put(_without(self.formerly, text), entry)

    def remove(self, text: str) -> str:
        return _without(self.now, _without(self.formerly, text))


def _without(entry: Format, text: str) -> str:
    return text if entry.read(text) is None else entry.remove(text)


def updated(old: ServerEntry | None, new: ServerEntry) -> ServerEntry:
    """Our entry brought up to date. Keys and variables that the user added to it stay."""
    old = old or {}
    entry = old | new
    if "env" in new and isinstance(old.get("env"), dict):
        users_own = {name: value for name, value in old["env"].items() if name not in CARRIED}
        entry["env"] = users_own | new["env"]
    return entry


def as_entry(value: object, where: str) -> ServerEntry | None:
    if value is None or isinstance(value, dict):
        return value
    raise Unsafe(f"{where} is not a table of settings")


def newline_of(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def with_block(text: str, block: str) -> str:
    """Appends `block` as the last lines. A file with no final newline goes on having none."""
    newline = newline_of(text)
    block = block.replace("\n", newline)
    return text + block if text.endswith("\n") or not text else text + newline + block.removesuffix(newline)


def without_lines(text: str, start: int, end: int) -> str:
    """The inverse of `with_block`, for lines anywhere in the file."""
    if end == len(text) and not text.endswith("\n"):
        return text[:start].removesuffix("\n").removesuffix("\r")
    return text[:start] + text[end:]
