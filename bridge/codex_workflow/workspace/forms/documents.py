"""Samples of data that must be parsed whole: JSON, source maps and drawings.

Each function takes the data and the room for the sample in bytes, and gives None if this is not such data.
"""

import json
import re
from collections.abc import Iterable
from itertools import islice
from typing import Any
from xml.parsers import expat

_FEW = 10  # A list or a map of no more items than this is structure, not data.
_LONG_STRING = 120
_CODE = re.compile(r"[{}|`]|[\w$]\(|&&|\s=\s|;\s*$")
_ACTIVE_ELEMENTS = {"script", "foreignobject", "handler", "listener", "iframe", "embed", "object"}
_ACTIVE_VALUE = r"(?:java|vb)script:|data:(?!image/(?:png|jpe?g|gif|webp)|font/|application/(?:x-)?font)"


def json_data(data: bytes, room: int) -> bytes | None:
    return _cut_to_fit(_parsed(data), room)


def json_table(data: bytes, room: int) -> bytes | None:
    """A sample of a plain `.json` file, if it is data.

    Templates, workflows and API specifications are long lists and maps too, and must be read. So the file
    counts as data only if nearly all of it is flat rows, numbers or a map's geographic features.
    """
    value = _parsed(data)
    is_map = isinstance(value, dict) and value.get("type") in ("FeatureCollection", "Topology")
    try:
        is_data = is_map or len(json.dumps(_without_tables(value))) < room
    except RecursionError:
        return None
    return _cut_to_fit(value, room) if is_data else None


def _without_tables(value: object) -> object:
    if not isinstance(value, dict | list):
        return value
    items = list(value.values()) if isinstance(value, dict) else value
    if len(items) > _FEW and (_is_numbers(items) or (isinstance(value, list) and _is_table(items))):
        return None
    rest = map(_without_tables, items)
    return dict(zip(value, rest, strict=True)) if isinstance(value, dict) else list(rest)


def _is_numbers(value: object) -> bool:
    return all(map(_is_numbers, value)) if isinstance(value, list) else not isinstance(value, str | dict)


def _is_table(rows: list[object]) -> bool:
    """Whether the rows have the same columns, and each cell is a plain value or a list of those."""
    columns = {frozenset(row) if isinstance(row, dict) else type(row) for row in rows}
    cells = (cell for row in rows for cell in (row.values() if isinstance(row, dict) else [row]))
    values = (value for cell in cells for value in (cell if isinstance(cell, list) else [cell]))
    return len(columns) == 1 and not any(
        isinstance(value, dict | list) or (isinstance(value, str) and _CODE.search(value)) for value in values
    )


def source_map(data: bytes, room: int) -> bytes | None:
    match found := _parsed(data):
        case {"version": 3, "sources": list(), "mappings": str(mappings)} if re.fullmatch(
            r"[A-Za-z0-9+/,;]*", mappings
        ):
            bulk = {key: "…" for key in ("mappings", "names", "sourcesContent") if key in found}
            return _cut_to_fit({**found, **bulk}, room)
    return None


def drawing(data: bytes, room: int) -> bytes | None:
    """The start of an SVG file that is well formed and has nothing in it that can run."""
    names: list[str] = []

    def refuse(*_: object) -> None:
        raise ValueError("it can run")

    def element(name: str, attributes: dict[str, str]) -> None:
        names.append(_local(name))
        # An animation sets the attribute that it names. Browsers skip white space inside an address.
        keys = [*attributes, attributes.get("attributeName", "")]
        values = "".join("|".join(attributes.values()).split()).lower()
        is_active = names[-1] in _ACTIVE_ELEMENTS or any(_local(key).startswith("on") for key in keys)
        if names[0] != "svg" or is_active or re.search(_ACTIVE_VALUE, values):
            refuse()

    parser = expat.ParserCreate()
    parser.StartElementHandler = element
    parser.EntityDeclHandler = parser.AttlistDeclHandler = parser.ProcessingInstructionHandler = refuse
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, ValueError, LookupError):
        return None
    start = data[: data.rfind(b">", 0, room - 30) + 1].decode(errors="ignore")
    return f"{start}\n[{len(names)} elements]\n".encode()


def _local(name: str) -> str:
    return name.rpartition(":")[2].lower()


def _parsed(data: bytes) -> Any:
    def without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
        if len(found := dict(pairs)) < len(pairs):
            raise ValueError("a repeated key hides a value")
        return found

    try:
        return json.loads(data, object_pairs_hook=without_repeats)
    except (ValueError, RecursionError):
        return None


def _cut_to_fit(value: object, room: int) -> bytes | None:
    if not isinstance(value, dict | list):
        return None
    try:
        for depth in (5, 2, 1):
            sample = json.dumps(_cut(value, room, depth), ensure_ascii=False).encode(
                errors="backslashreplace"
            )
            if len(sample) < room:
                return sample + b"\n"
    except RecursionError:
        pass
    return None


def _cut(value: object, room: int, depth: int) -> object:
    """Shortens long lists and maps to a few examples, of the given depth. Everything else is kept."""
    if isinstance(value, list):
        if len(value) > _FEW and len(json.dumps(value[:room])) > room // 2:
            examples = [_example(item, depth) for item in _novel(value)]
            return [*examples, f"… {len(value)} items in all"]
        return [_cut(item, room, depth) for item in value]
    if isinstance(value, dict):
        is_uniform = len(value) > _FEW and _have_one_shape(value.values())
        if is_uniform and len(json.dumps(dict(islice(value.items(), room)))) > room // 2:
            return _example(dict(islice(value.items(), 2)), depth + 1) | {"…": f"{len(value)} keys in all"}
        return {key: _cut(item, room, depth) for key, item in value.items()}
    return value


def _novel(items: list[object]) -> list[object]:
    """The first two items, and each that is the first of its type or the first with some key."""
    seen: set[object] = set()
    kept = []
    for index, item in enumerate(items):
        traits = item.keys() if isinstance(item, dict) else (type(item),)
        if index < 2 or not seen.issuperset(traits):
            seen.update(traits)
            kept.append(item)
    return kept


def _have_one_shape(values: Iterable[object]) -> bool:
    """Whether all the values are alike.

    Strings never count as alike, since scripts, dependencies and translations are maps of strings and must be
    read.
    """
    shapes = {frozenset(value) if isinstance(value, dict) else type(value) for value in values}
    return shapes == {int, float} or (len(shapes) == 1 and str not in shapes)


def _example(value: object, depth: int) -> Any:
    if isinstance(value, list) and depth:
        examples = [_example(item, depth - 1) for item in value[:2]]
        return [*examples, "…"] if len(value) > 2 else examples
    if isinstance(value, dict) and depth:
        shown = {key: _example(item, depth - 1) for key, item in islice(value.items(), 2 * _FEW)}
        return shown | {"…": "…"} if len(value) > len(shown) else shown
    is_bulky = isinstance(value, list | dict) or (isinstance(value, str) and len(value) > _LONG_STRING)
    return "…" if is_bulky else value
