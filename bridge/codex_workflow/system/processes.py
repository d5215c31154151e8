"""Child processes that cannot outlive us, however we end.

POSIX: the child joins the process group of a watchdog, a shell that waits on a pipe from us and kills its
group when the pipe closes. The watchdog starts first and is reaped last, so the child is never unwatched
and the group's id is never somebody else's. Windows: the child joins a Job Object that dies with its handle.
"""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import trio

# Only Linux lets us list the descendants that have left the process group. On other systems the child gets
# this long to end them itself.
_GRACE_SECONDS = 0.5
_NICENESS = 10  # under load, the host's calls and the user's editor come before the child's work
_PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)


@asynccontextmanager
async def open_contained(
    command: Sequence[str], env: Mapping[str, str], cwd: str
) -> AsyncIterator[trio.Process]:
    """Run `command` with three pipes. After the block, it has exited and its descendants are killed."""
    async with _contained(command, env=env, cwd=cwd, **_PIPES) as process:
        yield process


@asynccontextmanager
async def _reaped(command: Sequence[str], **options: Any) -> AsyncIterator[trio.Process]:
    process = await trio.lowlevel.open_process(list(command), **options)
    try:
        yield process
    finally:
        with trio.CancelScope(shield=True):
            process.kill()
            await process.wait()
            for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
                await pipe.aclose()


if sys.platform == "win32":
    import ctypes
    import struct
    from ctypes import wintypes

    _EXTENDED_LIMIT_INFORMATION = 9
    _KILL_ON_JOB_CLOSE = 0x2000
    _SET_QUOTA_AND_TERMINATE = 0x0101

    @asynccontextmanager
    async def _contained(command: Sequence[str], **options: Any) -> AsyncIterator[trio.Process]:
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        flags |= subprocess.BELOW_NORMAL_PRIORITY_CLASS
        async with _reaped(command, creationflags=flags, **options) as process:
            with _job(process.pid):
                yield process

    @contextlib.contextmanager
    def _job(pid: int) -> Iterator[None]:
        kernel = ctypes.WinDLL("kernel32", use_last_error=True)
        kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = wintypes.HANDLE
        # JOBOBJECT_EXTENDED_LIMIT_INFORMATION on 64 bits: LimitFlags follows two 8-byte time limits.
        limits = struct.pack("16xI124x", _KILL_ON_JOB_CLOSE)
        job = wintypes.HANDLE(kernel.CreateJobObjectW(None, None))
        process = wintypes.HANDLE(kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid))
        try:
            if not (
                kernel.SetInformationJobObject(job, _EXTENDED_LIMIT_INFORMATION, limits, len(limits))
                and kernel.AssignProcessToJobObject(job, process)
            ):
                raise ctypes.WinError(ctypes.get_last_error())
            yield
        finally:
            kernel.CloseHandle(process)
            kernel.CloseHandle(job)

else:
    _WATCHDOG = ("/bin/sh", "-c", "read line; kill -s KILL 0")

    @asynccontextmanager
    async def _contained(command: Sequence[str], **options: Any) -> AsyncIterator[trio.Process]:
        async with (
            _reaped(_WATCHDOG, process_group=0, **_PIPES) as watchdog,
            _reaped(command, process_group=watchdog.pid, **options) as process,
        ):
            with contextlib.suppress(OSError):  # it may have exited already
                os.setpriority(os.PRIO_PGRP, watchdog.pid, os.nice(0) + _NICENESS)
            try:
                yield process
            finally:
                if sys.platform != "linux":
                    process.terminate()
                    with trio.move_on_after(_GRACE_SECONDS, shield=True):
                        await process.wait()
                descendants = list(_descendants(process.pid)) if process.returncode is None else []
                for target in (-watchdog.pid, *descendants):
                    with contextlib.suppress(ProcessLookupError, PermissionError):
                        os.kill(target, signal.SIGKILL)

    def _descendants(pid: int) -> Iterator[int]:
        with contextlib.suppress(OSError):  # no /proc, or the process ended meanwhile
            for thread in Path(f"/proc/{pid}/task").iterdir():
                with contextlib.suppress(OSError):
                    for child in map(int, (thread / "children").read_text().split()):
                        yield child
                        yield from _descendants(child)
