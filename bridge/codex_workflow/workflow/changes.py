"""The values that describe a change. `workspace/` makes them, and the rules and the prompts read them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from codex_workflow.workflow.omissions import IN_EARLIER_COMMITS

MARK = r"MASKED-[a-z0-9-]{1,80}-[0-9a-f]{4}\b"  # matches the text that replaces a masked credential


Version = str | None  # a file's mode and blob id, as in `100644 e69de29…`; None if there is no such file


class Edit(NamedTuple):
    """One file's change from one version to another."""

    path: str
    before: Version
    after: Version
    source: str | None = None  # where `before` was, if the file is renamed

    @property
    def names(self) -> tuple[str, ...]:
        return (self.source, self.path) if self.source else (self.path,)


class Credential(NamedTuple):
    mark: str
    line: int | None


class Leak(NamedTuple):
    """A credential or a secret file that an earlier commit has, and the content under review does not."""

    path: str
    commit: str
    mark: str | None = None
    version: Version = None


class Guide(NamedTuple):
    """A file of rules for those who work on the project."""

    path: str
    folder: str  # the prefix of the paths that its rules apply to
    text: str


@dataclass(frozen=True)
class FileChange:
    """One changed path. It has either a `patch` for the model or a reason why it is `omitted`.

    Every string can be encoded as UTF-8. Paths are relative to the workspace root and use `/`.
    """

    path: str
    status: Literal["added", "modified", "deleted", "renamed"]
    patch: str = ""
    omitted: str | None = None
    edit: Edit | None = None  # None for a file that is only named, such as an excluded one
    hunks: tuple[tuple[int, int], ...] = ()  # first and last line of each hunk, if they are the new file's
    held: bool = False  # no model can read it, and it blocks until a person waives it
    sample: str = ""  # an excerpt of a data file that is omitted
    credentials: tuple[Credential, ...] = ()  # the masked values that block: see `diff/novelty.py`
    masked: tuple[Credential, ...] = ()  # the other masked values that are new to the file
    leaks: tuple[Leak, ...] = ()  # the secrets that earlier commits of the change had in this file
    garbled: bool = False  # the patch has bytes of an encoding that nothing declares


def with_leaks(changes: Sequence[FileChange], leaks: Sequence[Leak]) -> list[FileChange]:
    """The changes, each with its file's leaks. A file that has leaks and no change gets an entry too."""
    by_path: dict[str, list[Leak]] = {}
    for leak in leaks:
        by_path.setdefault(leak.path, []).append(leak)
    found = [replace(c, leaks=tuple(by_path.pop(c.path))) if c.path in by_path else c for c in changes]
    rest = (
        FileChange(path, "deleted", omitted=IN_EARLIER_COMMITS, leaks=tuple(by_path[path]))
        for path in by_path
    )
    return [*found, *rest]


@dataclass(frozen=True)
class DiffPart:
    """One part of the diff: as much as one model turn is given."""

    pieces: tuple[tuple[str, str], ...]  # a path, and its patch or some of it

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(path for path, _ in self.pieces))

    @property
    def patch(self) -> str:
        return "".join(patch for _, patch in self.pieces)
