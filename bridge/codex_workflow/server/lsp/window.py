"""What the person sees outside the text: messages, choices, long texts and progress."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import trio

from codex_workflow.server.lsp.messages import Token
from codex_workflow.server.transport.outlet import Outlet
from codex_workflow.workflow.text import one_line, printable
from codex_workflow_protocol.errors import WorkflowError

ERROR, WARNING, INFO = 1, 2, 3
_CREATE_SECONDS = 2  # an editor that does not answer loses the progress bar, not the review


def without_links(text: str) -> str:
    """Disarms Markdown links. In a notification, VS Code would let `[label](command:…)` run a command."""
    return text.replace("](", "] (")


async def _keep_file(name: str, text: str, task_status: trio.TaskStatus[Path]) -> None:
    """Keeps `text` in a temporary file for as long as the server runs."""
    with TemporaryDirectory(prefix="codex-workflow-", ignore_cleanup_errors=True) as folder:
        (path := Path(folder, name)).write_text(f"{text}\n", encoding="utf-8")
        task_status.started(path)
        await trio.sleep_forever()


class Window:
    def __init__(self, outlet: Outlet, nursery: trio.Nursery) -> None:
        self.creates_progress = self.shows_documents = self.takes_input = self.saves = False
        self._nursery = nursery
        self._outlet = outlet
        self._numbers = count(1)
        self._cancellable: dict[Token, trio.CancelScope] = {}

    def show(self, level: int, text: str) -> None:
        self._notify(level, one_line(text, 1000))

    async def show_whole(self, name: str, text: str) -> None:
        """Shows a long text as a document if the editor can, because many cut a long message short."""
        text = printable(text.strip())
        if self.shows_documents:
            path = await self._nursery.start(_keep_file, name, text)
            reply = await self._outlet.ask("window/showDocument", {"uri": path.as_uri(), "takeFocus": True})
            if isinstance(reply.result, dict) and reply.result.get("success"):
                return
        self._notify(INFO, text)

    async def choose(self, question: str, choices: Sequence[str]) -> str | None:
        """Returns the choice, or None if the person dismisses the question."""
        actions = [{"title": choice} for choice in choices]
        request = {"type": INFO, "message": without_links(one_line(question, 200)), "actions": actions}
        reply = await self._outlet.ask("window/showMessageRequest", request)
        if reply.failed:
            raise WorkflowError(
                "invalid_params",
                "This editor cannot offer a choice. Put your words in the command's arguments.",
            )
        chosen = reply.result.get("title") if isinstance(reply.result, dict) else None
        return chosen if chosen in choices else None

    async def input(self, prompt: str, options: Sequence[str]) -> str | None:
        """Returns one of the options or the person's own words, or None if they dismiss the prompt."""
        shown = {one_line(option): option for option in options}
        request = {"prompt": without_links(one_line(prompt)), "options": [*shown]}
        reply = await self._outlet.ask("codexWorkflow/input", request)
        return shown.get(reply.result, reply.result) if isinstance(reply.result, str) else None

    async def save_files(self) -> None:
        if self.saves:
            await self._outlet.ask("codexWorkflow/save", {})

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
            yield lambda text: send("report", message=without_links(one_line(text, 200)))
        finally:
            self._cancellable.pop(token, None)
            send("end")

    def _notify(self, level: int, text: str) -> None:
        message = {"type": level, "message": f"codex-workflow: {without_links(text)}"}
        self._outlet.notify_nowait("window/showMessage", message, droppable=False)

    async def _create(self) -> Token | None:
        token = f"codex-workflow/{next(self._numbers)}"
        if self.creates_progress:
            with trio.move_on_after(_CREATE_SECONDS):
                reply = await self._outlet.ask("window/workDoneProgress/create", {"token": token})
                return None if reply.failed else token
        return None
