"""What the workspace hands to the rules and the prompts."""

from dataclasses import dataclass
from typing import Literal

# Why a changed file is not shown.
SECRET = "secret"
EXCLUDED = "excluded by the `exclude` setting"
OUTSIDE_PATHS = "outside the paths that were given"


@dataclass(frozen=True)
class FileChange:
    """One changed path. It has either a `patch` for the model or a reason why it is `omitted`.

    Every string can be encoded as UTF-8. Paths are relative to the workspace root and use `/`.
    """

    path: str
    status: Literal["added", "modified", "deleted", "renamed"]
    patch: str = ""
    omitted: str | None = None
    old_path: str | None = None
    hunks: tuple[tuple[int, int], ...] = ()  # first and last line of each hunk, in the new file


@dataclass(frozen=True)
class Part:
    """As much of a diff as one model turn is given."""

    paths: tuple[str, ...]
    patch: str
