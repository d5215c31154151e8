"""Has git compare texts, with no file name, attribute or setting of the user's in its sight.

The texts go into one temporary pack, under two flat trees whose files are numbered. So git sees only what
may be shown, and its output has no names to unquote.
"""

import hashlib
import os
import re
import struct
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import accumulate
from typing import IO, NamedTuple

from codex_workflow.workspace.git.listings import unexpected
from codex_workflow.workspace.git.process import Git
from codex_workflow.workspace.git.trees import FILE, object_id

_TYPES = {b"tree": 2, b"blob": 3}
_OPTIONS = ("-p", "--text", "--no-prefix", "--find-renames", "-l1000", "-U3", "--inter-hunk-context=1")


class Pair(NamedTuple):
    """Git's verdict on one numbered file. The numbers differ if it was renamed."""

    old: int
    new: int
    hunks: bytes


class OverLimit(Exception):
    pass


class Comparison:
    def __init__(self, git: Git, folder: str, pack: IO[bytes]) -> None:
        self._git = git.using({"GIT_OBJECT_DIRECTORY": folder})
        self._pack = pack
        self._offsets: dict[bytes, int] = {}
        self._end = pack.write(bytes(12))  # the header is written last, when the count is known

    def add(self, data: bytes, kind: bytes = b"blob", known_id: bytes = b"") -> bytes:
        oid = known_id if len(known_id) == 20 else object_id("sha1", kind, data)
        if oid not in self._offsets:
            self._offsets[oid] = self._end
            header, size = bytearray([_TYPES[kind] << 4 | len(data) & 15]), len(data) >> 4
            while size:
                header[-1] |= 0x80
                header.append(size & 0x7F)
                size >>= 7
            self._end += self._pack.write(header + zlib.compress(data, 0))
        return oid

    def run(self, old: Mapping[int, bytes], new: Mapping[int, bytes], limit: int) -> list[Pair]:
        """Compare two sets of added texts. Files that are the same in both are not in the result."""
        if old == new:
            return []
        trees = [
            self.add(b"".join(b"%s %07d\0%s" % (FILE, *file) for file in sorted(side.items())), b"tree").hex()
            for side in (old, new)
        ]
        self._finish()
        output = bytearray()
        with closing(self._git.stream(("diff-tree", *_OPTIONS, *trees))) as chunks:
            for chunk in chunks:
                output += chunk
                if len(output) > limit + 200 * (len(old) + len(new)):  # git's own headers do not count
                    raise OverLimit
        return parse_patch(bytes(output))

    def _finish(self) -> None:
        """End the pack and write its version 1 index. Git only checks that their checksums agree."""
        oids = sorted(self._offsets)
        checksum = hashlib.sha1(b"".join(oids)).digest()
        self._pack.write(checksum)
        self._pack.seek(0)
        self._pack.write(struct.pack(">4sII", b"PACK", 2, len(oids)))
        self._pack.close()
        counts = [0] * 256
        for oid in oids:
            counts[oid[0]] += 1
        index = struct.pack(">256I", *accumulate(counts))
        index += b"".join(struct.pack(">I20s", self._offsets[oid], oid) for oid in oids) + checksum
        with open(self._pack.name.removesuffix(".pack") + ".idx", "wb") as file:
            file.write(index + hashlib.sha1(index).digest())


@contextmanager
def open_comparison(git: Git) -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory(prefix="codex-workflow-", ignore_cleanup_errors=True) as folder:
        os.mkdir(os.path.join(folder, "pack"))
        with open(os.path.join(folder, "pack", "texts.pack"), "wb", buffering=1 << 18) as pack:
            yield Comparison(git, folder, pack)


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
