"""A notebook as a listing of its cells, without outputs."""

import json
import re
from collections.abc import Iterator
from typing import Any

_NOTEBOOK_KEYS = {"cells", "metadata", "nbformat", "nbformat_minor"}
_CELL_KEYS = {"attachments", "cell_type", "execution_count", "id", "metadata", "outputs", "source"}
_ODD_LINE_END = "[\r\v\f\x1c-\x1e\x85\u2028\u2029\0]"


def cells_of(path: bytes, data: bytes) -> bytes | None:
    """The listing, or None unless this is a notebook of format 4 with nothing else in it."""
    if not path.lower().endswith(b".ipynb"):
        return None
    try:
        return "".join(_listing(json.loads(data))).encode(errors="backslashreplace")
    except (ValueError, RecursionError):
        return None


def _listing(notebook: Any) -> Iterator[str]:
    match notebook:
        case {"nbformat": 4, "cells": [*cells]} if notebook.keys() <= _NOTEBOOK_KEYS:
            yield f"kernel {json.dumps(_field(notebook, 'metadata', 'kernelspec', 'name'))}\n"
            yield from map(_cell, cells)
        case _:
            raise ValueError("not a notebook")


def _cell(cell: Any) -> str:
    match cell:
        case {"cell_type": "code" | "markdown" | "raw" as kind, "source": str() | list() as source} if (
            cell.keys() <= _CELL_KEYS and all(isinstance(part, str) for part in source)
        ):
            tags = _field(cell, "metadata", "tags")
            heading = f"{kind} cell, tags {json.dumps(tags)}" if tags else f"{kind} cell"
            return f"\n{heading}\n{_quoted(''.join(source))}"
    raise ValueError("not a cell")


def _quoted(source: str) -> str:
    """Every line of source starts with a bar and no heading does, so source cannot forge a heading."""
    # Some languages end a line or a comment at these characters, so each is both named and honoured.
    source = re.sub(_ODD_LINE_END, lambda end: f"<U+{ord(end[0]):04X}>\n", source.replace("\r\n", "\n"))
    return "".join(f"| {line}\n" if line else "|\n" for line in source.splitlines())


def _field(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
