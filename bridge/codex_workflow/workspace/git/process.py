"""Runs git with a time limit. It can be cancelled, and leaves no process behind."""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from queue import Empty, Queue, SimpleQueue
from typing import IO

from codex_workflow.system.executables import CREATION_FLAGS, GIT, find_program
from codex_workflow.workflow.spelling import visible
from codex_workflow_protocol.errors import WorkflowError

DEADLINE_SECONDS = 120.0  # a cold `status` of a very large repository on a network drive fits
POLL_SECONDS = 0.04
_MAX_LISTING_BYTES = 256 << 20  # about two million paths
NO_FILE = "/dev/null"  # git knows this name on every system, and some builds for Windows refuse `nul`

# These only say where the user's settings are. Any other inherited GIT_* could redirect or alter a call.
_INHERITED = (
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_CONFIG_COUNT",
    "GIT_CONFIG_KEY_",
    "GIT_CONFIG_VALUE_",
)
_FORCED = {
    "LC_ALL": "C",
    "GIT_OPTIONAL_LOCKS": "0",  # or `status` rewrites the user's index
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",  # stops a fetch in a git that is too old for GIT_NO_LAZY_FETCH
    "GIT_FLUSH": "0",
}
_FORCED_CONFIG = {
    "core.fsmonitor": "",
    # Not NO_FILE: on Windows any user can create a folder /dev/null and put hooks in it.
    "core.hooksPath": os.devnull,
    "core.longpaths": "true",  # or Git for Windows passes over a path of more than 260 characters
    "core.trustctime": "true",
    "core.checkStat": "default",
    "diff.orderFile": NO_FILE,  # `status` fails if it names a missing file
}


class GitRefused(WorkflowError):
    """Git ran and exited with an error."""

    def __init__(self, command: str, folder: str, status: int, stderr: bytes) -> None:
        where, said = visible(os.fsencode(folder)), visible(stderr.strip()[-1000:])
        self.status, self.said = status, said
        super().__init__("git_failed", f"`git {command}` failed in {where}; repair that and retry. {said}")


def require_git() -> str:
    if program := find_program(GIT):
        return program
    raise WorkflowError("git_unavailable", "git was not found. Install git 2.31 or later and put it on PATH.")


