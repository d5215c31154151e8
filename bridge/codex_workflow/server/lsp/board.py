"""Keeps the editor's diagnostics, and its progress bars for other processes' runs, in step with the store.

It sends only the current state, not each change. So nothing piles up in memory if the editor is slow.
"""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import trio

from codex_workflow.server.lsp.editor import Editor, real_path
from codex_workflow.server.lsp.window import ERROR, Window
from codex_workflow.server.transport.lifecycle import Server
from codex_workflow.server.transport.methods import refusal_for
from codex_workflow_protocol.envelope import Json

if TYPE_CHECKING:
    from codex_workflow.engine.engine import Activity
    from codex_workflow.server.lsp.placing import Mark, Sheet
    from codex_workflow.workflow.record import Workflow

_RETRY_SECONDS = 3
_TYPING_SECONDS = 0.05  # keystrokes this close together cause only one update
# Files that are not open are checked for edits this often, and less often the more marks there are.
_DISK_SECONDS, _DISK_SECONDS_PER_MARK = 3, 0.1


class Board:
    def __init__(self, server: Server, editor: Editor, window: Window, on_look: Callable[[], None]) -> None:
        self._server = server
        self._editor = editor
        self._window = window
        self._on_look = on_look  # called whenever the store or the editor's folders may have changed
        self._standing: Sequence[Workflow] = ()
        self._sheets: dict[Path, Sheet] = {}
        self._published: dict[str, list[Json]] = {}
        self._runs: dict[str, trio.MemorySendChannel[str]] = {}
        self._look_again = trio.Event()
        self._place_again = trio.Event()
        self._complaint: str | None = None

    def refresh(self) -> None:
        self._look_again.set()
        self._place_again.set()

    def edited(self, path: Path) -> None:
        if path in self._sheets:
            self._place_again.set()

    def marks_in(self, uri: str) -> "Sequence[Mark]":
        path = real_path(uri)
        return sheet.marks if path and (sheet := self._sheets.get(path)) else ()

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._persist, lambda: self._follow(nursery))
            nursery.start_soon(self._persist, self._publish)

    async def _persist(self, loop: Callable[[], Awaitable[NoReturn]]) -> None:
        """Run `loop` again whenever it fails, and report each new failure once.

        The person can then repair bad settings or a locked store without restarting the editor.
        """
        while True:
            try:
                await loop()
            except Exception as error:
                if (complaint := refusal_for(error).message) != self._complaint:
                    self._window.show(ERROR, f"Findings cannot be shown. {complaint}")
                self._complaint = complaint
            await trio.sleep(_RETRY_SECONDS)

    async def _follow(self, nursery: trio.Nursery) -> NoReturn:
        follower = (await self._server.engine()).follower()
        while True:
            self._look_again = trio.Event()
            scene = await follower.look(self._editor.followed())
            if [*map(_identity, scene.standing)] != [*map(_identity, self._standing)]:
                self._standing = scene.standing
                self._place_again.set()
            self._show_runs(nursery, scene.elsewhere)
            self._on_look()
            self._complaint = None
            await follower.wait(self._look_again)

    def _show_runs(self, nursery: trio.Nursery, runs: "Sequence[Activity]") -> None:
        for ended in self._runs.keys() - {run.workflow_id for run in runs}:
            self._runs.pop(ended).close()
        for run in runs:
            if run.workflow_id not in self._runs:
                # The channel needs no bound. It gets one item for each look at the store, and is drained at
                # once, except while the editor is asked to create the progress bar.
                self._runs[run.workflow_id], news = trio.open_memory_channel[str](float("inf"))
                nursery.start_soon(self._show_run, run.workflow_id, news)
            self._runs[run.workflow_id].send_nowait(run.text)

    async def _show_run(self, workflow_id: str, news: trio.MemoryReceiveChannel[str]) -> None:
        """Show another process's run as a progress bar.

        The bar has no cancel button. The run is not ours, and an editor may cancel a bar without being asked
        to.
        """
        shown = None
        async with self._window.progress(f"Codex workflow {workflow_id}") as report:
            async for text in news:
                if text != shown:
                    report(shown := text)

    async def _publish(self) -> NoReturn:
        from codex_workflow.server.lsp.placing import place

        while True:
            marks = sum(len(sheet.marks) for sheet in self._sheets.values())
            until_disk_is_read = _DISK_SECONDS + marks * _DISK_SECONDS_PER_MARK if marks else float("inf")
            with trio.move_on_after(until_disk_is_read):
                await self._place_again.wait()
                await trio.sleep(_TYPING_SECONDS)
            self._place_again = trio.Event()
            editor = Editor(dict(self._editor.folders), dict(self._editor.documents))
            self._sheets = await trio.to_thread.run_sync(
                place, self._standing, editor, self._sheets, abandon_on_cancel=True
            )
            if editor != self._editor:
                self._place_again.set()
            await self._send({s.uri: [mark.diagnostic for mark in s.marks] for s in self._sheets.values()})

    async def _send(self, wanted: dict[str, list[Json]]) -> None:
        before, self._published = self._published, wanted
        # Clear first: two spellings of a URI may be one file to the editor.
        for uri in [*(before.keys() - wanted.keys()), *wanted]:
            if (diagnostics := wanted.get(uri, [])) != before.get(uri):
                news = {"uri": uri, "diagnostics": diagnostics}
                await self._server.outlet.notify("textDocument/publishDiagnostics", news)


def _identity(record: "Workflow") -> tuple[str, int, int]:
    return record.id, record.revision, len(record.ledger.entries)
