"""The questions that only Windows' own API answers. Import it only on Windows."""

import ctypes
import msvcrt
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import wintypes

assert sys.platform == "win32"

_LIST_DIRECTORY, _SHARE_ALL, _OPEN_EXISTING, _BACKUP_SEMANTICS = 1, 7, 3, 0x02000000
_BASIC_INFO, _ID_BOTH_DIRECTORY_INFO = 0, 10
# Of FILE_ID_BOTH_DIR_INFO: NextEntryOffset, LastWriteTime, ChangeTime and FileNameLength. The name follows.
_ENTRY = struct.Struct("<I20xqq20xI40x")
_UNIX_EPOCH = 116_444_736_000_000_000  # in Windows' ticks of 100 ns
_QUERY_LIMITED_INFORMATION = 0x1000

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateFileW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE


@contextmanager
def _closing(value: int | None) -> Iterator[wintypes.HANDLE]:
    """Closes the handle afterwards. A failed open needs no check, since every call with its handle fails."""
    handle = wintypes.HANDLE(value)
    try:
        yield handle
    finally:
        _kernel.CloseHandle(handle)


def times_in(folder: str) -> Iterator[tuple[str, int, int]]:
    """Each name, with the times of its last write and its last change. It ends early if Windows refuses."""
    buffer = ctypes.create_string_buffer(1 << 14)
    options = (_LIST_DIRECTORY, _SHARE_ALL, None, _OPEN_EXISTING, _BACKUP_SEMANTICS, None)
    with _closing(_kernel.CreateFileW(folder, *options)) as handle:
        while _kernel.GetFileInformationByHandleEx(handle, _ID_BOTH_DIRECTORY_INFO, buffer, len(buffer)):
            data, at, step = buffer.raw, 0, 1
            while step:
                step, written, changed, size = _ENTRY.unpack_from(data, at)
                name = data[at + _ENTRY.size : at + _ENTRY.size + size]
                yield name.decode("utf-16-le", "surrogatepass"), written, changed
                at += step


def change_time_ns(descriptor: int) -> int:
    handle, info = wintypes.HANDLE(msvcrt.get_osfhandle(descriptor)), (ctypes.c_int64 * 5)()
    if not _kernel.GetFileInformationByHandleEx(handle, _BASIC_INFO, info, ctypes.sizeof(info)):
        raise ctypes.WinError(ctypes.get_last_error())
    return int(info[3] - _UNIX_EPOCH) * 100


def program_and_parent(pid: int) -> tuple[str, int]:
    """The path of a process's program, and its parent's id. The path is empty if the process has gone."""
    path, info = ctypes.create_unicode_buffer(1 << 15), (ctypes.c_size_t * 6)()  # PROCESS_BASIC_INFORMATION
    with _closing(_kernel.OpenProcess(_QUERY_LIMITED_INFORMATION, False, pid)) as handle:
        _kernel.QueryFullProcessImageNameW(handle, 0, path, ctypes.byref(wintypes.DWORD(len(path))))
        ctypes.WinDLL("ntdll").NtQueryInformationProcess(handle, 0, info, ctypes.sizeof(info), None)
    return path.value, info[5]
