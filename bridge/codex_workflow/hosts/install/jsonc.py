"""Edits our entry in JSON that may have comments and trailing commas. No byte outside the entry changes.

A new member goes first in its object, so that no other member needs a new comma. A new item goes last in its
list. In a path, an item's key is its index as a string.

Uninstalling must remove an object or a list that we created, but keep one that the user had left empty. The
layout tells them apart. In the user's empty object our member directly follows the brace.
In an object that we create, it starts on a line of its own.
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
            item = node.members[str(len(node.value))] = _node(text, at)
            node.value.append(item.value)
        else:
            key = _node(text, at)
            if not (isinstance(key.value, str) and text.startswith(":", colon := _skip(text, key.end))):
                raise json.JSONDecodeError("Expecting a quoted name and ':'", text, at)
            # If a key is repeated, the last one counts.
            item = node.members[key.value] = _node(text, _skip(text, colon + 1))
            node.value[key.value] = item.value
        item.key_start, item.comma_before = at, comma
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


def settings_in(text: str) -> dict[str, Any]:
    return dict(root.value) if (root := _parse(text)) else {}


def _along(text: str, path: tuple[str, ...]) -> list[_Node]:
    """The root, and the node for each key of `path` as far as they exist."""
    nodes = [root] if (root := _parse(text)) else []
    for key in path:
        if not (nodes and key in nodes[-1].members):
            break
        nodes.append(nodes[-1].members[key])
    return nodes


def _indent_of(text: str) -> str:
    """One level of indentation. Only a member of the root shows it, since any other lies deeper."""
    members = root.members.values() if (root := _parse(text)) else ()
    leads = (text[: member.key_start].rpartition("\n")[2] for member in members)
    return next((lead for lead in leads if lead.isspace()), "  ")


def _rendered(text: str, value: object, depth: int) -> str:
    """`value` in the style of `text`."""
    unit = _indent_of(text)
    return json.dumps(value, indent=unit, ensure_ascii=False).replace("\n", newline_of(text) + unit * depth)


def with_item(text: str, path: tuple[str, ...], value: object) -> str:
    """Appends `value` to the list at `path`, which is made if it is missing."""
    if len(nodes := _along(text, path)) <= len(path):
        return with_value(text, path, [value])
    if not (items := list(nodes[-1].members.values())):
        at = nodes[-1].start + 1
        return text[:at] + _rendered(text, value, len(path)) + text[at:]
    at, depth = items[-1].end, len(path) + 1
    return (
        f"{text[:at]},{newline_of(text)}{_indent_of(text) * depth}{_rendered(text, value, depth)}{text[at:]}"
    )


def with_value(text: str, path: tuple[str, ...], value: object) -> str:
    """Sets the value at `path`, and creates the objects on the way that are missing."""
    newline = newline_of(text)
    nodes = _along(text, path)
    if not nodes:  # the file has no JSON yet
        return with_block(text, _rendered(text, _nested(path, value), 0).replace(newline, "\n") + "\n")
    node, depth = nodes[-1], len(nodes) - 1
    if depth == len(path):  # the value exists
        if node.value == value:
            return text
        return text[: node.start] + _rendered(text, value, depth) + text[node.end :]
    name, value = json.dumps(path[depth]), _nested(path[depth + 1 :], value)
    at = node.start + 1
    if not node.members:
        return f"{text[:at]}{name}: {_rendered(text, value, depth)}{text[at:]}"
    if rest := _REST_OF_LINE.match(text, at):  # a comment after the brace stays on that line
        at = rest.end()
    indent = _indent_of(text) * (depth + 1)
    return f"{text[:at]}{newline}{indent}{name}: {_rendered(text, value, depth + 1)},{text[at:]}"


def _nested(path: tuple[str, ...], value: object) -> object:
    for key in reversed(path):
        value = {key: value}
    return value


def _cut(text: str, holder: _Node, name: str) -> str:
    """Removes one member with its comma, and with the line break before it unless that ends a comment."""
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
    """Whether we created `holder` just for `member`. The module's docstring gives the rule."""
    lead, tail = text[holder.start + 1 : member.key_start], text[member.end : holder.end - 1]
    return "\n" in lead and not (lead + tail).strip()


def without(text: str, path: tuple[str, ...]) -> str:
    """Removes the value at `path`, and each object or list around it that we made for it."""
    nodes = _along(text, path)
    for holder, key in reversed(list(zip(nodes, path, strict=False))):
        if not _made_for(text, holder, holder.members[key]):
            return _cut(text, holder, key)
    root, newline = nodes[0], newline_of(text)
    end = root.end + len(newline) if text.startswith(newline, root.end) else root.end
    return without_lines(text, root.start, end)


@dataclass
class Jsonc:
    section: str
    name: str = NAME
    empty = "{}\n"

    def read(self, text: str) -> ServerEntry | None:
        servers = as_entry(settings_in(text).get(self.section, {}), f"`{self.section}`")
        if servers is None:
            raise Unsafe(f"`{self.section}` is null")
        return as_entry(servers.get(self.name), f"`{self.name}`")

    def put(self, text: str, entry: ServerEntry) -> str:
        if self.read(text) is None:
            return with_value(text, (self.section, self.name), entry)
        for key, value in entry.items():
            text = with_value(text, (self.section, self.name, key), value)
        return text

    def remove(self, text: str) -> str:
        return without(text, (self.section, self.name))
