"""The life of a server process: answer at once, open the engine when a call needs it, stop in order."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import trio

from codex_workflow.engine.caller import Caller
from codex_workflow.server.transport.connection import Connection
from codex_workflow.server.transport.methods import Handler
from codex_workflow.server.transport.outlet import Outlet
from codex_workflow.system.stdio import STOP_SIGNALS, Stdio
from codex_workflow_protocol.framing import Framer
from codex_workflow_protocol.params import Params

if TYPE_CHECKING:
    from codex_workflow.engine.engine import Engine

# DeepSeek Harness kills a server 4 s after closing its input. Stopping Codex takes at most 2 of those.
_ANSWER_SECONDS = 2.5
_FLUSH_SECONDS = 1


class Server:
    """What a face works with: the outlet, a nursery, and an engine that opens on first use."""

    def __init__(self, outlet: Outlet, nursery: trio.Nursery) -> None:
        self.outlet = outlet
        self.nursery = nursery  # for a face's own tasks, which are cancelled when the server has stopped
        self.stopping = trio.Event()
        self._engine: Engine | None = None
        self._opening = trio.Lock()

    async def engine(self) -> "Engine":
        if self._engine is None:
            async with self._opening:
                self._engine = self._engine or await self.nursery.start(self._keep_engine)
            if self.stopping.is_set():
                self._engine.stop()
        return self._engine

    async def call(self, method: str, params: Params, caller: Caller) -> Any:
        return await (await self.engine()).call(method, params, caller)

    def stop(self) -> None:
        self.stopping.set()
        if self._engine:
            self._engine.stop()

    async def _keep_engine(self, task_status: "trio.TaskStatus[Engine]") -> None:
        # Imported here so that the handshake does not wait for them.
        from codex_workflow.engine.engine import open_engine
        from codex_workflow.logs import start_logging
        from codex_workflow.settings import load_settings

        settings = load_settings()
        start_logging(settings.log_level)
        async with open_engine(settings) as engine:
            task_status.started(engine)
            await trio.sleep_forever()


Face = Callable[[Server], Mapping[str, Handler]]


async def run_server(framer: Framer, face: Face) -> None:
    stdio = Stdio()
    outlet = Outlet(framer, stdio.send_all)
    with trio.open_signal_receiver(*STOP_SIGNALS) as signals:
        async with trio.open_nursery() as lifetime:
            server = Server(outlet, lifetime)
            connection = Connection(framer, outlet, face(server))

            async def write() -> None:
                with suppress(OSError):
                    await outlet.write_forever()
                server.stop()

            async def read(requests: trio.Nursery) -> None:
                await connection.read(stdio.receive_some, requests)
                server.stop()

            async def await_signal() -> None:
                await anext(signals)
                server.stop()

            lifetime.start_soon(write)
            lifetime.start_soon(await_signal)
            async with trio.open_nursery() as requests:
                async with trio.open_nursery() as reading:
                    reading.start_soon(read, requests)
                    await server.stopping.wait()
                    reading.cancel_scope.cancel()
                requests.cancel_scope.relative_deadline = _ANSWER_SECONDS
            with trio.move_on_after(_FLUSH_SECONDS):
                await outlet.wait_for_room(0)
            lifetime.cancel_scope.cancel("lifecycle stop")
