"""Cuts a view into pages that fit a host's limit on tool results. Nothing is dropped.

Every page repeats the short fields. Lists and long texts are dealt out in order, so a reader joins pages
by concatenating each such field. An item too long for one page goes on in the next item, with the same id.
"""

import re
from collections.abc import Iterator
from functools import reduce
from hashlib import sha256
from typing import Any, TypeVar, get_args

from pydantic.alias_generators import to_camel
from pydantic_core import to_json

from codex_workflow_protocol.base import Model
from codex_workflow_protocol.brief import Detail, needed, trimmed
from codex_workflow_protocol.envelope import Json
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import View

M = TypeVar("M", bound=Model)

# A result holds the page twice, once as JSON and once as text inside JSON, and must stay under 40 kB.
PAGE_BYTES = 38_000
_CHUNK = 1500  # characters; at most 13 bytes each, both copies counted
_MAX_ITEM_BYTES = 20_000

_PAGED = (
    "notices",
    "questions",
    "latest_review.summary",
    "findings",
    "criteria",
    "task",
    "amendments",
    "plan_markdown",
    "assumptions",
    "concerns",
    "answer",
    "focus",
    "latest_review.test_gaps",
    "moved_files",
    "checks",
    "guidance",
    "coverage.omitted",
    "coverage.reviewed",
    "usage.sources",
    "other_loops",
)
# A cursor is valid only while these fields stay the same. Those that depend on the working files or on a
# parameter of the call are left out.
_VOLATILE = {"moved_files", "usage", "other_loops"}
_EDITION = {path.partition(".")[0] for path in _PAGED} - _VOLATILE | {"review_cycles"}
_Position = tuple[int, ...]  # the field, the item in it, and the piece of that item


def page(
    view: View, cursor: str | None = None, tool: str = "codex_workflow_status", detail: Detail = "full"
) -> Json:
    """The page of `view` that starts at `cursor`.

    A cursor has a digest of the paged fields. It does not use the revision, which also changes when a verdict
    is delivered. It also carries the `detail` of the first page, so that all pages have the same.
    """
    detail = next((each for each in get_args(Detail) if f":{each}:" in (cursor or "")), detail)
    view = needed(view, detail)
    edition = f"{view.id}:{detail}:{sha256(view.model_dump_json(include=_EDITION).encode()).hexdigest()[:16]}"
    start = _position(edition, cursor)
    result = reduce(_emptied, _PAGED, view).model_dump(mode="json")
    room, first = PAGE_BYTES - _cost(result), True
    for position, piece in _pieces_from(view, start):
        room -= _cost(piece)
        if room < 0 and not first:
            result["cursor"] = f"{edition}:{'.'.join(map(str, position))}"
            result["next"] += f" This result is one page: call {tool} with `cursor` for more."
            break
        parent, _, key = _PAGED[position[0]].rpartition(".")
        (result[to_camel(parent)] if parent else result)[to_camel(key)] += piece
        first = False
    return result if detail == "full" else trimmed(result)


def cursor_workflow(cursor: str) -> str:
    return cursor.partition(":")[0]


def _position(edition: str, cursor: str | None) -> _Position:
    if cursor is None:
        return (0, 0, 0)
    if match := re.fullmatch(rf"{edition}:(\d+)\.(\d+)\.(\d+)", cursor):
        return tuple(map(int, match.groups()))
    raise WorkflowError(
        "invalid_params", "That cursor is out of date, or belongs to another workflow. Call again without it."
    )


def _cost(value: object) -> int:
    once = to_json(value)
    return len(once) + len(to_json(once.decode()))


def _emptied(model: M, path: str) -> M:
    name, _, rest = path.partition(".")
    if not (value := getattr(model, name)):
        return model
    return model.but(**{name: _emptied(value, rest) if rest else type(value)()})


def _pieces_from(view: View, start: _Position) -> Iterator[tuple[_Position, Any]]:
    """The pieces which, added in order to the emptied fields, restore them."""
    for field in range(start[0], len(_PAGED)):
        parent, _, name = _PAGED[field].rpartition(".")
        holder = getattr(view, parent) if parent else view
        value: Any = holder and getattr(holder, name)
        count = 1 if isinstance(value, str) else len(value or ())
        for index in range(start[1] if field == start[0] else 0, count):
            # Dump the item through its holder, whose field type leaves out what is not public.
            one = value if isinstance(value, str) else value[index : index + 1]
            [rendered] = holder.but(**{name: one}).model_dump(mode="json", include={name}).values()
            for number, piece in enumerate(_pieces(rendered)):
                if (field, index, number) >= start:
                    yield (field, index, number), piece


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
