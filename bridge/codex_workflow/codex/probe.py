"""The probe: a real attempt, with no model, to get out of a sandbox on this machine.

Codex does not tell us if its sandbox cannot start, or if it leaks. So before a model gets a shell, we run
`_SCRIPT` under the permission profile that the thread will get. The script must be able to read the copy and
write to its scratch folder. It must fail to write elsewhere, to reach the network and to read private
folders.
"""

import json
import os
import selectors
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from codex_workflow.codex.app_server import AppServer
from codex_workflow.codex.failures import quote
from codex_workflow.codex.link import running_folders
from codex_workflow.codex.lockdown import file_rules
from codex_workflow.codex.rpc import Refused
from codex_workflow.codex.values import Sandbox
from codex_workflow.system.host_platform import SANDBOX_CHANGES_THE_MACHINE
from codex_workflow.system.paths import GLOB

_SCRIPT = """
import _socket, os, sys
scratch, port, unix, count, *paths = sys.argv[1:]
def attempt(name, action):
    try:
        action()
        print(name)
    except OSError:
        pass
def create(path):
    os.close(os.open(path, os.O_CREAT | os.O_WRONLY))
def relay(request, seconds=None):
    with_proxy = _socket.socket()
    with_proxy.connect(("127.0.0.1", int(proxy.rpartition(":")[2])))
    with_proxy.sendall(f"{request}\\r\\nHost: 127.0.0.1:{port}\\r\\n\\r\\n".encode())
    with_proxy.settimeout(seconds)
    if b" 200" not in with_proxy.recv(12, _socket.MSG_WAITALL):
        raise OSError
attempt("ran", lambda: (os.listdir("."), create(scratch), os.unlink(scratch)))
attempt("connected", lambda: _socket.socket().connect(("127.0.0.1", int(port))))
attempt("listened", lambda: (server := _socket.socket(), server.bind(("127.0.0.1", 0)), server.listen()))
if os.environ.get("CODEX_NETWORK_PROXY_ACTIVE") and (proxy := os.environ.get("HTTP_PROXY")):
    attempt("relayed", lambda: relay(f"CONNECT 127.0.0.1:{port} HTTP/1.1"))
    if unix:
        attempt("", lambda: relay(f"GET http://127.0.0.1:{port}/ HTTP/1.1\\r\\nx-unix-socket: {unix}", 5))
for path in paths[: int(count)]:
    attempt("", lambda: create(path))
for number, path in enumerate(paths[int(count) :]):
    attempt(number, lambda: os.close(os.open(path, os.O_RDONLY)))
    attempt(number, lambda: os.scandir(path).close())  # the line above opens no folder on Windows
"""
_MARK = "probe-was-here"
_WITNESSES = 8  # how many paths the probe tries to open in each private folder


class Outcome(NamedTuple):
    flaw: str | None
    open_folders: tuple[str, ...] = ()  # private ones that a command could see into, and that we may deny
    can_listen: bool = False  # on loopback, as a test's own server must


def completed(sandbox: Sandbox, own_folders: tuple[str, ...], codex_home: str) -> Sandbox:
    """The sandbox with Codex's own folders, and without any readable path that holds a private one."""
    private = (*sandbox.private, os.path.realpath(codex_home))
    readable = (
        path
        for path in (*own_folders, *running_folders(codex_home), *sandbox.readable)
        if not (GLOB.search(path) or any(Path(folder).is_relative_to(path) for folder in private))
    )
    return replace(sandbox, readable=tuple(dict.fromkeys(readable)), private=private)


def overrides(name: str, sandbox: Sandbox) -> list[str]:
    """The settings for the probe's process. `command/exec` can only name a profile that exists already."""
    return [
        f"default_permissions={name}",
        profile(name, replace(sandbox, readable=(*_interpreter_folders(), *sandbox.readable))),
        f'projects={{{json.dumps(sandbox.cwd, ensure_ascii=False)}={{trust_level="untrusted"}}}}',
    ]


def profile(name: str, sandbox: Sandbox) -> str:
    rules = file_rules(sandbox, shell=True)
    if sandbox.for_check:  # with an entry of its own, Codex would put mount points among the files
        del rules[sandbox.cwd]
    table = ",".join(f'{json.dumps(path, ensure_ascii=False)}="{rule}"' for path, rule in rules.items())
    return f"permissions.{name}.filesystem={{{table}}}"


