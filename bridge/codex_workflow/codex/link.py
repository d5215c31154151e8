"""The bytes to and from one Codex process. Tests put an in-memory Codex behind the same seam."""

import json
import os
import re
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from glob import glob
from pathlib import Path
from typing import Protocol

import trio

from codex_workflow.codex.values import NEEDED
from codex_workflow.system.executables import find_program
from codex_workflow.system.processes import open_contained

# These act at start-up, before any thread's settings: both would contact outside services.
_PRIVATE = {"features.plugins": False, "analytics.enabled": False}
_OVERRIDES = [f"{key}={json.dumps(value)}" for key, value in (_PRIVATE | NEEDED).items()]
_VARIABLES = {
    # Codex runs `git status` for its own metadata, outside the sandbox, and that would run the repository's
    # clean filters. With this it finds no repository. The model's commands do not inherit the variable.
    "GIT_DIR": os.devnull,
    # Remote control, even when it is not set up, makes a process that is logged out look for a login every
    # second. The process would then use that login without its workspace's policy, which Codex fetches only
    # as it starts.
    "CODEX_INTERNAL_APP_SERVER_REMOTE_CONTROL_DISABLED": "1",
}
_MARK = "codex-package.json"  # beside `bin`, in each of Codex's own packages
_SPECIAL_TO_CMD = re.compile("[&|<>^%!]")
_DRAIN_SECONDS = 2  # how long to read after an exit; a wrapper's child may hold the pipe open
_STDERR_KEPT = 2000  # bytes; enough for the reason a start failed


@dataclass(frozen=True)
class Exit:
    code: int
    stderr: str = ""  # only the end of it


class Link(Protocol):
    async def send(self, data: bytes) -> None:
        """Raises `trio.BrokenResourceError` once Codex no longer reads."""

    async def receive(self) -> bytes:
        """The next bytes; empty when the output has closed, which does not prove an exit."""

    async def wait(self) -> Exit:
        """Wait until the process has exited. It is called only once."""


class Launcher(Protocol):
    def __call__(self, *arguments: str) -> AbstractAsyncContextManager[Link]:
        """Start Codex with these arguments, or raise OSError.

        Leaving the block ends the process, and does not finish until it has exited.
        """


def flags(overrides: Iterable[str]) -> list[str]:
    """The command-line arguments for these `key=value` settings.

    If Codex is started through a `.cmd` shim, such as npm's, cmd.exe parses the arguments again, and a folder
    named `a&calc` would run a command. So each character that is special to cmd.exe is written as a TOML
    escape. That is always valid, because such a character can only occur inside a TOML string.
    """
    pairs = (override.split("=", 1) for override in overrides)
    return [word for key, value in pairs for word in ("-c", f"{key}={_SPECIAL_TO_CMD.sub(_escape, value)}")]


def _escape(character: re.Match[str]) -> str:
    return f"\\u{ord(character[0]):04x}"


async def output_of(launcher: Launcher, seconds: float, *arguments: str) -> bytes:
    """What a short Codex command prints. It is empty if the command cannot start or takes too long."""
    chunks = []

    async def await_exit() -> None:
        await link.wait()
        nursery.cancel_scope.relative_deadline = _DRAIN_SECONDS

    with suppress(OSError), trio.move_on_after(seconds):
        async with launcher(*arguments) as link, trio.open_nursery() as nursery:
            nursery.start_soon(await_exit)
            while chunk := await link.receive():
                chunks.append(chunk)
            nursery.cancel_scope.cancel()
        return b"".join(chunks)
    return b""


def codex_command(command: Sequence[str] | None) -> list[str]:
    """`command` with its program resolved, which finds a `.cmd` shim too. None is the bundled Codex."""
    if not command:
        import codex_cli_bin

        return [str(codex_cli_bin.bundled_codex_path())]
    if not (program := find_program(os.path.expanduser(command[0]))):
        raise FileNotFoundError(f"{command[0]} is not an executable program")
    return [program, *command[1:]]


def codex_folders(command: Sequence[str] | None) -> tuple[str, ...]:
    """Codex runs its own programs inside the sandbox, so they must be readable there."""
    import codex_cli_bin

    folders = [codex_cli_bin.bundled_package_dir()]  # a wrapper may well run the bundled one
    if command and (found := find_program(os.path.expanduser(command[0]))):
        program = Path(found).resolve()
        folders.append(package := _package_of(program) or program)
        # npm's `@openai/codex` is only a script. The binary is in a package for this platform, which a
        # global installation puts inside that one, and a local one beside it.
        if package.parent.name == "@openai":
            folders += (mark.parent.resolve() for mark in package.parent.glob(f"codex-*/vendor/*/{_MARK}"))
    return tuple(map(str, folders))


def running_folders(codex_home: str) -> list[str]:
    """The packages of the Codex processes that use this home, each of which links to its binary there.

    This finds a Codex behind a wrapper, such as `npx` or a version manager's shim. Codex makes no links in
    a home inside the temporary folder.
    """
    links = glob(os.path.join("tmp", "arg0*", "*", "apply_patch"), root_dir=codex_home)
    packages = (_package_of(Path(os.path.realpath(os.path.join(codex_home, link)))) for link in links)
    return sorted({str(package) for package in packages if package and os.path.exists(package / _MARK)})


def _package_of(program: Path) -> Path | None:
    package = program.parent.parent
    is_packaged = program.parent.name == "bin" and (
        package.name == "codex" or os.path.exists(package / _MARK)
    )
    return package if is_packaged else None


def process_launcher(command: Sequence[str] | None) -> Launcher:
    @asynccontextmanager
    async def launch(*arguments: str) -> AsyncIterator[Link]:
        argv = [*codex_command(command), *arguments, *flags(_OVERRIDES)]
        # Not our own folder: it may be the project under review, whose Codex settings would then load.
        async with open_contained(argv, _environment(), os.sep) as process:
            yield _ProcessLink(process)

    return launch


def _environment() -> dict[str, str]:
    home = os.environ.get("CODEX_HOME")
    return os.environ | _VARIABLES | ({"CODEX_HOME": os.path.abspath(home)} if home else {})


class _ProcessLink:
    def __init__(self, process: trio.Process) -> None:
        assert process.stdio and process.stderr
        self._process, self._stdio, self._stderr = process, process.stdio, process.stderr
        self._last_words = b""

    async def send(self, data: bytes) -> None:
        await self._stdio.send_all(data)

    async def receive(self) -> bytes:
        return bytes(await self._stdio.receive_some())

    async def wait(self) -> Exit:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._drain_stderr)
            code = await self._process.wait()
            nursery.cancel_scope.relative_deadline = 0.05  # a grandchild may hold the pipe open
        return Exit(code, self._last_words.decode(errors="replace").strip())

    async def _drain_stderr(self) -> None:
        async for chunk in self._stderr:
            self._last_words = (self._last_words + chunk)[-_STDERR_KEPT:]
