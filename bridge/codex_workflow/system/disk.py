"""What differs between file systems: the names that they hold, their links, and their clocks.

A `path` is as git spells it: bytes, relative to some folder, with `/`.
"""

import math
import os
import re
import stat
import sys
import time
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

MAX_FILE_BYTES = 32 << 20  # the most of one file that is kept in memory

_IN_PLACE = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
_JUNCTION = 0xA0000003  # IO_REPARSE_TAG_MOUNT_POINT
_NOT_ON_WINDOWS = re.compile(rb'[\x00-\x1f<>:"|?*\\]')
# Windows holds these, but most programs reach a device or another file by them, so git does not write them.
_ALIAS_ON_WINDOWS = re.compile(
    rb"(?i)(?:^|/)(?:aux|con|conin\$|conout\$|nul|prn|(?:com|lpt)(?:\d|\xc2[\xb2\xb3\xb9])) *(?:$|[./])"
    rb"|[. ](?:$|/)"
)


def stamp_of(location: os.PathLike[str]) -> tuple[int, int] | None:
    """A value that changes when the file is written. It is None if there is no such file."""
    try:
        status = os.stat(location)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def long_form(location: str) -> str:
    """Spells an absolute path so that Windows does not rewrite it, and accepts over 260 characters."""
    if sys.platform != "win32" or location.startswith("\\\\?\\"):
        return location
    return "\\\\?\\" + re.sub(r"^\\\\", r"UNC\\", os.path.normpath(location))


def on_disk(folder: str, path: bytes) -> bytes:
    """The location at which to open `path`.

    It is empty, so opening fails, if this system cannot have that name.
    """
    if not _can_exist(path):
        return b""
    return os.path.join(os.fsencode(long_form(folder)), b"") + path.replace(b"/", os.sep.encode())


def can_check_out(path: bytes) -> bool:
    return _can_exist(path) and not (sys.platform == "win32" and _ALIAS_ON_WINDOWS.search(path))


def _can_exist(path: bytes) -> bool:
    if sys.platform == "win32" and _NOT_ON_WINDOWS.search(path):
        return False
    return sys.platform not in ("win32", "darwin") or path.decode(errors="replace").encode() == path


def folded(path: bytes) -> bytes:
    """A key that is equal for two paths if a disk that ignores case may take them for one."""
    text = unicodedata.normalize("NFD", path.decode(errors="surrogateescape"))
    return text.casefold().encode(errors="surrogateescape")


def ignores_case(repository: str) -> bool:
    """Whether the disk under this repository ignores case, so that `.GIT` opens `.git`."""
    return os.path.lexists(os.path.join(repository, ".GIT")) and ".GIT" not in os.listdir(repository)


def open_in_place(location: str | bytes, flags: int) -> int:
    """An `opener` for `open`, in case a link or a named pipe has just replaced the file.

    It does not follow the link, and does not wait for a writer to open the pipe.
    """
    return os.open(location, flags | _IN_PLACE)


def is_junction(info: os.stat_result) -> bool:
    """Windows' other kind of link, which any user may make. Both git and `lstat` call it a folder."""
    return getattr(info, "st_reparse_tag", 0) == _JUNCTION


def is_link(location: str | bytes | os.PathLike[str]) -> bool:
    try:
        info = os.lstat(location)
    except OSError:
        return False
    return stat.S_ISLNK(info.st_mode) or is_junction(info)


def link_target(location: bytes) -> bytes:
    """A link's target as git stores it, with `/` between folders."""
    return os.readlink(location).replace(os.sep.encode(), b"/")


def seconds_since_write(location: bytes) -> float:
    try:
        return time.time() - os.lstat(location).st_mtime
    except OSError:
        return math.inf


def change_time_ns(descriptor: int) -> int:
    """The file's change time, which moves with every edit and which no ordinary program sets back.

    On Windows `st_ctime` is the time of creation instead.
    """
    if sys.platform == "win32":
        from codex_workflow.system import win32

        return win32.change_time_ns(descriptor)
    return os.fstat(descriptor).st_ctime_ns


def edits_git_may_miss(folder: str, paths: Iterable[bytes]) -> list[bytes]:
    """Returns the tracked `paths` in which git could overlook an edit. There are none except on Windows.

    There git compares only a file's size, creation time and write time, and a program can edit a file and
    then restore the write time. It cannot restore the change time, so a file whose write time and change time
    differ is returned.
    """
    found: list[bytes] = []
    if sys.platform == "win32":
        from codex_workflow.system import win32

        names = defaultdict[bytes, set[bytes]](set)
        for path in paths:
            start = path.rfind(b"/") + 1
            names[path[:start]].add(path[start:])
        for prefix, tracked in names.items():
            times = win32.times_in(os.fsdecode(on_disk(folder, prefix)))
            plain = {os.fsencode(name) for name, written, changed in times if written == changed}
            found += (prefix + name for name in tracked - plain)
    return found
