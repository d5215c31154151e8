"""Hashes working files as git would commit them, without running any program of the user's.

Line endings are normalised as git does it. Every other conversion (a filter, `ident`, an encoding) could
hide content, so such a file always counts by its bytes on disk, whatever the index holds for it.
"""

import hashlib
import os
import re
import stat
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import IO, NamedTuple

from codex_workflow.system.disk import MAX_FILE_BYTES, change_time_ns, is_junction, link_target, open_in_place
from codex_workflow.workspace.git.patterns import Attributes
from codex_workflow.workspace.git.repository import Repository, read_optional
from codex_workflow.workspace.git.trees import EXECUTABLE, FILE, LINK, TreeEntry, algorithm_of, object_id
from codex_workflow.workspace.kinds import HEAD_BYTES, IN_LFS, SMALL_BYTES, is_binary, kind_of

TOO_LARGE = "too large"

_CONVERSIONS = (b"filter", b"ident", b"working-tree-encoding")
# A large file's id is cached only if the file is at least this old. That is longer than a tick of the
# coarsest file clock, so any later edit must change the file's times.
_SETTLED_NS = 3 * 10**9
_NONPRINTABLE = bytes({*range(0x20), 0x7F} - {*b"\b\t\n\f\r\x1b"})


class WorkingFile(NamedTuple):
    mode: bytes
    oid: bytes
    size: int
    data: bytes | None = None
    withheld: str | None = None  # why the content cannot be kept
    normalised: bool = False

    def reread(self, location: bytes) -> bytes | None:
        """The content that was hashed, unless the file has changed since."""
        try:
            data = link_target(location) if self.mode == LINK else read_file(location)
        except OSError:
            return None
        data = data.replace(b"\r\n", b"\n") if self.normalised else data
        return data if object_id(algorithm_of(self.oid), b"blob", data) == self.oid else None


def read_file(location: bytes) -> bytes:
    with open(location, "rb", opener=open_in_place) as file:
        return file.read(min(os.fstat(file.fileno()).st_size, MAX_FILE_BYTES) + 1)


def conversions_in(texts: Iterable[bytes]) -> list[bytes]:
    """The conversions that these attribute files mention; mostly none, which spares a pass over all paths."""
    words = {word.partition(b"=")[0] for text in texts for word in text.split()}
    return [name for name in _CONVERSIONS if name in words]


