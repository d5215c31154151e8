"""Cuts a view into pages that fit a host's limit on tool results. Nothing is dropped.

Every page repeats the short fields. Lists and long texts are dealt out in order, so a reader joins pages
by concatenating each such field. An item too long for one page goes on in the next item, with the same id.
"""

from collections.abc import Iterator
from typing import Any

from pydantic_core import to_json

from codex_workflow_protocol.envelope import Json
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import View

# A result holds the page twice, once as JSON and once as text inside JSON, and must stay under 40 kB.
PAGE_BYTES = 38_000
_CHUNK = 1500  # characters; at most 13 bytes each, both copies counted
_MAX_ITEM_BYTES = 20_000

_Path = tuple[str, ...]
_PAGED: tuple[_Path, ...] = (
    ("notices",),
    ("questions",),
    ("latestReview", "summary"),
    ("findings",),
    ("criteria",),
    ("planMarkdown",),
    ("assumptions",),
    ("latestReview", "testGaps"),
    ("coverage", "omitted"),
    ("coverage", "reviewed"),
    ("usage", "sources"),
)


def page(view: View, cursor: str | None = None) -> Json:
    result = view.model_dump(mode="json")
    start = _offset(view, cursor)
    if not start and _cost(result) <= PAGE_BYTES:
        return result
    pieces = list(_take_apart(result))
    room = PAGE_BYTES - _cost(result)
    for index in range(start, len(pieces)):
        holder, key, piece = pieces[index]
        room -= _cost(piece)
        if room < 0 and index > start:
            result["cursor"] = f"{view.id}:{view.revision}:{index}"
            result["next"] += " This result is one page: call codex_workflow_status with `cursor` for more."
            break
        holder[key] += piece
    return result


def cursor_workflow(cursor: str) -> str:
    return cursor.partition(":")[0]


def _offset(view: View, cursor: str | None) -> int:
    if cursor is None:
        return 0
    version, _, offset = cursor.rpartition(":")
    if version != f"{view.id}:{view.revision}" or not offset.isdecimal():
        raise WorkflowError(
            "invalid_params", "The cursor is not from this workflow as it is now. Call status without it."
        )
    return int(offset)


def _cost(value: object) -> int:
    once = to_json(value)
    return len(once) + len(to_json(once.decode()))


def _take_apart(result: Json) -> Iterator[tuple[Json, str, Any]]:
    """Empty each paged field, and yield the pieces which, added back in order, restore it."""
    for *parents, key in _PAGED:
        holder = result[parents[0]] if parents else result
        if holder and (value := holder[key]):
            holder[key] = type(value)()
            yield from ((holder, key, piece) for piece in _pieces(value))


def _pieces(value: str | list[Any]) -> list[Any]:
    if isinstance(value, str):
        return [value[at : at + _CHUNK] for at in range(0, len(value), _CHUNK)]
    return [[piece] for item in value for piece in _split_item(item)]


def _split_item(item: Any) -> list[Any]:
    if _cost(item) <= _MAX_ITEM_BYTES:
        return [item]
    if isinstance(item, str):
        return _pieces(item)
    long = [key for key, value in item.items() if isinstance(value, str | list) and _cost(value) > 1000]
    shell = item | {key: type(item[key])() for key in long}
    return [shell | {key: piece} for key in long for piece in _pieces(item[key])]
