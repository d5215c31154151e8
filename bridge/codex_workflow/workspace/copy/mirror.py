"""Keeps a folder equal to a tree, although an untrusted program may have written in it.

No link in the folder is ever followed, and git is never run on what a program has left. A file that is still
right keeps its times, so that compilers and linters find their caches valid.
"""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from codex_workflow.system.disk import is_junction, is_link, link_target, on_disk
from codex_workflow.system.paths import remove_tree
from codex_workflow.workflow.changes import Version
from codex_workflow.workspace.git.trees import EXECUTABLE, LINK, TreeEntry, algorithm_of, object_id
from codex_workflow.workspace.snapshot.archive import all_folders_above
from codex_workflow.workspace.snapshot.hashing import read_file
from codex_workflow.workspace.snapshot.versions import version_of

_BYTECODE = b"__pycache__"
_SECOND = 10**9
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


class Written(NamedTuple):
    version: Version
    modified: int
    changed: int  # with `modified` and `size`, this tells whether the file has been touched since
    size: int


class Mirror:
    """`written` is what is known of the folder from its last use, and is kept up to date."""

    def __init__(self, folder: Path, written: dict[bytes, Written], checkpoint: Callable[[], None]) -> None:
        self._folder, self.written, self._checkpoint = str(folder), written, checkpoint

    def clear_for(self, files: Mapping[bytes, TreeEntry]) -> set[bytes]:
        """Removes all but those of `files` that are just as we wrote them. Returns the paths now missing."""
        missing, folders, pending = {*files}, {*all_folders_above(files)}, [b""]
        while pending:
            self._checkpoint()
            folder, doomed = pending.pop(), []
            os.chmod(self._at(folder), 0o755)
            for entry in list(os.scandir(self._at(folder))):
                path, info = folder + entry.name, entry.stat(follow_symlinks=False)
                is_folder = entry.is_dir(follow_symlinks=False) and not is_junction(info)
                if is_folder and path + b"/" in folders:
                    pending.append(path + b"/")
                elif path in files and self.written.get(path) == _written(files[path], info):
                    missing.remove(path)
                elif not (is_folder and entry.name == _BYTECODE):
                    doomed.append(path)
            self.remove(doomed)
        self.remove(missing)  # this removes the bytecode of source files that a program has deleted
        return missing

    def write(self, files: Mapping[bytes, TreeEntry], contents: Iterable[tuple[bytes, bytes]]) -> None:
        """Writes each path of `contents` with its data.

        Some tools compare times in whole seconds, so a new version is dated in a later second than any
        earlier file. A version that was here before gets its old time back.
        """
        latest = max((each.modified for each in self.written.values()), default=0)
        now, make_folder = max(time.time_ns(), (latest // _SECOND + 1) * _SECOND), cache(self._make_folder)
        for path, data in contents:
            self._checkpoint()
            entry, before, location = files[path], self.written.get(path), self._at(path)
            # On a disk that ignores case, another file may have this one's place.
            with suppress(FileExistsError):
                if make_folder(path.rpartition(b"/")[0]):
                    is_same = before and before.version == version_of(entry)
                    _create(location, entry[0], data, before.modified if before and is_same else now)
                    self.written[path] = _written(entry, os.lstat(location))

    def remove(self, paths: Iterable[bytes]) -> None:
        """Removes the paths, and the Python bytecode that was compiled from them.

        Bytecode is the only thing that a check may leave among the files for its next run.
        """
        is_real, stems = cache(self._is_real_folder), dict[bytes, set[bytes]]()
        for path in paths:
            folder, _, name = path.rpartition(b"/")
            if is_real(folder):
                remove_tree(Path(os.fsdecode(self._at(path))))
                stems.setdefault(path[: -len(name)] + _BYTECODE, set()).add(name.partition(b".")[0])
        for folder in filter(is_real, stems):
            for entry in list(os.scandir(self._at(folder))):
                if entry.name.partition(b".")[0] in stems[folder]:
                    remove_tree(Path(os.fsdecode(entry.path)))

    def edited(self, files: Mapping[bytes, TreeEntry]) -> list[bytes]:
        """Those of `files`, all of which were written, that no longer have their content."""
        return [path for path, entry in files.items() if not self._is_intact(path, entry)]

    def _is_intact(self, path: bytes, entry: TreeEntry) -> bool:
        location = self._at(path)
        with suppress(OSError):
            if self.written[path] == _written(entry, os.lstat(location)):
                return True
            data = link_target(location) if is_link(location) else read_file(location)
            return object_id(algorithm_of(entry[1]), b"blob", data) == entry[1]
        return False

    def _make_folder(self, folder: bytes) -> bool:
        if not self._is_real_folder(folder) and self._make_folder(folder.rpartition(b"/")[0]):
            with suppress(FileExistsError):
                os.mkdir(self._at(folder))
        return self._is_real_folder(folder)

    def _is_real_folder(self, folder: bytes) -> bool:
        """Whether it is a folder, and no link leads to it."""
        if not folder:
            return True
        location = self._at(folder)
        return (
            self._is_real_folder(folder.rpartition(b"/")[0])
            and os.path.isdir(location)
            and not is_link(location)
        )

    def _at(self, path: bytes) -> bytes:
        return on_disk(self._folder, path.removesuffix(b"/"))


def _create(location: bytes, mode: bytes, data: bytes, modified: int) -> None:
    if mode == LINK:
        with suppress(OSError, ValueError):  # where a user may make no links, git writes a file too
            os.symlink(data, location)
            return
    with open(os.open(location, _CREATE, 0o755 if mode == EXECUTABLE else 0o644), "wb") as file:
        file.write(data)
    os.utime(location, ns=(modified, modified))


def _written(entry: TreeEntry, info: os.stat_result) -> Written:
    return Written(version_of(entry), info.st_mtime_ns, info.st_ctime_ns, info.st_size)
