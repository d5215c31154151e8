"""Reads what it can of a broken settings file, since one that is in a commit cannot be mended there."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from codex_workflow.settings import project_values
from codex_workflow.settings_files import readable_text, readable_toml
from codex_workflow_protocol.errors import WorkflowError

# What follows that key, or a near miss of it, up to the next key or table.
_SECRET_PATTERNS = re.compile(
    r"(?msi)^[ \t]*secrets?[_ -]?patterns?\b[ \t]*[=:]?(.*?)(?=^[ \t]*(?:\[|[\w.-]+[ \t]*=)|\Z)"
)
_PIECE = re.compile(
    r"""(?mx) "(?P<double>[^"\n]*)" | '(?P<single>[^'\n]*)' | \#.* | ^[<=>|]{7}.*  # a conflict's marker
    | (?P<bare>[^\s"',\[\]]+) | (?P<bracket>[\[\]])"""
)


def salvaged(source: bytes) -> dict[str, Any]:
    """Each setting and check that is valid by itself. Secret patterns are found even in a broken list."""
    typed = readable_toml(source)
    declared = typed.pop("checks", None)
    values: dict[str, Any] = {}
    checks: dict[str, Any] = {}
    for name, value in typed.items():
        with suppress(WorkflowError):
            values |= project_values({name: value})
    for name, value in declared.items() if isinstance(declared, dict) else ():
        with suppress(WorkflowError):
            checks |= project_values({"checks": {name: value}})["checks"]
    patterns = [*dict.fromkeys([*values.get("secret_patterns", ()), *_secret_patterns(source)])]
    return values | {
        name: found for name, found in (("checks", checks), ("secret_patterns", patterns)) if found
    }


def _secret_patterns(source: bytes) -> list[str]:
    found = (text for value in _SECRET_PATTERNS.findall(readable_text(source)) for text in _entries_of(value))
    return [text for text in found if text and text.isprintable() and not text.startswith("!")]


def _entries_of(value: str) -> Iterator[str]:
    """The texts in quotes, and the words whose quotes were forgotten, unless they follow the list's end."""
    is_open = True
    for piece in _PIECE.finditer(value):
        if piece["bracket"]:
            is_open = piece["bracket"] == "["
        elif piece.lastgroup and (is_open or not piece["bare"]):
            yield piece[piece.lastgroup]