class Hasher:
    """Hashes the files of one repository. `crlf_in_index` tells whether an indexed blob has CRLF."""

    def __init__(self, repo: Repository, crlf_in_index: Callable[[bytes], bool]) -> None:
        self._repo = repo
        self._crlf_in_index = crlf_in_index
        self._trusts_modes = repo.enabled("core.filemode", default=True)
        self._has_links = repo.enabled("core.symlinks", default=True)
        self._user_attributes = repo.user_rules("core.attributesfile", "attributes")
        self._local_attributes = read_optional(os.path.join(repo.layout.common_dir, "info", "attributes"))
        self._attributes = Attributes(self._attributes_in, self._local_attributes)
        self._encrypts = any(re.match(r"filter\..*crypt", key) for key in repo.config)

    def _attributes_in(self, folder: bytes) -> bytes:
        text = read_optional(self._repo.at(folder + b".gitattributes"))
        return text if folder else self._user_attributes + b"\n" + text

    def converted(self, attribute_files: Iterable[bytes], paths: Iterable[bytes]) -> set[bytes]:
        """Those of `paths` whose index entry says nothing reliable about the bytes on disk."""
        texts = [read_optional(self._repo.at(path)) for path in attribute_files]
        names = conversions_in([self._user_attributes, self._local_attributes, *texts])
        if not names:
            return set()
        found = {path for path in paths for name in names if self._attributes.is_on(path, name)}
        return {path for path in found if not self._in_lfs(path)}

    def is_encrypted(self, path: bytes) -> bool:
        """Whether git-crypt or a similar tool encrypts this file when it is committed."""
        return self._encrypts and b"crypt" in self._attributes.get(path, b"filter")

    def hash(self, path: bytes, indexed: TreeEntry | None) -> WorkingFile | None:
        """None if there is no file or link at `path`."""
        location = self._repo.at(path)
        try:
            info = os.lstat(location)
            if stat.S_ISLNK(info.st_mode) or is_junction(info):
                return self._whole(LINK, link_target(location))
            if not stat.S_ISREG(info.st_mode):
                return None
        except (FileNotFoundError, NotADirectoryError):
            return None
        mode = self._mode(info, indexed)
        version = (info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns)
        try:
            with open(location, "rb", buffering=0, opener=open_in_place) as file:
                if info.st_size > SMALL_BYTES and (why := self._why_withheld(path, mode, info.st_size, file)):
                    lfs = self._in_lfs(path)
                    stream = partial(self._streamed, file, info.st_size, lfs)
                    changed = change_time_ns(file.fileno())
                    settled = time.time_ns() - max(changed, info.st_mtime_ns) > _SETTLED_NS
                    key = (location, version, changed, lfs, self._repo.algorithm)
                    oid = self._repo.owner.large_file_ids.get(key, stream) if settled else stream()
                    return WorkingFile(mode, oid, info.st_size, None, why)
                data = file.read()
        except FileNotFoundError:
            return None
        except PermissionError:
            # Hash the file's size and times in place of its content, so that an edit changes the fingerprint.
            by_times = self._whole(mode, b"%s %r" % (path, version))
            return by_times._replace(data=None, withheld="unreadable: no permission")
        if b"\r\n" in data and mode != LINK and self._normalises(path, data, indexed):
            return self._whole(mode, data.replace(b"\r\n", b"\n"))._replace(normalised=True)
        return self._whole(mode, data)

    def _whole(self, mode: bytes, data: bytes) -> WorkingFile:
        return WorkingFile(mode, object_id(self._repo.algorithm, b"blob", data), len(data), data)

    def _mode(self, info: os.stat_result, indexed: TreeEntry | None) -> bytes:
        known = indexed[0] if indexed else FILE
        if known == LINK and not self._has_links:
            return LINK
        executable = info.st_mode & stat.S_IXUSR if self._trusts_modes else known == EXECUTABLE
        return EXECUTABLE if executable else FILE

    def _why_withheld(self, path: bytes, mode: bytes, size: int, file: IO[bytes]) -> str | None:
        """Why the content of a large file will not be stored, or None if it may be."""
        head = file.read(HEAD_BYTES)
        file.seek(0)
        if self._in_lfs(path):
            return IN_LFS
        if is_binary(path, size, head):
            return kind_of(path, mode, size, head).reason
        return TOO_LARGE if size > MAX_FILE_BYTES else None

    def _in_lfs(self, path: bytes) -> bool:
        """Large LFS files count by their pointer, so that unchanged ones need not be read on every call."""
        installed = "filter.lfs.process" in self._repo.config or "filter.lfs.clean" in self._repo.config
        if not installed or self._attributes.get(path, b"filter") != b"lfs":
            return False
        try:
            return os.lstat(self._repo.at(path)).st_size > SMALL_BYTES
        except OSError:
            return False

    def _streamed(self, file: IO[bytes], size: int, lfs: bool) -> bytes:
        digest = hashlib.sha256() if lfs else hashlib.new(self._repo.algorithm, b"blob %d\0" % size)
        while chunk := file.read(SMALL_BYTES):
            self._repo.git.checkpoint()
            digest.update(chunk)
        if not lfs:
            return digest.digest()
        pointer = (
            f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest.hexdigest()}\nsize {size}\n"
        )
        return object_id(self._repo.algorithm, b"blob", pointer.encode())

    def _normalises(self, path: bytes, data: bytes, indexed: TreeEntry | None) -> bool:
        text = self._attributes.get(path, b"text")
        if text == b"false":
            return False
        if text == b"true" or (text != b"auto" and self._attributes.get(path, b"eol") in (b"lf", b"crlf")):
            return True
        if text != b"auto" and not self._repo.enabled("core.autocrlf"):
            return False
        return is_crlf_text(data) and not (indexed and self._crlf_in_index(indexed[1]))


def is_crlf_text(data: bytes) -> bool:
    """Git's own test of whether `text=auto` sees CRLF line endings in `data`."""
    pairs = data.count(b"\r\n")
    if not pairs or b"\0" in data or data.count(b"\r") != pairs:
        return False
    kept = len(data.translate(None, _NONPRINTABLE))
    printable = kept - pairs - data.count(b"\n")
    return printable >> 7 >= len(data) - kept - data.endswith(b"\x1a")
