"""Reads file content out of the user's object folders."""

import os
from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from codex_workflow.system.disk import MAX_FILE_BYTES
from codex_workflow.workspace.git.listings import unexpected
from codex_workflow.workspace.git.process import Git
from codex_workflow.workspace.git.repository import Repositories
from codex_workflow.workspace.git.trees import algorithm_of, object_id
from codex_workflow.workspace.kinds import HEAD_BYTES

_CACHED_BYTES = 1 << 18  # rule files and old versions are asked for again in every round


class Blob(NamedTuple):
    oid: bytes
    size: int
    data: bytes  # only the head, if the size is over MAX_FILE_BYTES


def borrowing(git: Git, object_dirs: Iterable[str]) -> Git:
    """A `Git` that also finds the objects in these folders, without recording that in the repository."""
    quoted = ('"{}"'.format(path.replace("\\", "\\\\").replace('"', '\\"')) for path in object_dirs)
    return git.using({"GIT_ALTERNATE_OBJECT_DIRECTORIES": os.pathsep.join(quoted)})


def blob_sizes(
    repos: Repositories, object_dirs: Collection[str], oids: Collection[bytes]
) -> dict[bytes, int]:
    """The sizes of those blobs that can be found."""
    if not oids:
        return {}
    git = borrowing(repos.private(algorithm_of(next(iter(oids)))), object_dirs)
    request = "".join(oid.hex() + "\n" for oid in oids).encode()
    answers = git.run("cat-file", "--batch-check=%(objectsize)", "--buffer", stdin=request).splitlines()
    if len(answers) != len(oids):
        raise unexpected("list of objects")
    return {oid: int(answer) for oid, answer in zip(oids, answers, strict=True) if answer.isdigit()}


def read_blobs(
    repos: Repositories, object_dirs: Collection[str], oids: Iterable[bytes]
) -> Generator[Blob, None, None]:
    """Yields the blobs that are found intact.

    Our own repository borrows the folders, so nothing is fetched.
    """
    uncached = []
    for oid in oids:
        if (data := repos.small_blobs.peek(oid)) is None:
            uncached.append(oid)
        else:
            yield Blob(oid, len(data), data)
    if not uncached or not object_dirs:
        return
    algorithm = algorithm_of(uncached[0])
    git = borrowing(repos.reader(algorithm, next(iter(object_dirs))), object_dirs)
    request = "".join(oid.hex() + "\n" for oid in uncached).encode()
    with closing(git.stream(("cat-file", "--batch", "--buffer"), request)) as chunks:
        for blob in parse_batch(chunks, uncached):
            # Git does not check that an object's content matches its id, so that is done here.
            if blob.size > MAX_FILE_BYTES or object_id(algorithm, b"blob", blob.data) == blob.oid:
                if blob.size <= _CACHED_BYTES:
                    repos.small_blobs.put(blob.oid, blob.data)
                yield blob


def parse_batch(chunks: Iterator[bytes], oids: Iterable[bytes]) -> Iterator[Blob]:
    """The output of `cat-file --batch` for `oids`, one blob in memory at a time."""
    buffer = bytearray()

    def more() -> bytes:
        if (chunk := next(chunks, None)) is None:
            raise unexpected("object")
        return chunk

    for oid in oids:
        while (end := buffer.find(b"\n")) < 0:
            buffer += more()
        name, *fields = bytes(buffer[:end]).split(b" ")
        del buffer[: end + 1]
        if name == oid.hex().encode() and fields == [b"missing"]:
            continue
        if name != oid.hex().encode() or len(fields) != 2 or not fields[1].isdigit():
            raise unexpected("object")
        size = int(fields[1])
        wanted = size if size <= MAX_FILE_BYTES else HEAD_BYTES
        while len(buffer) < wanted:
            buffer += more()
        data, rest = bytes(memoryview(buffer)[:wanted]), size
        while len(buffer) <= rest:
            rest -= len(buffer)
            buffer = bytearray(more())
        if buffer[rest] != ord("\n"):
            raise unexpected("object")
        del buffer[: rest + 1]
        yield Blob(oid, size, data)
    if buffer or any(chunks):
        raise unexpected("object")
