"""`workspace/executeCommand`. Each command calls the engine as a person, and says how it went."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Literal

import trio

from codex_workflow.engine.caller import Caller, at_console
from codex_workflow.server.lsp.editor import Editor
from codex_workflow.server.lsp.messages import (
    PREFIX,
    Amendment,
    Command,
    Execute,
    Objection,
    Question,
    ReviewArguments,
    Ruling,
    Target,
    Token,
)
from codex_workflow.server.lsp.outcome import outcome
from codex_workflow.server.lsp.window import ERROR, INFO, Window
from codex_workflow.server.transport.lifecycle import Server
from codex_workflow.server.transport.methods import refusal_for, validated
from codex_workflow.workflow.continuation import FINAL
from codex_workflow_protocol import params as p
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Summary, View

_PERSON = at_console()
_SUMMARY = "A person asked for this review from their editor, and gave no summary."
# LSP has no text box, so these stand in when the client supplies no words.
_ABOUT_AN_ITEM = "Why does it matter, what shows that it is real, and what is the smallest fix?"
_ABOUT_THE_WHOLE = "What matters most here, why, and what should be done first?"
_REASONS = ("This cannot happen", "This is handled elsewhere", "This is intended", "This is outside the task")


class Commands:
    def __init__(self, server: Server, editor: Editor, window: Window) -> None:
        self._server = server
        self._editor = editor
        self._window = window
        self._runs: dict[trio.CancelScope, str] = {}  # the calls under way; a review maps to its folder
        # The workflow last cancelled, so that its review does not report that again.
        self._cancelled: str | None = None

    async def execute(self, request: Execute) -> View | None:
        """Returns None if the person stopped the command."""
        given, token = (request.arguments or [{}])[0] or {}, request.work_done_token
        table: dict[Command, Callable[[], Awaitable[View | None]]] = {
            "review": lambda: self._review(validated(ReviewArguments, given), token),
            "cancel": lambda: self._cancel(validated(Target, given)),
            "waive": lambda: self._call("waive", validated(p.WaiveParams, given)),
            "accept": lambda: self._decide(validated(Ruling, given), "accept"),
            "reopen": lambda: self._decide(validated(Ruling, given), "fix"),
            "ask": lambda: self._ask(validated(Question, given), token),
            "dispute": lambda: self._dispute(validated(Objection, given), token),
            "amend": lambda: self._amend(validated(Amendment, given), token),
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
        if view and view.id != self._cancelled and request.command != f"{PREFIX}ask":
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
        """The unfinished workflow in `cwd`, if any. The editor shares it with the terminal."""
        try:
            view = await self._call("status", p.StatusParams(cwd=cwd))
        except WorkflowError as error:
            if error.kind == "not_found":
                return None
            raise
        return None if view.phase in FINAL else view

    async def _run(
        self, title: str, token: Token | None, operation: str, params: p.Params, cwd: str = ""
    ) -> View | None:
        """A call in which a model works, under a progress indicator that can stop it."""
        scope = trio.CancelScope()
        self._runs[scope] = cwd
        try:
            with scope:
                async with self._window.progress(f"Codex {title}", token, cancels=scope) as report:
                    caller = replace(_PERSON, on_event=lambda event: report(event.text))
                    return await self._call(operation, params, caller)
        finally:
            del self._runs[scope]
        self._window.show(INFO, f"The {title} was stopped. Run it again to go on.")
        return None

    async def _review(
        self, arguments: ReviewArguments, token: Token | None, *disputes: p.Dispute
    ) -> View | None:
        if arguments.workflow_id and (arguments.base or arguments.task):
            raise WorkflowError("invalid_params", "A workflow keeps its `base` and `task`. Leave them out.")
        cwd = "" if arguments.workflow_id else self._editor.cwd_for(arguments.uri)
        given = arguments.model_dump(by_alias=False, exclude={"uri"})
        given["disputes"] = [*disputes]
        # A workflow that is named brings its own folder.
        named = arguments.workflow_id and p.StatusParams(workflow_id=arguments.workflow_id)
        folder = (await self._call("status", named)).root if named else cwd
        params = p.ReviewHereParams(cwd=folder, implementation_summary=_SUMMARY, **given)
        return await self._run("review", token, "reviewHere", params, cwd)

    async def _dispute(self, objection: Objection, token: Token | None) -> View | None:
        item = objection.id
        reason = objection.reason.strip() or await self._window.choose(f"Why is {item} wrong?", _REASONS)
        if reason is None:
            return None
        arguments = ReviewArguments(workflow_id=objection.workflow_id)
        return await self._review(arguments, token, p.Dispute(id=item, reason=reason))

    async def _ask(self, asked: Question, token: Token | None) -> View | None:
        words = asked.question.strip() or (_ABOUT_AN_ITEM if asked.id else _ABOUT_THE_WHOLE)
        question = f"About {asked.id}: {words}" if asked.id else words
        fields = {"workflowId": await self._id_of(asked), "question": question, "role": asked.role}
        if view := await self._run("question", token, "ask", validated(p.AskParams, fields)):
            await self._window.show_whole(view.answer or "")
        return view

    async def _amend(self, amendment: Amendment, token: Token | None) -> View | None:
        workflow_id = await self._id_of(amendment, unfinished=True)
        params = p.AmendParams(workflow_id=workflow_id, instruction=amendment.instruction)
        return await self._run("replanning", token, "amend", params)

    async def _id_of(self, target: Target, unfinished: bool = False) -> str:
        """The workflow that the terminal's command would take."""
        if target.workflow_id:
            return target.workflow_id
        params = p.LatestParams(cwd=self._editor.cwd_for(target.uri), unfinished=unfinished)
        latest: Summary = await self._server.call("workflow/latest", params, _PERSON)
        return latest.id

    async def _cancel(self, target: Target) -> View | None:
        workflow_id = target.workflow_id
        if workflow_id is None:
            cwd = self._editor.cwd_for(target.uri)
            if active := await self._active_in(cwd):
                workflow_id = active.id
            elif starting := [scope for scope, folder in self._runs.items() if folder == cwd]:
                for scope in starting:  # they have no workflow yet
                    scope.cancel("caller abort")
                return None
            else:
                raise WorkflowError(
                    "not_found",
                    "No review of yours is under way here. To cancel an agent's, give its `workflowId`.",
                )
        return await self._call("cancel", p.WorkflowParams(workflow_id=workflow_id))
