"""A process that has loaded the product, and forks one `codex-workflow` command for each request.

`forking.py` starts it, with a socket as its standard input. A request carries a socket, on which this
process reports the child's id and later its exit status, then the command's three streams, and perhaps its
namespaces. The child runs the real `main()` with its own arguments, environment and folder, so it differs
from a new process only in what is already loaded.
"""

import atexit
import ctypes
import gc
import importlib.util
import json
import os
import pkgutil
import selectors
import socket
import sys
import tempfile
import threading
import traceback
from contextlib import suppress
from functools import partial

from pydantic import BaseModel

import codex_workflow
import codex_workflow_protocol
from codex_workflow.__main__ import main
from codex_workflow.engine import engine
from codex_workflow.workflow.secrets import DEFAULT_SECRET_PATTERNS
from codex_workflow.workspace.git.patterns import secret_paths
from codex_workflow.workspace.kinds import is_tool_leftover, kind_of
from codex_workflow.workspace.masking.masker import masked_text
from codex_workflow_protocol.answers import Answer
from codex_workflow_protocol.schema import answer_schema
from tests.support.fork_client import NAMESPACES
from tests.support.memory_link import connect

_NOT_LOADED = ("codex_workflow.system.win32", "codex_workflow.testing")
_LOADED_ON_DEMAND = (
    "ast_grep_py",
    "codex_cli_bin",
    "platformdirs",
    "pwd",
    "pydantic.type_adapter",
    "rich.live",
)
_MAX_REQUEST = 1 << 20
_CAPABILITY_VERSION = 0x20080522
_LIBC = ctypes.CDLL(None, use_errno=True)


def load():
    for package in (codex_workflow_protocol, codex_workflow):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.startswith(_NOT_LOADED):
                importlib.import_module(module.name)
    for name in filter(importlib.util.find_spec, _LOADED_ON_DEMAND):
        importlib.import_module(name)
    _build_models(BaseModel)
    _fill_caches()
    assert len(os.listdir("/proc/self/task")) == 1, "a child would lack the other threads"
    gc.freeze()  # or each child's collector would copy every page


def _fill_caches():
    """With what almost every command would compile, and what depends on no setting."""
    masked_text("password = 'aB3dE5fG7hX9kL2mN4'")
    secret_paths(DEFAULT_SECRET_PATTERNS)(b"folder/file")
    kind_of(b"a.txt", b"100644", 2, b"a\n")
    is_tool_leftover(b"a.txt")
    for answer in Answer.__subclasses__():
        answer_schema(answer)


def _build_models(base):
    for model in base.__subclasses__():
        model.model_rebuild(raise_errors=False)
        _build_models(model)


def serve(requests):
    """Returns a request, its streams and its namespaces in each child, and None once the input closes."""
    with selectors.PollSelector() as selector:
        selector.register(requests, selectors.EVENT_READ)
        while True:
            for key, _ in selector.select():
                if key.data:
                    _report_exit(*key.data)
                    os.close(selector.unregister(key.fd).fd)
                    continue
                request, descriptors, *_ = socket.recv_fds(requests, _MAX_REQUEST, 4 + len(NAMESPACES))
                if not request:
                    return None
                report, *given = descriptors
                if not (pid := os.fork()):
                    others = [fd for k in selector.get_map().values() if k.data for fd in (k.fd, k.data[1])]
                    for descriptor in (report, *others):
                        os.close(descriptor)
                    return json.loads(request), given[:3], given[3:]
                for descriptor in given:
                    os.close(descriptor)
                selector.register(os.pidfd_open(pid), selectors.EVENT_READ, (pid, report))
                os.write(report, b"%d" % pid)


def _report_exit(pid, report):
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(OSError):  # the test no longer waits for it
        os.write(report, b"%d" % status)
    os.close(report)


def join(namespaces):
    """Has the same effect as a start inside them, where only uid 0 keeps its capabilities."""
    for kind, descriptor in zip(NAMESPACES, namespaces, strict=False):
        if not os.path.samestat(os.fstat(descriptor), os.stat(f"/proc/self/ns/{kind}")):
            _call(_LIBC.setns, descriptor, 0)
        os.close(descriptor)
    if namespaces and os.geteuid():
        _call(_LIBC.capset, (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)())


def _call(function, *arguments):
    if function(*arguments):
        raise OSError(ctypes.get_errno(), f"{function.__name__} failed")


def become(request, streams, namespaces):
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    options = {"encoding": sys.stdout.encoding, "closefd": False}
    sys.stdin = sys.__stdin__ = open(0, errors=sys.stdin.errors, **options)  # noqa: SIM115
    sys.stdout = sys.__stdout__ = open(1, "w", errors=sys.stdout.errors, **options)  # noqa: SIM115
    sys.stderr = sys.__stderr__ = open(2, "w", 1, errors=sys.stderr.errors, **options)  # noqa: SIM115
    join(namespaces)
    if request.get("session"):
        os.setsid()
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    tempfile.tempdir = None
    sys.argv[1:] = request["args"]
    if port := request.get("memory_codex"):
        engine.process_launcher = partial(connect, port)


def run():
    """Ends as the interpreter would, except that it does not take the loaded modules apart."""
    status = 0
    try:
        main()
    except SystemExit as ending:
        status = ending.code or 0
    except Exception:
        traceback.print_exc()
        status = 1
    for thread in threading.enumerate():
        if not (thread.daemon or thread is threading.current_thread()):
            thread.join()
    atexit._run_exitfuncs()
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except OSError:
        status = 120
    os._exit(status)


if __name__ == "__main__":
    load()
    requests = socket.socket(fileno=0)
    forked = serve(requests)
    requests.detach()
    if forked:
        become(*forked)
        run()
