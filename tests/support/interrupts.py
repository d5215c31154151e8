"""Stops a child as a person or a service manager would, on every system."""

import signal
import subprocess
import sys

import pytest

from tests.support.limits import WINDOWS, needs_ctrl_break

_KEYS = ("CTRL_C_EVENT", pytest.param("CTRL_BREAK_EVENT", marks=needs_ctrl_break))
INTERRUPTS = _KEYS if WINDOWS else ("SIGINT", "SIGTERM")

_PRESS = """
import ctypes, signal, sys
for number in (signal.SIGINT, signal.SIGBREAK):
    signal.signal(number, signal.SIG_IGN)
kernel = ctypes.WinDLL("kernel32", use_last_error=True)
kernel.FreeConsole()
if not (kernel.AttachConsole(int(sys.argv[1])) and kernel.GenerateConsoleCtrlEvent(int(sys.argv[2]), 0)):
    raise ctypes.WinError(ctypes.get_last_error())
"""


def interrupt(child, name):
    """`name` is one of INTERRUPTS, and `child` was started with CREATION_FLAGS.

    On Windows those give it a console of its own. A key reaches every process on a console.
    """
    number = getattr(signal, name)
    if WINDOWS:
        press = [sys.executable, "-c", _PRESS, str(child.pid), str(int(number))]
        subprocess.run(press, check=True, capture_output=True)
    else:
        child.send_signal(number)
