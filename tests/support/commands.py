"""Runs our command and reads its output, with a small defect for it to review."""

import json
import os
import subprocess

from codex_workflow.testing.answers import finding, review_answer
from tests.support.forking import PROGRAM

BUGGY = "def mean(values):\n    return sum(values) / len(values)\n"
FIXED = "def mean(values):\n    return sum(values) / len(values) if values else 0\n"
NO_CONFLICTS = {"conflicts": []}


def objection(**fields):
    return review_answer(findings=[finding(**{"file": "stats.py", "line": 2} | fields)])


def parsed(done, code=0):
    assert done.returncode == code, done.stdout + done.stderr
    return json.loads(done.stdout)


def on_terminal(args, env, cwd, columns=80, until=None, typed=b""):
    """The exit code and everything written to a pseudo-terminal. Once `until` appears, Ctrl-C is sent."""
    import pty
    import signal
    import termios

    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, columns))
    unset = ("NO_COLOR", "FORCE_COLOR", "COLUMNS", "LINES")
    env = {k: v for k, v in env.items() if k not in unset or v != os.environ.get(k)} | {"TERM": "xterm"}
    with subprocess.Popen(
        [*PROGRAM, *args], stdin=theirs, stdout=theirs, stderr=theirs, env=env, cwd=cwd
    ) as child:
        os.close(theirs)
        os.write(ours, typed)
        written = b""
        with open(ours, "rb", buffering=0) as terminal:
            while chunk := _read(terminal):
                written += chunk
                if until and until.encode() in written:
                    child.send_signal(signal.SIGINT)
                    until = None
    return child.returncode, written.decode().replace("\r\n", "\n")


def _read(terminal):
    try:
        return terminal.read(65536)
    except OSError:  # how Linux says that the other end has closed
        return b""
