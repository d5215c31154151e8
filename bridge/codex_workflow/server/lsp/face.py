"""`codex-workflow lsp`: the LSP lifecycle, and beside it every native method, which needs no handshake."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import get_args

import trio

from codex_workflow import __version__
from codex_workflow.server.lsp import messages
from codex_workflow.server.lsp.board import Board
from codex_workflow.server.lsp.commands import Commands
from codex_workflow.server.lsp.editor import Document, Editor, real_path
from codex_workflow.server.lsp.overview import Overview
from codex_workflow.server.lsp.window import Window
from codex_workflow.server.native import native_methods
from codex_workflow.server.transport.lifecycle import Server, run_server
from codex_workflow.server.transport.methods import Handler, ProtocolError, validated
from codex_workflow_protocol.envelope import INVALID_REQUEST, Json
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.framing import ContentLengthFramer

_NOT_INITIALIZED = -32002
_WHOLE_TEXT = 1
_CAPABILITIES = {
    "positionEncoding": "utf-16",
    "textDocumentSync": {"openClose": True, "change": _WHOLE_TEXT, "save": {"includeText": True}},
    "executeCommandProvider": {
        "commands": [messages.PREFIX + name for name in get_args(messages.Command)],
        "workDoneProgress": True,
    },
    "workspace": {"workspaceFolders": {"supported": True, "changeNotifications": True}},
}


def serve_lsp() -> int:
    """Serves until the editor leaves, and returns the exit code."""
    codes = [0]
    trio.run(run_server, ContentLengthFramer(), lambda server: LspFace(server, codes.append).methods())
    return codes[-1]


class LspFace:
    def __init__(self, server: Server, exit_with: Callable[[int], None]) -> None:
        self._server = server
        self._exit_with = exit_with
        self._editor = Editor()
        self._window = Window(server.outlet, server.nursery)
        self._overview = Overview(server, self._editor)
        self._board = Board(server, self._editor, self._window, self._overview.refresh)
        self._commands = Commands(server, self._editor, self._window)
        self._initialized = False
        self._literals = False
        self._wants_overview = False
        self._following: trio.CancelScope | None = None
        self._shut_down = False

    def methods(self) -> dict[str, Handler]:
        lsp: dict[str, Handler] = {
            "initialized": self._begin,
            "workspace/didChangeWorkspaceFolders": self._folders_changed,
            "workspace/didChangeWatchedFiles": self._files_changed,
            "workspace/executeCommand": self._execute,
            "textDocument/didOpen": self._opened,
            "textDocument/didChange": self._changed,
            "textDocument/didSave": self._saved,
            "textDocument/didClose": self._closed,
            "textDocument/codeAction": self._actions,
            "window/workDoneProgress/cancel": self._cancel_progress,
        }
        methods = (
            native_methods(self._server, ("agent", "host", "person"))
            | {name: partial(self._after_initialize, handler) for name, handler in lsp.items()}
            | {"initialize": self._initialize, "shutdown": self._shutdown}
        )
        guarded = {name: partial(self._before_shutdown, handler) for name, handler in methods.items()}
        return {**guarded, "exit": self._exit}

    async def _after_initialize(self, handler: Handler, params: Json) -> object:
        if not self._initialized:
            raise ProtocolError(_NOT_INITIALIZED, "Send `initialize` first.", kind="invalid_request")
        return await handler(params)

    async def _before_shutdown(self, handler: Handler, params: Json) -> object:
        if self._shut_down:
            raise ProtocolError(INVALID_REQUEST, "Only `exit` may follow `shutdown`.", kind="invalid_request")
        return await handler(params)

    async def _initialize(self, params: Json) -> Json:
        if self._initialized:
            raise ProtocolError(INVALID_REQUEST, "`initialize` may be sent once.", kind="invalid_request")
        client = validated(messages.Initialize, params)
        for uri in client.folder_uris:
            self._editor.add_folder(uri)
        self._window.creates_progress = client.supports("window", "workDoneProgress")
        self._window.shows_documents = client.supports("window", "showDocument", "support")
        self._literals = client.supports("textDocument", "codeAction", "codeActionLiteralSupport")
        self._window.takes_input = client.supports("experimental", "codexWorkflow", "input")
        self._window.saves = client.supports("experimental", "codexWorkflow", "save")
        self._wants_overview = client.supports("experimental", "codexWorkflow", "overview")
        self._initialized = True
        actions = {"codeActionKinds": ["quickfix"]} if self._literals else True
        return {
            "capabilities": {**_CAPABILITIES, "codeActionProvider": actions},
            "serverInfo": {"name": "codex-workflow", "version": __version__},
        }

    async def _begin(self, params: Json) -> None:
        async def follow(scope: trio.CancelScope) -> None:
            with scope:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._board.run)
                    if self._wants_overview:
                        nursery.start_soon(self._overview.run)

        if self._following is None:
            self._following = trio.CancelScope()
            self._server.nursery.start_soon(follow, self._following)

    async def _shutdown(self, params: Json) -> None:
        """Park the runs now, not at `exit`: some editors kill the process as soon as they have the answer."""
        self._shut_down = True
        if self._following:
            self._following.cancel()
        with suppress(WorkflowError):  # an engine that cannot open has no runs
            (await self._server.engine()).stop()

    async def _exit(self, params: Json) -> None:
        self._exit_with(0 if self._shut_down else 1)
        self._server.stop()

    async def _folders_changed(self, params: Json) -> None:
        event = validated(messages.FoldersChanged, params).event
        for folder in event.removed:
            self._editor.remove_folder(folder.uri)
        for folder in event.added:
            self._editor.add_folder(folder.uri)
        self._board.refresh()

    async def _opened(self, params: Json) -> None:
        document = validated(messages.Opened, params).text_document
        if path := real_path(document.uri):
            self._editor.documents[document.uri] = Document(document.uri, path, document.text, document.text)
            self._board.refresh()

    async def _changed(self, params: Json) -> None:
        change = validated(messages.Changed, params)
        if document := self._editor.documents.get(change.text_document.uri):
            self._editor.documents[document.uri] = replace(document, text=change.content_changes[-1].text)
            self._board.edited(document.path)
            self._overview.text_changed()

    async def _saved(self, params: Json) -> None:
        saved = validated(messages.Saved, params)
        if document := self._editor.documents.get(saved.text_document.uri):
            text = document.text if saved.text is None else saved.text
            self._editor.documents[document.uri] = replace(document, saved=text)
        self._overview.files_changed()

    async def _files_changed(self, params: Json) -> None:
        self._overview.files_changed()
        if any(each.uri.endswith("/.git/HEAD") for each in validated(messages.FilesChanged, params).changes):
            self._board.refresh()  # the branch may be another one now

    async def _closed(self, params: Json) -> None:
        if self._editor.documents.pop(validated(messages.Closed, params).text_document.uri, None):
            self._overview.text_changed()
            self._board.refresh()

    async def _actions(self, params: Json) -> list[Json]:
        wanted = validated(messages.ActionsWanted, params)
        first, last = wanted.range.start.line, wanted.range.end.line
        marks = [m for m in self._board.marks_in(wanted.text_document.uri) if first <= m.line <= last]
        if not (marks and wanted.wants_quick_fixes):
            return []
        from codex_workflow.server.lsp.actions import actions_for

        return actions_for(marks, self._literals)

    async def _execute(self, params: Json) -> object:
        try:
            return await self._commands.execute(validated(messages.Execute, params))
        finally:
            self._board.refresh()

    async def _cancel_progress(self, params: Json) -> None:
        self._window.cancel_progress(validated(messages.ProgressCancelled, params).token)
