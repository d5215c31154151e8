"""Reads files by name, from a stored tree or from the working folder. This does blocking I/O."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from codex_workflow.system.disk import MAX_FILE_BYTES, on_disk
from codex_workflow.workflow.spelling import named_path
from codex_workflow.workspace.git.patterns import secret_paths
from codex_workflow.workspace.snapshot.hashing import read_file
from codex_workflow.workspace.snapshot.scan import is_within

if TYPE_CHECKING:
    from codex_workflow.workspace.snapshot.archive import Archive


def working_file(root: str, private: bytes | None, path: bytes) -> bytes | None:
    """None unless it is an ordinary file of a readable size, outside the state folder at `private`."""
    location = on_disk(root, path)
    with suppress(OSError):
        # The real path differs if a link, or a Windows alias of a name, leads to the file.
        direct = os.path.realpath(location) == location and not is_within(path, private)
        if direct and os.path.isfile(location) and os.path.getsize(location) <= MAX_FILE_BYTES:
            return read_file(location)
    return None


def read_working(
    root: str, private: bytes | None, names: Iterable[str], secrets: Sequence[str]
) -> dict[str, bytes]:
    def read(paths: Iterable[bytes]) -> dict[bytes, bytes]:
        return {path: data for path in paths if (data := working_file(root, private, path)) is not None}

    return _by_name(names, secrets, read)


def read_stored(
    archive: "Archive", tree: bytes, names: Iterable[str], secrets: Sequence[str]
) -> dict[str, bytes]:
    is_secret = secret_paths(secrets)

    def read(paths: Iterable[bytes]) -> dict[bytes, bytes]:
        allowed = [path for path in paths if not (secrets and archive.is_secret(tree, path, is_secret))]
        return archive.files(tree, allowed)

    return _by_name(names, secrets, read)


def _by_name(
    names: Iterable[str], secrets: Sequence[str], read: Callable[[Iterable[bytes]], dict[bytes, bytes]]
) -> dict[str, bytes]:
    is_secret = secret_paths(secrets)
    wanted = {name: path for name in names if (path := named_path(name)) and not is_secret(path)}
    found = read(wanted.values())
    return {name: found[path] for name, path in wanted.items() if path in found}