class Git:
    """Git in one folder, with extra environment variables and settings."""

    def __init__(
        self,
        folder: str,
        checkpoint: Callable[[], None],
        env: Mapping[str, str],
        config: Mapping[str, str] | None = None,
    ) -> None:
        self.folder = folder
        self.checkpoint = checkpoint
        self._env = env
        self._config = config or {}

    def using(self, env: Mapping[str, str] | None = None, config: Mapping[str, str] | None = None) -> "Git":
        return Git(
            self.folder, self.checkpoint, {**self._env, **(env or {})}, {**self._config, **(config or {})}
        )

    def run(self, *args: str, stdin: bytes = b"") -> bytes:
        with closing(self.stream(args, stdin)) as chunks:
            return _whole(chunks)

    @contextmanager
    def running(self, *args: str) -> Iterator[Callable[[], bytes]]:
        """Starts git, and yields a function that waits for its output. Git works meanwhile."""
        with closing(self._started(args, None)) as chunks:
            next(chunks)
            yield lambda: _whole(chunks)

    @contextmanager
    def fed(self, *args: str) -> Iterator[Callable[[bytes], None]]:
        """Yields a function that sends git some input, and never waits. Git works meanwhile.

        Leaving the block waits for git to finish, unless the block has raised. Its output is dropped.
        """
        pieces = SimpleQueue[bytes]()
        with closing(self._started(args, iter(pieces.get, b""))) as chunks:
            try:
                next(chunks)
                yield pieces.put
            finally:
                pieces.put(b"")
            for _ in chunks:
                pass

    def stream(self, args: Sequence[str], stdin: bytes = b"") -> Generator[bytes, None, None]:
        """Git's output as it comes. Close the generator to stop git early."""
        chunks = self._started(args, [stdin] if stdin else None)
        next(chunks)
        yield from chunks

    def _started(self, args: Sequence[str], stdin: Iterable[bytes] | None) -> Generator[bytes, None, None]:
        """An empty chunk as soon as git has started, then its output. The time limit counts from there."""
        self.checkpoint()
        process = self._spawn(args, stdin is not None)
        chunks: Queue[bytes] = Queue(maxsize=16)
        stderr = bytearray()
        # Threads, because Windows cannot wait on pipes with a timeout.
        _start(_pump, process, chunks, _start(_collect, process.stderr, stderr))
        if stdin is not None:
            _start(_feed, process.stdin, stdin)
        ended = False
        try:
            yield b""
            deadline = time.monotonic() + DEADLINE_SECONDS
            while not ended:
                self.checkpoint()
                if time.monotonic() > deadline:
                    raise WorkflowError(
                        "git_failed",
                        f"`git {args[0]}` took over {DEADLINE_SECONDS:.0f} s and was stopped. "
                        f"Check that git works in {visible(os.fsencode(self.folder))}, then retry.",
                    )
                try:
                    chunk = chunks.get(timeout=POLL_SECONDS)
                except Empty:
                    continue
                ended = not chunk
                yield chunk
        finally:
            if not ended:
                process.kill()
                process.wait()
                with suppress(Empty):  # a child of git may still hold the pipe
                    while chunks.get(timeout=1):
                        pass
        if process.returncode:
            raise GitRefused(args[0], self.folder, process.returncode, bytes(stderr))

    def _spawn(self, args: Sequence[str], has_input: bool) -> "subprocess.Popen[bytes]":
        env = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(_INHERITED)}
        env |= {**_FORCED, **self._env}
        # Not `-c`, which cannot name a filter that has `=` in its name.
        inherited = env.get("GIT_CONFIG_COUNT", "")
        count = int(inherited) if inherited.isdecimal() else 0
        for key, value in {**_FORCED_CONFIG, **self._config}.items():
            env[f"GIT_CONFIG_KEY_{count}"], env[f"GIT_CONFIG_VALUE_{count}"] = key, value
            count += 1
        env["GIT_CONFIG_COUNT"] = str(count)
        try:
            return subprocess.Popen(
                [require_git(), *args],
                cwd=self.folder,
                env=env,
                bufsize=0,
                stdin=subprocess.PIPE if has_input else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                creationflags=CREATION_FLAGS,
            )
        except OSError as error:
            message = f"git could not be started: {error}. Check that `git --version` works, then retry."
            raise WorkflowError("git_unavailable", message) from error


def _whole(chunks: Iterable[bytes]) -> bytes:
    output = bytearray()
    for chunk in chunks:
        output += chunk
        if len(output) > _MAX_LISTING_BYTES:
            raise WorkflowError(
                "too_large",
                "The project has too many files for git to list. "
                "Add those that are not source to .gitignore, or work in a smaller repository.",
            )
    return bytes(output)


def _start(target: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=args, daemon=True)
    thread.start()
    return thread


def _pump(process: "subprocess.Popen[bytes]", chunks: Queue[bytes], stderr_reader: threading.Thread) -> None:
    """Queue the output, then an empty chunk once git has exited."""
    assert process.stdout
    with process.stdout as pipe:
        while chunk := pipe.read(1 << 16):
            chunks.put(chunk)
    stderr_reader.join()
    process.wait()
    chunks.put(b"")


def _collect(pipe: IO[bytes], tail: bytearray) -> None:
    with pipe:
        while chunk := pipe.read(4096):
            tail[:] = tail[-4096:] + chunk


def _feed(pipe: IO[bytes], pieces: Iterable[bytes]) -> None:
    with suppress(OSError), pipe:  # the exit status tells why git stopped reading
        for piece in pieces:
            rest = memoryview(piece)
            while rest:
                rest = rest[pipe.write(rest) :]
