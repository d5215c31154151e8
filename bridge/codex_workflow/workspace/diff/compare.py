"""Has git compare texts, with no file name, attribute or setting of the user's in its sight.

The texts go into one temporary pack, under two flat trees whose files are numbered. So git sees only what
may be shown, and its output has no names to unquote.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from codex_workflow.workspace.git.listings import unexpected
from codex_workflow.workspace.git.packs import Pack, borrow_folder, temporary_pack
from codex_workflow.workspace.git.process import Git
from codex_workflow.workspace.git.trees import FILE

_OPTIONS = ("-p", "--text", "--no-prefix", "--find-renames", "-l1000", "-U3", "--inter-hunk-context=1")


class Pair(NamedTuple):
    """Git's diff of one numbered file. The two numbers differ if it was renamed."""

    old: int
    new: int
    hunks: bytes


class OverLimit(Exception):
    pass


class Comparison:
    def __init__(self, git: Git, pack: Pack) -> None:
        self._git = git.using({"GIT_OBJECT_DIRECTORY": pack.folder})
        self._pack = pack

    def add(self, data: bytes, kind: bytes = b"blob", known_id: bytes = b"") -> bytes:
        return self._pack.add(data, kind, known_id if len(known_id) == 20 else None)

    def run(self, old: Mapping[int, bytes], new: Mapping[int, bytes], limit: int) -> list[Pair]:
        """Compare two sets of added texts. Files that are the same in both are not in the result."""
        if old == new:
            return []
        trees = [
            self.add(b"".join(b"%s %07d\0%s" % (FILE, *file) for file in sorted(side.items())), b"tree").hex()
            for side in (old, new)
        ]
        self._pack.finish()
        output = bytearray()
        with closing(self._git.stream(("diff-tree", *_OPTIONS, *trees))) as chunks:
            for chunk in chunks:
                output += chunk
                if len(output) > limit + 200 * (len(old) + len(new)):  # git's own headers do not count
                    raise OverLimit
        return parse_patch(bytes(output))


@contextmanager
def open_comparison(git: Git) -> Iterator[Comparison]:
    """`git` is in a repository of ours, in the state folder."""
    with borrow_folder(Path(git.folder, "comparisons")) as folder, temporary_pack("sha1", folder) as pack:
        yield Comparison(git, pack)


def parse_patch(output: bytes) -> list[Pair]:
    """Every line of content starts with a sign or a space, so none can pass for a header."""
    if not output:
        return []
    if not output.startswith(b"diff --git ") or not output.endswith(b"\n"):
        raise unexpected("patch")
    pairs = []
    for section in output[len(b"diff --git ") : -1].split(b"\ndiff --git "):
        if not (numbers := re.match(rb"(\d{7}) (\d{7})\n", section)):
            raise unexpected("patch")
        start = section.find(b"\n@@ ")
        pairs.append(
            Pair(int(numbers[1]), int(numbers[2]), section[start + 1 :] + b"\n" if start > 0 else b"")
        )
    return pairs
