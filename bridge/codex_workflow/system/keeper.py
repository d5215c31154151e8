"""Runs a command on Linux, and kills all that it has started once it ends or our standard input closes.

This is run as a script. Orphans are given to it and not to init, so even a daemon that has left its process
group and its session is found.
"""

import ctypes
import os
import signal
import sys
import threading
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36


def main(command: list[str]) -> int:
    os.setsid()  # it must outlive the kill of its process group, which follows the bridge's death
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    no_input = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)]
    child = os.posix_spawn(
        command[0],
        command,
        os.environ,
        file_actions=no_input,
        setpgroup=0,
        setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
    )
    threading.Thread(target=_kill_at_end_of_input, daemon=True).start()
    while (ended := os.wait())[0] != child:
        pass
    while _kill_children():
        os.wait()
    status = os.waitstatus_to_exitcode(ended[1])
    return status if status >= 0 else 128 - status


def _kill_at_end_of_input() -> None:
    os.read(0, 1)
    _kill_children()


def _kill_children() -> bool:
    """Kills this process's children, and returns whether there was any that we are allowed to kill."""
    found = False
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{name}/stat", "rb") as file:
            if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                os.kill(int(name), signal.SIGKILL)
                found = True
    return found


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
