"""The process's own standard streams, as a wire, and the signals that mean stop."""

import os
import signal
import sys

import trio

STOP_SIGNALS = tuple(
    number
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
    if (number := getattr(signal, name, None))
    and not (name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN)  # as `nohup` asks
)


class Stdio:
    """Takes stdin and stdout for itself, so that no stray print or child process can touch the protocol.

    Blocking calls in threads are the one way that works on pipes, files and terminals on every platform.
    """

    def __init__(self) -> None:
        self._in, self._out = os.dup(0), os.dup(1)
        null = os.open(os.devnull, os.O_RDONLY)
        os.dup2(null, 0)
        os.close(null)
        os.dup2(2, 1)
        if sys.platform == "win32":
            import msvcrt

            for descriptor in (self._in, self._out):
                msvcrt.setmode(descriptor, os.O_BINARY)

    async def receive_some(self) -> bytes:
        try:
            return await trio.to_thread.run_sync(os.read, self._in, 1 << 16, abandon_on_cancel=True)
        except OSError:  # how a terminal or a Windows pipe says that the other end has gone
            return b""

    async def send_all(self, data: bytes) -> None:
        await trio.to_thread.run_sync(self._write, memoryview(data), abandon_on_cancel=True)

    def _write(self, data: memoryview) -> None:
        while data:
            data = data[os.write(self._out, data) :]
