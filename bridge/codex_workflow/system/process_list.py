"""The user's running processes, as `ps` lists them. Where there is no `ps`, as on Windows, none are known."""

import os
import re
import subprocess
import sys
import time
from typing import NamedTuple

from codex_workflow.system.executables import find_program

# The age is written [[DAYS-]HOURS:]MINUTES:SECONDS.
_ROW = re.compile(r"^ *(\d+) +(\d+) +(?:(?:(\d+)-)?(\d+):)?(\d+):(\d+) +(.*)$", re.MULTILINE)


class Process(NamedTuple):
    pid: int
    parent: int
    started_by: float  # it started at this Unix time, or up to a second or two before
    command_line: str


def users_processes() -> list[Process]:
    if sys.platform == "win32" or not (ps := find_program("ps")):
        return []
    columns = [f"-o{name}=" for name in ("pid", "ppid", "etime", "args")]
    listing = subprocess.run([ps, "-ww", "-U", str(os.getuid()), *columns], capture_output=True)
    now = time.time()
    processes = []
    for pid, parent, *age, command_line in _ROW.findall(os.fsdecode(listing.stdout)):
        days, hours, minutes, seconds = (int(part or 0) for part in age)
        started_by = now - (((days * 24 + hours) * 60 + minutes) * 60 + seconds)
        processes.append(Process(int(pid), int(parent), started_by, command_line))
    return processes
