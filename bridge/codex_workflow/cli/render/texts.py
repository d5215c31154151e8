"""Rewrites every text in a result, so that no field can be forgotten."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from codex_workflow_protocol.base import Model

M = TypeVar("M", bound=Model)


def with_texts(value: M, rewrite: Callable[[str], str]) -> M:
    once = cache(rewrite)

    def rewritten(part: Any) -> Any:
        if isinstance(part, Model):
            return part.model_copy(update={name: rewritten(field) for name, field in part})
        if isinstance(part, tuple):
            return tuple(map(rewritten, part))
        return once(part) if isinstance(part, str) else part

    result: M = rewritten(value)
    return result
