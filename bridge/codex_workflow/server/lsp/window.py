"""What the person sees outside the text: messages and progress."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from itertools import count

import trio

from codex_workflow.server.lsp.messages import Token
from codex_workflow.server.transport.outlet import Outlet
from codex_workflow.workflow.text import one_line

ERROR, WARNING, INFO = 1, 2, 3
_CREATE_SECONDS = 2  # an editor that does not answer loses the progress bar, not the review


def _inert(text: str, width: int) -> str:
    """VS Code makes `[label](command:…)` in a notification a link that runs the command."""
    return one_line(text, width).replace("](", "] (")


class Window:
    def __init__(self, outlet: Outlet) -> None:
        self.creates_progress = False
        self._outlet = outlet
        self._numbers = count(1)
        self._cancellable: dict[Token, trio.CancelScope] = {}

    def show(self, level: int, text: str) -> None:
        message = {"type": level, "message": f"codex-workflow: {_inert(text, 1000)}"}
        self._outlet.notify_nowait("window/showMessage", message, droppable=False)

    def cancel_progress(self, token: Token) -> None:
        if scope := self._cancellable.get(token):
            scope.cancel("caller abort")

    @asynccontextmanager
    async def progress(
        self, title: str, token: Token | None = None, cancels: trio.CancelScope | None = None
    ) -> AsyncIterator[Callable[[str], None]]:
        """Yields the function that reports. `token` is the editor's own, if its request had one."""
        token = await self._create() if token is None else token
        if token is None:
            yield lambda text: None
            return

        def send(kind: str, **fields: object) -> None:
            news = {"token": token, "value": {"kind": kind, **fields}}
            self._outlet.notify_nowait("$/progress", news, droppable=kind == "report")

        if cancels:
            self._cancellable[token] = cancels
        send("begin", title=title, cancellable=cancels is not None)
        try:
            yield lambda text: send("report", message=_inert(text, 200))
        finally:
            self._cancellable.pop(token, None)
            send("end")

    async def _create(self) -> Token | None:
        token = f"codex-workflow/{next(self._numbers)}"
        if self.creates_progress:
            with trio.move_on_after(_CREATE_SECONDS):
                reply = await self._outlet.ask("window/workDoneProgress/create", {"token": token})
                return None if reply.failed else token
        return None
