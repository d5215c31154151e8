"""What a command in a copy needs besides the copy: the project's installed dependencies, and toolchains."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Dependencies:
    links: Mapping[str, str]  # symbolic links to make: a path relative to the copy, and its target
    readable: tuple[str, ...]  # absolute paths that commands may read
    environment: Mapping[str, str]


def find_dependencies(
    root: str,
    ignored: Sequence[str],
    copy: str,
    scratch: str,
    private: Sequence[str],
    readable: Sequence[str],
) -> Dependencies:
    """`ignored` is what git ignores in `root`, with a slash after a folder."""
    temporary = os.path.join(scratch, "tmp")
    os.mkdir(temporary)
    return Dependencies({}, tuple(readable), {"TMPDIR": temporary})
