"""The bytes to and from one `codex app-server`. Tests put an in-memory Codex behind the same seam."""

import json
import os
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import trio

from codex_workflow.codex.values import NEEDED
from codex_workflow.system.processes import open_contained

# These act at start-up, before any thread's settings: both would contact outside services.
_PRIVATE = {"features.plugins": False, "analytics.enabled": False}
_OVERRIDES = [f"{key}={json.dumps(value)}" for key, value in (_PRIVATE | NEEDED).items()]
_STDERR_KEPT = 2000  # bytes; enough for the reason a start failed


@dataclass(frozen=True)
class Exit:
    code: int
    stderr: str = ""  # its last part


class Link(Protocol):
    async def send(self, data: bytes) -> None:
        """Raises `trio.BrokenResourceError` once Codex no longer reads."""

    async def receive(self) -> bytes:
        """The next bytes; empty when the output has closed, which does not prove an exit."""

    async def wait(self) -> Exit:
        """Runs for as long as the process does. Called once."""


class Launcher(Protocol):
    def __call__(self, *overrides: str) -> AbstractAsyncContextManager[Link]:
        """Start Codex with these `key=value` settings, or raise OSError.

        Leaving the block ends the process, and does not finish until it has exited.
        """


def codex_command(command: Sequence[str] | None) -> list[str]:
    """`command` with its program resolved, which finds a `.cmd` shim too. None is the bundled Codex."""
    if not command:
        import codex_cli_bin

        return [str(codex_cli_bin.bundled_codex_path())]
    if not (program := shutil.which(os.path.expanduser(command[0]))):
        raise FileNotFoundError(f"{command[0]} is not an executable program")
    return [os.path.abspath(program), *command[1:]]


def codex_folders(command: Sequence[str] | None) -> tuple[str, ...]:
    """Codex runs its own programs inside the sandbox, so they must be readable there."""
    import codex_cli_bin

    folders = [codex_cli_bin.bundled_package_dir()]  # a wrapper may well run the bundled one
    if command and (found := shutil.which(os.path.expanduser(command[0]))):
        program = Path(found).resolve()
        packaged = program.parent.name == "bin" and (
            program.parents[1].name == "codex" or (program.parents[1] / "codex-package.json").exists()
        )
        folders.append(program.parents[1] if packaged else program)
    return tuple(map(str, folders))


def process_launcher(command: Sequence[str] | None) -> Launcher:
    @asynccontextmanager
    async def launch(*overrides: str) -> AsyncIterator[Link]:
        flags = [word for override in (*_OVERRIDES, *overrides) for word in ("-c", override)]
        argv = [*codex_command(command), "app-server", *flags]
        # Not our own folder: it may be the project under review, whose Codex settings would then load.
        async with open_contained(argv, _environment(), os.sep) as process:
            yield _ProcessLink(process)

    return launch


def _environment() -> dict[str, str]:
    home = os.environ.get("CODEX_HOME")
    # Codex runs `git status` for its own metadata, outside the sandbox, and that runs the repository's clean
    # filters. This leaves it no repository. The model's commands do not inherit the variable.
    no_repository = {"GIT_DIR": os.devnull}
    return os.environ | no_repository | ({"CODEX_HOME": os.path.abspath(home)} if home else {})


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
