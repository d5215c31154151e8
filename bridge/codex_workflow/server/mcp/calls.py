"""Makes a tool's call, and turns what comes back into the tool's result."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import inf

from pydantic import ValidationError

from codex_workflow.engine.caller import Caller
from codex_workflow.server.mcp.tasks import Report, Work
from codex_workflow.server.transport.lifecycle import Server
from codex_workflow.server.transport.methods import refusal_for
from codex_workflow.workflow.sessions import ANONYMOUS
from codex_workflow_protocol.base import Model
from codex_workflow_protocol.brief import Detail
from codex_workflow_protocol.envelope import Json, encode
from codex_workflow_protocol.errors import NeedsPerson, WorkflowError
from codex_workflow_protocol.operations import OPERATIONS, Operation
from codex_workflow_protocol.paging import page
from codex_workflow_protocol.params import MAX_WAIT_SECONDS, Params, StatusParams
from codex_workflow_protocol.views import PASSES, ChildEvent, View

WILL_BE_WOKEN = (
    "The review is running in the background. An edit now needs another round. End your turn: you will be "
    "woken with the verdict."
)


@dataclass
class Call:
    operation: Operation
    params: Params
    session_id: str | None  # from the host
    consent: str | None = None
    workflow_id: str | None = None  # learned from the first event of the run that the call starts

    def trace(self) -> str:
        """Text by which a later process can find the workflow that this call is about."""
        workflow_id = getattr(self.params, "workflow_id", None) or self.workflow_id
        return f"{workflow_id or ''}.{getattr(self.params, 'session_id', None) or self.session_id or ''}"

    @property
    def detail(self) -> Detail:
        wants_sources = getattr(self.params, "include_usage_sources", False)
        if wants_sources or getattr(self.params, "detail", None) == "full":
            return "full"
        if isinstance(self.params, StatusParams) and not self.params.workflow_id:
            return "recap"
        return "answer" if self.operation.method == "workflow/ask" else "brief"


@dataclass
class Outcome:
    """What a call came to. Calling it gives the tool's result.

    `late` says that time has passed since the call ended, so that a pass may have gone stale.
    """

    calls: "Calls"
    call: Call
    value: Model | WorkflowError

    @property
    def question_for_user(self) -> NeedsPerson | None:
        """What to ask the user, if the call needs a person's consent."""
        return self.value if isinstance(self.value, NeedsPerson) else None

    async def __call__(self, late: bool) -> Json:
        if isinstance(self.value, WorkflowError):
            return refused(self.value)
        if not isinstance(self.value, View):
            return tool_result(self.value.model_dump(mode="json"))
        try:
            view = await self.calls.rechecked(self.value) if late else self.value
            view = view.but(next=WILL_BE_WOKEN) if self.calls.will_wake(self.call, view) else view
            cursor = getattr(self.call.params, "cursor", None)
            return tool_result(page(view, cursor, str(self.calls.reader.tool), self.call.detail))
        except Exception as error:
            return refused(error)


class Calls:
    def __init__(self, server: Server, dispatcher: bool, wakes: bool) -> None:
        self._server = server
        self._wakes = wakes
        self.reader = OPERATIONS["workflow/outcome" if dispatcher else "workflow/status"]

    async def make(self, call: Call, wait_seconds: float, report: Report) -> Outcome:
        def hear(event: ChildEvent) -> None:
            call.workflow_id = event.workflow_id
            report(event.text[:300])

        caller = Caller(
            call.session_id, consent=call.consent, polls=True, wait_seconds=wait_seconds, on_event=hear
        )
        try:
            return Outcome(self, call, await self._server.call(call.operation.method, call.params, caller))
        except Exception as error:
            return Outcome(self, call, refusal_for(error))

    def will_wake(self, call: Call, view: View) -> bool:
        """Whether the caller may end its turn, because its host will start another with the verdict.

        A subagent is never woken. Nor is an anonymous session, whose host has not run our hooks.
        """
        is_submitted = view.outcome == "running" and view.submission_state in (
            "queued",
            "sending",
            "retrying",
        )
        is_reachable = not (getattr(call.params, "agent_id", None) or view.session_id.startswith(ANONYMOUS))
        return self._wakes and is_submitted and is_reachable

    async def rechecked(self, view: View) -> View:
        """A pass is compared with the files again when it is delivered."""
        if view.outcome not in (*PASSES, "stale"):
            return view
        fields = {"workflow_id": view.id, "session_id": view.session_id, "wait_seconds": 0}
        latest: View = await self._server.call(
            self.reader.method, self.reader.params.model_validate(fields), Caller()
        )
        return latest

    def revived(self, trace: str) -> Work | None:
        """The work for an MCP task that an earlier process began, or None if `trace` is not one of ours.

        The original call is not repeated. The work only reports how that call's workflow stands now.
        """
        workflow_id, is_ours, session_id = trace.partition(".")
        fields = {"workflow_id": workflow_id, "wait_seconds": MAX_WAIT_SECONDS} if workflow_id else {}
        with suppress(ValidationError):
            params = self.reader.params.model_validate(fields | {"session_id": session_id or None})
            return partial(self.make, Call(self.reader, params, None), inf) if is_ours else None
        return None


def refused(error: Exception) -> Json:
    refusal = refusal_for(error)
    return tool_result({"error": {"kind": refusal.kind, "message": refusal.message}}, is_error=True)


def tool_result(content: Json, is_error: bool = False) -> Json:
    """Some hosts show their model only the text, and others only the structure."""
    text = {"type": "text", "text": encode(content).decode()}
    return {"content": [text], "structuredContent": content, "isError": is_error}
