"""The bridge's end of a connection to the in-memory Codex that `memory_host.py` serves."""

import json
from contextlib import asynccontextmanager, suppress

import trio

from codex_workflow.codex.link import Exit


def connect(port, command):
    """Takes the place of `process_launcher`. Each connection is one Codex process."""

    @asynccontextmanager
    async def launch(*arguments):
        stream = trio.SocketStream(await _connected(port))
        try:
            await stream.send_all(json.dumps({"command": command, "arguments": arguments}).encode() + b"\n")
            yield _Link(stream)
        finally:
            with trio.CancelScope(shield=True), stream.socket, suppress(trio.BrokenResourceError):
                await stream.send_eof()
                async for _ in stream:  # the host closes its end once the process has gone
                    pass

    return launch


async def _connected(port):
    socket = trio.socket.socket()
    await socket.connect(("127.0.0.1", port))
    return socket


class _Link:
    def __init__(self, stream):
        self._stream, self._closed = stream, trio.Event()

    async def send(self, data):
        await self._stream.send_all(data)

    async def receive(self):
        if not (data := await self._stream.receive_some()):
            self._closed.set()
        return bytes(data)

    async def wait(self):
        await self._closed.wait()
        return Exit(0)
