"""Starts our command by forking a process that has already loaded it, which saves 0.7 s each time.

During a test, `subprocess.Popen` is the class from `Forks.popen`, so every client gets this.
A command starts in the ordinary way if the system is not Linux, if it has a prefix or an option that a fork
cannot honour, or if its test is marked `cold_start`.
"""

import os
import select
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager

from tests.support.fork_client import NAMESPACES, ask_for_a_fork
from tests.support.paths import ROOT

PROGRAM = (sys.executable, "-m", "codex_workflow")
FORK_SERVER = "tests.support.fork_server"
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "KF_")  # variables that a loaded process no longer heeds
_Popen = subprocess.Popen


def _has_pidfds():
    try:
        os.close(os.pidfd_open(os.getpid()))
    except (AttributeError, OSError):  # another system, or a kernel before 5.3
        return False
    return True


CAN_FORK = _has_pidfds()


class NamespacePrefix(tuple):
    """A prefix of a command that does nothing but give it a user namespace, and perhaps a mount namespace."""

    known = {()}  # noqa: RUF012

    def __init__(self, words):
        self.known.add(tuple(words))


class Forks:
    """The fork server, started when it is first needed."""

    def __init__(self):
        self._env = dict(os.environ)
        self._server = self._requests = None
        self._lock = threading.Lock()

    def close(self):
        if self._server:
            self._requests.close()
            self._server.wait()

    def popen(self, memory_codex):
        """A class to use in place of `Popen`. `memory_codex` is the port of a `MemoryHost`, or None."""
        return type("Popen", (_ForkingPopen,), {"forks": self, "memory_codex": memory_codex})

    def can_start(self, prefix, env):
        return prefix in NamespacePrefix.known and _read_at_start(env) == _read_at_start(self._env)

    def start(self, prefix, request, streams):
        """The socket on which the child's id arrives, and later its exit status."""
        with _namespaces_behind(prefix) as namespaces:
            return ask_for_a_fork(self.requests(), request, streams, namespaces)

    def requests(self):
        """The socket that the server reads."""
        with self._lock:
            if not self._server:
                self._requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
                with theirs:
                    command = (sys.executable, "-m", FORK_SERVER)
                    self._server = _Popen(command, stdin=theirs, env=self._env, cwd=ROOT)
        return self._requests


@contextmanager
def _namespaces_behind(prefix):
    if not prefix:
        yield []
        return
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with _Popen((*prefix, "sh", "-c", "echo; read line"), **pipes) as holder, ExitStack() as stack:
        assert holder.stdout.readline(), f"{prefix} failed"
        files = [stack.enter_context(open(f"/proc/{holder.pid}/ns/{kind}", "rb")) for kind in NAMESPACES]
        yield [file.fileno() for file in files]


def _read_at_start(env):
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}


def _split(args):
    """The words before our command and after it, or None twice if it is another command."""
    words = () if isinstance(args, str | bytes | os.PathLike) else tuple(map(os.fsdecode, args))
    for start in range(len(words)):
        if words[start : start + len(PROGRAM)] == PROGRAM:
            return words[:start], words[start + len(PROGRAM) :]
    return None, None


class _ForkingPopen(_Popen):
    _report = None

    def _execute_child(self, *arguments):
        args, _, preexec_fn, _, pass_fds, cwd, env, _, _, _, *pipes = arguments[:16]
        new_session = arguments[-2]
        env = os.environ if env is None else env
        prefix, words = _split(args)
        if preexec_fn or pass_fds or not self.forks.can_start(prefix, env):
            return super()._execute_child(*arguments)
        request = {
            "args": words,
            "cwd": os.path.abspath(cwd or "."),
            "env": {name: os.fsdecode(value) for name, value in env.items()},
            "session": new_session,
            "memory_codex": self.memory_codex,
        }
        given = (pipes[0], pipes[3], pipes[5])
        streams = [number if descriptor == -1 else descriptor for number, descriptor in enumerate(given)]
        self._report, self._waiting = self.forks.start(prefix, request, streams), threading.Lock()
        self.pid = int(self._report.recv(32))
        return self._close_pipe_fds(*pipes)

    def poll(self):
        if not self._report:
            return super().poll()
        if self._waiting.acquire(blocking=False):
            self._waiting.release()
            self._await_status(0)
        return self.returncode

    def wait(self, timeout=None):
        if not self._report:
            return super().wait(timeout)
        self._await_status(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def _await_status(self, timeout):
        with self._waiting:
            if self.returncode is None and select.select([self._report], [], [], timeout)[0]:
                with self._report:
                    self.returncode = int(self._report.recv(32))
