"""`workspace/executeCommand`. Each command calls the engine as a person, and says how it went."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Literal

import trio

from codex_workflow.engine.caller import Caller
from codex_workflow.server.lsp.editor import Editor
from codex_workflow.server.lsp.messages import (
    PREFIX,
    Command,
    Execute,
    ReviewArguments,
    Ruling,
    Target,
    Token,
)
from codex_workflow.server.lsp.window import ERROR, INFO, WARNING, Window
from codex_workflow.server.transport.lifecycle import Server
from codex_workflow.server.transport.methods import refusal_for, validated
from codex_workflow.workflow.text import counted
from codex_workflow_protocol import params as p
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import View

_PERSON = Caller(person=True)
_SUMMARY = "A person asked for this review from their editor, and gave no summary."


class Commands:
    def __init__(self, server: Server, editor: Editor, window: Window) -> None:
        self._server = server
        self._editor = editor
        self._window = window
        self._reviews: dict[trio.CancelScope, str] = {}  # those under way, to their folders
        self._cancelled: str | None = None  # a cancel and the review that it ends have one outcome

    async def execute(self, request: Execute) -> View | None:
        """None for a review that was stopped."""
        given = (request.arguments or [{}])[0] or {}
        table: dict[Command, Callable[[], Awaitable[View | None]]] = {
            "review": lambda: self._review(validated(ReviewArguments, given), request.work_done_token),
            "cancel": lambda: self._cancel(validated(Target, given)),
            "waive": lambda: self._call("waive", validated(p.WaiveParams, given)),
            "accept": lambda: self._decide(validated(Ruling, given), "accept"),
            "reopen": lambda: self._decide(validated(Ruling, given), "fix"),
        }
        commands = {PREFIX + name: run for name, run in table.items()}
        try:
            if request.command not in commands:
                raise WorkflowError("invalid_params", f"Unknown command. There are: {', '.join(commands)}.")
            view = await commands[request.command]()
        except Exception as error:
            refusal = refusal_for(error)
            self._window.show(ERROR, refusal.message)  # some editors only log a failed command
            raise refusal from None
        if view and view.id != self._cancelled:
            self._cancelled = view.id if view.outcome == "cancelled" else None
            self._window.show(*outcome(view))
        return view

    async def _call(self, operation: str, params: p.Params, caller: Caller = _PERSON) -> View:
        view: View = await self._server.call(f"workflow/{operation}", params, caller)
        return view

    async def _decide(self, ruling: Ruling, decision: Literal["accept", "fix"]) -> View:
        params = p.DecideParams(workflow_id=ruling.workflow_id, decision=decision, note=ruling.note)
        return await self._call("decide", params)

    async def _active_in(self, cwd: str) -> View | None:
        """The workflow that the editor shares with the terminal."""
        try:
            view = await self._call("status", p.StatusParams(cwd=cwd))
        except WorkflowError as error:
            if error.kind == "not_found":
                return None
            raise
        return None if view.action in ("none", "settle") or view.outcome == "stale" else view

    async def _review(self, arguments: ReviewArguments, token: Token | None) -> View | None:
        if arguments.workflow_id and (arguments.base or arguments.task):
            raise WorkflowError("invalid_params", "A workflow keeps its `base` and `task`. Leave them out.")
        cwd = "" if arguments.workflow_id else self._editor.cwd_for(arguments.uri)
        scope = trio.CancelScope()
        self._reviews[scope] = cwd
        try:
            with scope:
                async with self._window.progress("Codex review", token, cancels=scope) as report:
                    caller = replace(_PERSON, on_event=lambda event: report(event.text))
                    return await self._next_round(arguments, cwd, caller)
        finally:
            del self._reviews[scope]
        self._window.show(INFO, "The review was stopped. Run it again to go on.")
        return None

    async def _next_round(self, arguments: ReviewArguments, cwd: str, caller: Caller) -> View:
        given = arguments.model_dump(by_alias=False, exclude={"uri"})
        # A workflow that is named brings its own folder.
        params = p.ReviewHereParams(cwd=cwd or os.getcwd(), implementation_summary=_SUMMARY, **given)
        return await self._call("reviewHere", params, caller)

    async def _cancel(self, target: Target) -> View | None:
        workflow_id = target.workflow_id
        if workflow_id is None:
            cwd = self._editor.cwd_for(target.uri)
            if active := await self._active_in(cwd):
                workflow_id = active.id
            elif starting := [scope for scope, folder in self._reviews.items() if folder == cwd]:
                for scope in starting:  # they have no workflow yet
                    scope.cancel("caller abort")
                return None
            else:
                raise WorkflowError(
                    "not_found",
                    "No review of yours is under way here. To cancel an agent's, give its `workflowId`.",
                )
        return await self._call("cancel", p.WorkflowParams(workflow_id=workflow_id))


def outcome(view: View) -> tuple[int, str]:
    """`view.next` speaks to an agent. This is for a person."""
    counts = view.counts
    omitted = len(view.coverage.omitted) if view.coverage else 0
    limits = f" {counted(counts.waived, 'item')} waived." if counts.waived else ""
    limits += f" {counted(omitted, 'file')} not read." if omitted else ""
    match view.outcome:
        case "error" | "stopped" if view.error:
            later = f" Try again after {view.error.retry_at}." if view.error.retry_at else ""
            return ERROR, f"No verdict. {view.error.message}{later}"
        case "cancelled":
            return INFO, f"Workflow {view.id} is cancelled."
        case "stale":
            return WARNING, "The files have changed since the verdict. Review again."
        case "passed" if counts.open:
            return INFO, f"Nothing blocks. Accept or fix {counted(counts.open, 'note')}.{limits}"
        case "passed":
            return INFO, f"The review passed.{limits}"
        case "blocked":
            return WARNING, f"Blocked, with {counted(counts.blocking, 'blocker')}. Waive, or reopen it."
        case "changes_requested":
            return WARNING, f"{counted(counts.blocking, 'blocker')} to fix. Then review again."
        case _:
            return INFO, "Nothing blocks, but the files as they are now have no verdict. Review again."
