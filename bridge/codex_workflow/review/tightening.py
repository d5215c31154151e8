"""Applies a settings file that nobody has committed. It may make a review stricter, but never looser.

An agent can write such a file, and no review reads it. A setting is taken from it only if the code below
allows that. `exclude`, for example, never is.
"""

from collections.abc import Mapping
from typing import Any

from codex_workflow.settings import Settings

_STRICTEST_FIRST = ("low", "medium", "high")


def tightened(
    settings: Settings, committed: Mapping[str, Any], uncommitted: Mapping[str, Any]
) -> dict[str, Any]:
    """The `committed` values, with those of `uncommitted` that loosen neither them nor the user's own."""
    present, result = settings.under(committed), {**committed}
    for name, value in uncommitted.items():
        if name == "secret_patterns":
            result[name] = [*dict.fromkeys([*committed.get(name, ()), *value])]
        elif name == "checks":
            added = {key: check for key, check in value.items() if key not in present.checks}
            result[name] = committed.get(name, {}) | added
        elif _may_set(present, name, value):
            result[name] = value
    return result


def _may_set(present: Settings, name: str, value: Any) -> bool:
    match name:
        case "block_at":
            return _STRICTEST_FIRST.index(value) <= _STRICTEST_FIRST.index(present.block_at)
        case "max_review_cycles":
            return bool(value <= present.max_review_cycles)
        case "plan_approval" | "review_before_stop":
            return bool(value >= getattr(present, name))
        case "reviewer_model" | "reviewer_effort":  # where none is named, an agent may choose anyway
            return getattr(present, name) in (None, value)
        case "reviewers":
            return not (present.reviewers or present.reviewer_model)
    return name in ("planner_model", "planner_effort", "auto_trigger", "check_seconds")
