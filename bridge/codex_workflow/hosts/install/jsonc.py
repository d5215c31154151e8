"""Our entry in JSON with comments and trailing commas. No byte outside the entry changes.

A new member goes first in its object, so that no other needs a comma. In an empty object it directly follows
the brace, and in one that we create it has a line of its own. That is how `remove` knows whose object it is.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from codex_workflow.hosts.install.formats import (
    ServerEntry,
    Unsafe,
    as_entry,
    newline_of,
    with_block,
    without_lines,
)
from codex_workflow.hosts.install.launch import NAME

_GAP = re.compile(r"(?:\s+|//[^\r\n]*|/\*.*?\*/)*", re.DOTALL)
_REST_OF_LINE = re.compile(r"[ \t]*(?://[^\r\n]*)?(?=\r?\n)")
_INDENT = re.compile(r'^([ \t]+)"', re.MULTILINE)


@dataclass
class _Node:
    start: int
    end: int = 0
    value: Any = None
    members: dict[str, "_Node"] = field(default_factory=dict)
    key_start: int = 0
    comma_before: int | None = None
    comma_after: int | None = None


def _skip(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    assert gap
    return gap.end()


def _node(text: str, at: int) -> _Node:
    closer = {"{": "}", "[": "]"}.get(text[at : at + 1])
    if closer is None:
        value, end = json.JSONDecoder().raw_decode(text, at)
        return _Node(at, end, value)
    node, comma = _Node(at, value={} if closer == "}" else []), None
    at = _skip(text, at + 1)
    while not text.startswith(closer, at):
        if closer == "]":
            node.value.append((item := _node(text, at)).value)
        else:
            key = _node(text, at)
            if not (isinstance(key.value, str) and text.startswith(":", colon := _skip(text, key.end))):
                raise json.JSONDecodeError("Expecting a quoted name and ':'", text, at)
            # If a key is repeated, the last one counts.
            item = node.members[key.value] = _node(text, _skip(text, colon + 1))
            item.key_start, item.comma_before, node.value[key.value] = at, comma, item.value
        if text.startswith(",", at := _skip(text, item.end)):
            item.comma_after = comma = at
            at = _skip(text, at + 1)
        elif not text.startswith(closer, at):
            raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", text, at)
    node.end = at + 1
    return node


def _parse(text: str) -> _Node | None:
    """None for a file that holds only space and comments."""
    if (start := _skip(text, 0)) == len(text):
        return None
    try:
        root = _node(text, start)
        if (end := _skip(text, root.end)) < len(text):
            raise json.JSONDecodeError("Extra data", text, end)
    except (ValueError, RecursionError) as error:
        raise Unsafe(f"it is not valid JSON ({error})") from None
    if not isinstance(root.value, dict):
        raise Unsafe("it does not hold a JSON object")
    return root


def _set(text: str, path: tuple[str, ...], value: object) -> str:
    newline, unit = newline_of(text), found[1] if (found := _INDENT.search(text)) else "  "

    def render(value: object, depth: int) -> str:
        return json.dumps(value, indent=unit, ensure_ascii=False).replace("\n", newline + unit * depth)

    node, depth = _parse(text), 0
    while node and depth < len(path) and path[depth] in node.members:
        node, depth = node.members[path[depth]], depth + 1
    if node and depth == len(path):
        return text if node.value == value else text[: node.start] + render(value, depth) + text[node.end :]
    for key in reversed(path[depth + bool(node) :]):
        value = {key: value}
    if node is None:
        return with_block(text, render(value, 0).replace(newline, "\n") + "\n")
    at, name = node.start + 1, json.dumps(path[depth])
    if not node.members:
        return f"{text[:at]}{name}: {render(value, depth)}{text[at:]}"
    at = rest.end() if (rest := _REST_OF_LINE.match(text, at)) else at
    return f"{text[:at]}{newline}{unit * (depth + 1)}{name}: {render(value, depth + 1)},{text[at:]}"


def _cut(text: str, holder: _Node, name: str) -> str:
    member = holder.members[name]
    before, after = text[: member.key_start], text[member.end :]
    if member.comma_after is not None:
        after = text[member.end : member.comma_after] + text[member.comma_after + 1 :]
    elif member.comma_before is not None:
        before = before[: member.comma_before] + before[member.comma_before + 1 :]
    shorter = re.sub(r"\r?\n[ \t]*\Z", "", before)
    gap = shorter[member.comma_before or holder.start :]
    joins_comment = "//" in gap.rpartition("\n")[2] and not _REST_OF_LINE.match(after)
    return (before if joins_comment else shorter) + after


def _made_for(text: str, holder: _Node, member: _Node) -> bool:
    lead, tail = text[holder.start + 1 : member.key_start], text[member.end : holder.end - 1]
    return "\n" in lead and not (lead + tail).strip()


@dataclass
class Jsonc:
    section: str
    name: str = NAME
    empty = "{}\n"

    def read(self, text: str) -> ServerEntry | None:
        root = _parse(text)
        servers = as_entry(root.value.get(self.section, {}) if root else {}, f"`{self.section}`")
        if servers is None:
            raise Unsafe(f"`{self.section}` is null")
        return as_entry(servers.get(self.name), f"`{self.name}`")

    def put(self, text: str, entry: ServerEntry) -> str:
        if self.read(text) is None:
            return _set(text, (self.section, self.name), entry)
        for key, value in entry.items():
            text = _set(text, (self.section, self.name, key), value)
        return text

    def remove(self, text: str) -> str:
        root = _parse(text)
        assert root
        servers = root.members[self.section]
        if not _made_for(text, servers, servers.members[self.name]):
            return _cut(text, servers, self.name)
        if not _made_for(text, root, servers):
            return _cut(text, root, self.section)
        newline = newline_of(text)
        return without_lines(text, root.start, root.end + len(newline) * text.startswith(newline, root.end))
