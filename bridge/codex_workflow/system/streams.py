"""Prepares the standard streams. Imports nothing slow, because hooks use it."""

import os
import sys
from io import TextIOWrapper
from typing import TextIO


def open_closed_streams() -> None:
    """Opens the null device in place of each standard stream that is closed.

    Call it first. Otherwise a file of ours would get that stream's descriptor, and the output meant for it.
    """
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)  # the lowest free number, which is this stream's
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode, encoding="utf-8", closefd=False))


def use_utf8() -> None:
    """On Windows a pipe or a file would get the ANSI code page, which lacks most characters."""
    if sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING"):
        for stream in (sys.stdin, sys.stdout, sys.stderr):
            if isinstance(stream, TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors=stream.errors)


def silence(stream: TextIO) -> None:
    """Redirects a stream that cannot be written to the null device.

    Python flushes it again as it exits, and a failure then would change the exit code.
    """
    os.dup2(null := os.open(os.devnull, os.O_WRONLY), stream.fileno())
    os.close(null)
