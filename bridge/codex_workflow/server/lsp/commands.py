"""`workspace/executeCommand`. Each command calls the engine as a person, and says how it went."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Literal

import trio

from codex_workflow.engine.caller import Caller, at_console
from codex_workflow.server.lsp.dialogue import Dialogue, Dismissed
from codex_workflow.server.lsp.editor import Editor
from codex_workflow.server.lsp.messages import (
    PREFIX,
    Amendment,
    Command,
    Execute,
    Objection,
    PlanArguments,
    Question,
    Resumption,
    ReviewArguments,
    Ruling,
    Target,
    Token,
)
from codex_workflow.server.lsp.outcome import outcome, unsaved_warning
from codex_workflow.server.lsp.window import ERROR, INFO, WARNING, Window
from codex_workflow.server.transport.lifecycle import Server
from codex_workflow.server.transport.methods import refusal_for, validated
from codex_workflow.workflow.continuation import FINAL
from codex_workflow_protocol import params as p
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Summary, View

_PERSON = at_console()
_SUMMARY = "A person asked for this review from their editor, and gave no summary."
_REVIEWS = ("review", "reviewSince", "reviewPart", "dispute")
_SHOW_A_TEXT = ("ask", "show")  # these open a text, and need no message about their outcome


class Commands:
    def __init__(self, server: Server, editor: Editor, window: Window) -> None:
        self._server = server
        self._editor = editor
        self._window = window
        self._dialogue = Dialogue(editor, window)
        self._runs: dict[trio.CancelScope, str] = {}  # the calls under way; a review maps to its folder
        # The workflow last cancelled, so that its review does not report that again.
        self._cancelled: str | None = None

    async def execute(self, request: Execute) -> View | None:
        """Returns None if the person stopped the command."""
        given, token = (request.arguments or [{}])[0] or {}, request.work_done_token
        table: dict[Command, Callable[[], Awaitable[View | None]]] = {
            "review": lambda: self._review(validated(ReviewArguments, given), token),
            "reviewSince": lambda: self._review_since(validated(ReviewArguments, given), token),
            "reviewPart": lambda: self._review(validated(ReviewArguments, given).but(partial=True), token),
            "cancel": lambda: self._cancel(validated(Target, given)),
            "waive": lambda: self._call("waive", validated(p.WaiveParams, given)),
            "accept": lambda: self._decide(validated(Ruling, given), "accept"),
            "reopen": lambda: self._decide(validated(Ruling, given), "fix"),
            "ask": lambda: self._ask(validated(Question, given), token),
            "dispute": lambda: self._dispute(validated(Objection, given), token),
            "amend": lambda: self._amend(validated(Amendment, given), token),
            "plan": lambda: self._plan(validated(PlanArguments, given), token),
            "resume": lambda: self._resume(validated(Resumption, given), token),
            "show": lambda: self._show(validated(Target, given)),
        }
        commands = {PREFIX + name: run for name, run in table.items()}
        try:
            if request.command not in commands:
                raise WorkflowError("invalid_params", f"Unknown command. There are: {', '.join(commands)}.")
            view = await commands[request.command]()
        except Dismissed:
            return None
        except Exception as error:
            refusal = refusal_for(error)
            self._window.show(ERROR, refusal.message)  # some editors only log a failed command
            raise refusal from None
        name = request.command.removeprefix(PREFIX)
        if view and view.id != self._cancelled and name not in _SHOW_A_TEXT:
            self._cancelled = view.id if view.outcome == "cancelled" else None
            self._window.show(*outcome(view, self._editor.unsaved_in(view.root) if name in _REVIEWS else ()))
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
            raise WorkflowError(
                "invalid_params",
                "The `base` and `task` of an existing workflow cannot change. Leave them out.",
            )
        cwd = "" if arguments.workflow_id else await self._dialogue.project(arguments.uri)
        given = arguments.model_dump(by_alias=False, exclude={"uri"})
        given["disputes"] = [*disputes]
        # A workflow that is named brings its own folder.
        folder = (await self._view_of(arguments.workflow_id)).root if arguments.workflow_id else cwd
        params = p.ReviewHereParams(cwd=folder, implementation_summary=_SUMMARY, **given)
        await self._save(folder)
        return await self._run("review", token, "reviewHere", params, cwd)

    async def _review_since(self, arguments: ReviewArguments, token: Token | None) -> View | None:
        self._dialogue.require("base", arguments.base)
        return await self._review(arguments.but(base=await self._dialogue.base(arguments.base)), token)

    async def _save(self, folder: str) -> None:
        """Have the editor save its files, if it can. Warn of unsaved ones before the run starts."""
        await self._window.save_files()
        if unsaved := self._editor.unsaved_in(folder):
            self._window.show(WARNING, unsaved_warning(unsaved))

    async def _dispute(self, objection: Objection, token: Token | None) -> View | None:
        self._dialogue.require("id", objection.id)
        workflow_id = await self._id_of(objection, unfinished=True)
        view = await self._view_of(workflow_id)
        item = objection.id or await self._dialogue.disputed_item(view)
        dispute = p.Dispute(id=item, reason=await self._dialogue.reason(objection.reason, item))
        return await self._review(
            ReviewArguments(workflow_id=workflow_id, partial=view.partial), token, dispute
        )

    async def _ask(self, asked: Question, token: Token | None) -> View | None:
        workflow_id = await self._id_of(asked)
        question = await self._dialogue.question(asked.question, asked.id)
        fields = {"workflowId": workflow_id, "question": question, "role": asked.role}
        if view := await self._run("question", token, "ask", validated(p.AskParams, fields)):
            await self._window.show_whole("answer.md", view.answer or "")
        return view

    async def _show(self, target: Target) -> View:
        from codex_workflow.server.lsp.outline import text_of  # the handshake does not wait for it

        view = await self._view_of(await self._id_of(target))
        await self._window.show_whole("workflow.txt", text_of(view))
        return view

    async def _plan(self, arguments: PlanArguments, token: Token | None) -> View | None:
        self._dialogue.require("task", arguments.task)
        cwd = await self._dialogue.project(arguments.uri)
        fields = {"cwd": cwd, "task": await self._dialogue.task(arguments.task), "new": arguments.new}
        params = validated(p.PlanHereParams, fields)
        await self._save(cwd)
        try:
            view = await self._run("planning", token, "planHere", params, cwd)
        except WorkflowError as error:
            can_offer_to_replace = error.kind == "busy" and self._window.takes_input
            old = await self._active_in(cwd) if can_offer_to_replace else None
            if not old:
                raise
            await self._dialogue.confirm_replacing(old.id)
            view = await self._run("planning", None, "planHere", params.but(new=True), cwd)
        return await self._converse(view)

    async def _amend(self, amendment: Amendment, token: Token | None) -> View | None:
        self._dialogue.require("instruction", amendment.instruction)
        workflow_id = await self._id_of(amendment, unfinished=True)
        instruction = await self._dialogue.instruction(amendment.instruction)
        params = validated(p.AmendParams, {"workflowId": workflow_id, "instruction": instruction})
        return await self._converse(await self._run("replanning", token, "amend", params))

    async def _resume(self, resumption: Resumption, token: Token | None) -> View | None:
        view = await self._view_of(await self._id_of(resumption, unfinished=True))
        if resumption.answers is not None:
            return await self._converse(await self._answer(view, resumption.answers, token))
        if view.action == "answer":
            return await self._converse(view)
        params = p.ResumeParams(workflow_id=view.id)
        return await self._converse(await self._run("work", token, "resume", params))

    async def _converse(self, view: View | None) -> View | None:
        """Puts the Planner's questions to the person until there is a plan, if the editor can ask.

        The editor's progress token is good for one run, so these runs create their own.
        """
        while view and view.action == "answer" and self._window.takes_input:
            view = await self._answer(view, await self._dialogue.answers(view), None)
        return view

    async def _answer(self, view: View, answers: dict[str, str], token: Token | None) -> View | None:
        params = validated(p.ContinueParams, {"workflowId": view.id, "answers": answers})
        return await self._run("planning", token, "continue", params)

    async def _view_of(self, workflow_id: str) -> View:
        return await self._call("status", p.StatusParams(workflow_id=workflow_id))

    async def _id_of(self, target: Target, unfinished: bool = False) -> str:
        """The workflow that `target` names, or else the one that this command would choose in a terminal."""
        if target.workflow_id:
            return target.workflow_id
        params = p.LatestParams(cwd=await self._dialogue.project(target.uri), unfinished=unfinished)
        latest: Summary = await self._server.call("workflow/latest", params, _PERSON)
        return latest.id

    async def _cancel(self, target: Target) -> View | None:
        workflow_id = target.workflow_id
        if workflow_id is None:
            cwd = await self._dialogue.project(target.uri)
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
