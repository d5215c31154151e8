"""Hands objects to git in one temporary pack, which is much faster than a file or a process for each."""

import hashlib
import os
import struct
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate, count
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from codex_workflow.system.paths import private_dir, remove_tree
from codex_workflow.workspace.git.trees import object_id

_TYPES = {b"commit": 1, b"tree": 2, b"blob": 3}


class Pack:
    """After `finish`, `folder` is an object folder that holds what was added."""

    def __init__(self, algorithm: str, folder: str, file: IO[bytes]) -> None:
        self.folder = folder
        self._algorithm = algorithm
        self._file = file
        self._offsets: dict[bytes, int] = {}
        self._end = file.write(bytes(12))  # the header is written last, when the count is known

    def add(self, data: bytes, kind: bytes = b"blob", known_id: bytes | None = None) -> bytes:
        oid = known_id or object_id(self._algorithm, kind, data)
        if oid not in self._offsets:
            self._offsets[oid] = self._end
            header, size = bytearray([_TYPES[kind] << 4 | len(data) & 15]), len(data) >> 4
            while size:
                header[-1] |= 0x80
                header.append(size & 0x7F)
                size >>= 7
            self._end += self._file.write(header + zlib.compress(data, 0))
        return oid

    def finish(self) -> None:
        """End the pack and write its version 1 index. Git only checks that their checksums agree."""
        oids = sorted(self._offsets)
        checksum = hashlib.new(self._algorithm, b"".join(oids)).digest()
        self._file.write(checksum)
        self._file.seek(0)
        self._file.write(struct.pack(">4sII", b"PACK", 2, len(oids)))
        self._file.close()
        counts = [0] * 256
        for oid in oids:
            counts[oid[0]] += 1
        index = struct.pack(">256I", *accumulate(counts))
        index += b"".join(struct.pack(">I", self._offsets[oid]) + oid for oid in oids) + checksum
        with open(self._file.name.removesuffix(".pack") + ".idx", "wb") as file:
            file.write(index + hashlib.new(self._algorithm, index).digest())


@contextmanager
def temporary_pack(algorithm: str, parent: str) -> Iterator[Pack]:
    """A kill leaves the pack behind, so `parent` must be a folder that its next user clears."""
    with tempfile.TemporaryDirectory(
        prefix="codex-workflow-", dir=parent, ignore_cleanup_errors=True
    ) as folder:
        os.mkdir(os.path.join(folder, "pack"))
        with open(os.path.join(folder, "pack", "objects.pack"), "wb", buffering=1 << 18) as file:
            yield Pack(algorithm, folder, file)


@contextmanager
def borrow_folder(pool: Path) -> Iterator[str]:
    """A private folder in `pool`, after removing those that killed processes have left there.

    A folder is in use while its lock is taken, and the system frees the lock of a process that dies.
    """
    for folder in filter(Path.is_dir, list(private_dir(pool).iterdir())):
        with suppress(OSError), _lock_of(folder):  # it is in use, or Windows has a file in it open
            remove_tree(folder)
    for number in count():
        folder = pool / str(number)
        try:
            lock = _lock_of(folder).acquire()
        except Timeout:
            continue
        with lock:
            yield str(private_dir(folder))
        return


def _lock_of(folder: Path) -> FileLock:
    return FileLock(folder.with_suffix(".lock"), timeout=0, thread_local=False, mode=0o600)
