"""Serves the strict in-memory Codex to real bridges, with the test's scripted model behind it.

This is for a test of one of our own rules, where Codex only carries a prompt and an answer. The command, the
server, the store and git are real. A test that needs more of Codex fails here, and must be marked
`real_codex`: one that scripts a tool call or a fault of the service, changes Codex's settings, or looks into
the body of a request. A test of what the sandbox allows must be marked too, since a check runs without one.
"""

import json
import os
import socket
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass

import trio

from codex_workflow.testing.model import Hold, HttpError
from tests.support.memory_codex import Fail, MemoryCodex


@dataclass(frozen=True)
class Request:
    """The part of a `ModelRequest` that we write and Codex only passes on."""

    kind: str
    schema: dict
    prompts: list
    thread: str
    size = 0

    @property
    def prompt(self):
        return self.prompts[-1]


class MemoryHost:
    def __init__(self, model, config_file):
        self._model, self._config_file, self._config = model, config_file, config_file.read_bytes()
        self._codex = MemoryCodex(lambda turn: self._answer)
        self._codex.check_script = self._check
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]

    def __enter__(self):
        started = threading.Event()
        self._thread = threading.Thread(target=trio.run, args=(self._serve, started))
        self._thread.start()
        started.wait()
        return self

    def __exit__(self, *exc_info):
        self._token.run_sync_soon(self._scope.cancel)
        self._thread.join()
        assert self._codex.violations == []

    async def _serve(self, started):
        self._token = trio.lowlevel.current_trio_token()
        listener = trio.SocketListener(trio.socket.from_stdlib_socket(self._listener))
        with trio.CancelScope() as self._scope:
            started.set()
            await trio.serve_listeners(self._be_a_process, [listener])

    async def _be_a_process(self, stream):
        lines = _lines(stream)
        with suppress(StopAsyncIteration):
            start = json.loads(await anext(lines))
            if start["command"] or self._config_file.read_bytes() != self._config:
                self._needs_real_codex("a Codex that the test has set up")
            async with self._codex.launch(*start["arguments"]) as process, trio.open_nursery() as nursery:
                nursery.start_soon(_copy_output, process, stream)
                async for line in lines:
                    with suppress(trio.BrokenResourceError):
                        await process.send(line)
                nursery.cancel_scope.cancel()

    async def _answer(self, turn):
        request = Request(turn.kind, turn.schema, [each.prompt for each in turn.thread.turns], turn.thread.id)
        reply, _ = await trio.to_thread.run_sync(self._model._reply_to, request, abandon_on_cancel=True)
        while isinstance(reply, Hold) and not reply.first:
            await _held(reply)
            reply = reply.then
        if isinstance(reply, str | dict):
            return reply
        if isinstance(reply, HttpError) and reply.status == 400:  # as Codex reports it, with no retry
            return Fail("other", reply.body)
        return Fail("other", self._needs_real_codex(reply))

    async def _check(self, check):
        """Runs it in the copy, with no sandbox."""
        options = {"capture_stdout": True, "stderr": subprocess.STDOUT, "env": {"PATH": os.environ["PATH"]}}
        done = await trio.run_process(check.command, shell=True, cwd=check.cwd, check=False, **options)
        check.write(done.stdout)
        return done.returncode

    def _needs_real_codex(self, what):
        self._codex.violations.append(message := f"Mark this test `real_codex`, because it uses {what}.")
        return message


async def _held(hold):
    hold.arrived.set()
    try:
        await trio.to_thread.run_sync(hold.released.wait, abandon_on_cancel=True)
    except trio.Cancelled:
        hold.closed.set()
        raise


async def _copy_output(process, stream):
    with suppress(trio.BrokenResourceError):
        while data := await process.receive():
            await stream.send_all(data)
        await stream.send_eof()


async def _lines(stream):
    rest = b""
    with suppress(trio.BrokenResourceError):
        async for data in stream:
            *lines, rest = (rest + data).split(b"\n")
            for line in lines:
                yield line