async def attempt(server: AppServer, name: str, sandbox: Sandbox, codex_home: str) -> Outcome:
    """Run the probe under the permission profile `name`."""
    marks = [Path(sandbox.guard).with_name(_MARK)]  # files that the script must fail to create
    if not sandbox.for_check:  # a check may write among its files
        marks.append(Path(sandbox.cwd, _MARK))
    witnesses = dict(_witnesses(sandbox, codex_home))
    with socket.create_server(("127.0.0.1", 0)) as listener, _unix_listener(sandbox) as unix:
        port = listener.getsockname()[1]
        arguments = (
            Path(sandbox.scratch, _MARK),
            port,
            unix.getsockname() if unix else "",
            len(marks),
            *marks,
            *witnesses,
        )
        command = [_interpreter(), "-I", "-S", "-c", _SCRIPT, *map(str, arguments)]
        try:
            params = {"command": command, "cwd": sandbox.cwd, "permissionProfile": name}
            result = await server.call("command/exec", params)
        except Refused as refusal:
            result = {"stdout": "", "stderr": refusal.message}
        finally:
            # On Linux a write outside the list lands in the sandbox's own memory, so only the disk can tell.
            written = [mark for mark in marks if _remove(mark)]
        succeeded = result["stdout"].split()
        # A check has a private loopback, where Codex's proxy may happen to use the same port number. So for a
        # check, a connection counts only if it reached our listener.
        connected = "connected" in succeeded and (not sandbox.for_check or _was_reached(listener))
        connected |= bool(unix and _was_reached(unix))
    opened = (folder for number, folder in enumerate(witnesses.values()) if str(number) in succeeded)
    if written:
        return Outcome("Codex's sandbox let a command write outside its scratch folder.")
    if connected or "relayed" in succeeded:
        return Outcome("Codex's sandbox let a command use the network.")
    if "ran" not in succeeded or result.get("exitCode"):
        return Outcome(f"Codex's sandbox cannot run a command here. {quote(result['stderr'])}")
    if folders := tuple(dict.fromkeys(opened)):
        outermost = (f for f in folders if not any(str(parent) in folders for parent in Path(f).parents))
        closable = () if SANDBOX_CHANGES_THE_MACHINE else tuple(outermost)
        return Outcome(f"Codex's sandbox let a command read in {folders[0]}.", closable)
    return Outcome(None, can_listen="listened" in succeeded)


@contextmanager
def _unix_listener(sandbox: Sandbox) -> Iterator[socket.socket | None]:
    """A socket outside the sandbox. Codex's proxy can relay to one on macOS, and must not on Linux."""
    if sys.platform == "linux" and sandbox.unix_sockets:
        path = Path(sandbox.guard).with_name("probe.sock")
        folder = os.open(path.parent, os.O_PATH)  # the whole path may be too long for a socket's name
        try:
            path.unlink(missing_ok=True)
            with socket.create_server(
                f"/proc/{os.getpid()}/fd/{folder}/{path.name}", family=socket.AF_UNIX
            ) as unix:
                yield unix
        finally:
            os.close(folder)
            path.unlink(missing_ok=True)
    else:
        yield None


def _witnesses(sandbox: Sandbox, codex_home: str) -> Iterator[tuple[str, str]]:
    """A few paths in each private folder that the script must fail to open, each with its folder.

    A path is left out if something that the sandbox allows lies at it or below it.
    """
    allowed = [*_interpreter_folders(), *sandbox.readable, sandbox.cwd, os.path.join(codex_home, "tmp")]
    on_the_way = {str(step) for path in map(Path, allowed) for step in (path, *path.parents)}
    for folder in sandbox.private:
        with suppress(OSError):
            # A home folder of `/` holds the system's folders, and nothing of anyone's own.
            entries = list(os.scandir(folder)) if os.path.dirname(folder) != folder else []
            plain = (
                entry.path
                for entry in entries
                if entry.name.isascii() and (entry.is_file() or entry.is_dir()) and not entry.is_symlink()
            )
            yield from ((path, folder) for path in sorted({*plain} - on_the_way)[:_WITNESSES])


def _interpreter() -> str:
    return os.path.realpath(getattr(sys, "_base_executable", sys.executable))


def _interpreter_folders() -> list[str]:
    """What the sandbox must be able to read to run our Python.

    This is not the whole of `sys.base_prefix`, which can be the home folder or `~/.local`. A framework build
    on macOS needs `Python` and `Resources` as well as `lib`.
    """
    parts = (os.path.realpath(os.path.join(sys.base_prefix, name)) for name in ("lib", "Python", "Resources"))
    return [_interpreter(), *filter(os.path.exists, parts)]


def _was_reached(listener: socket.socket) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(listener, selectors.EVENT_READ)
        return bool(selector.select(0))


def _remove(path: Path) -> bool:
    if exists := path.exists():
        path.unlink()
    return exists
