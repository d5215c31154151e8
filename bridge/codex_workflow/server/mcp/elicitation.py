"""Asks the user, through their host, to confirm what only a person may decide.

An agent cannot forge the answer, because it writes only a call's `arguments`. The answer comes from the host
itself: as the reply to our own request or, from MCP revision 2026-07-28, in `inputResponses` of a repeated
call.
"""

from uuid import uuid4

from codex_workflow.server.transport.outlet import Outlet
from codex_workflow_protocol.envelope import Json
from codex_workflow_protocol.errors import NeedsPerson, WorkflowError

_METHOD = "elicitation/create"
_KEY = "decision"
_MAX_OPEN = 64  # questions that nobody has answered; the oldest is forgotten
# Some hosts accept a form with no fields by themselves, so a yes must be ticked.
_FORM = {
    "type": "object",
    "properties": {"confirm": {"type": "boolean", "title": "Yes, do this", "default": False}},
    "required": ["confirm"],
}


def can_ask(capabilities: object) -> bool:
    """Whether the host can show a form. In MCP, an empty `elicitation` capability means that it can."""
    declared = capabilities.get("elicitation") if isinstance(capabilities, dict) else None
    return isinstance(declared, dict) and (not declared or "form" in declared)


class Elicitation:
    def __init__(self, outlet: Outlet) -> None:
        self._outlet = outlet
        self._open: dict[str, NeedsPerson] = {}  # each question, by its `requestState`

    async def ask(self, needed: NeedsPerson) -> bool:
        """Returns True for a yes, and False if the host could not ask. Raises if the user says no."""
        reply = await self._outlet.ask(_METHOD, _request(needed), withdrawal="notifications/cancelled")
        if not reply.failed:
            _check_yes(reply.result, needed)
        return not reply.failed

    def input_required(self, needed: NeedsPerson) -> Json:
        state = uuid4().hex
        self._open = dict([*self._open.items(), (state, needed)][-_MAX_OPEN:])
        request = {"method": _METHOD, "params": {"mode": "form", **_request(needed)}}
        return {"resultType": "input_required", "inputRequests": {_KEY: request}, "requestState": state}

    def consent_in(self, call: Json) -> str | None:
        """The terms that the user agreed to, if this repeated call carries a yes.

        Each question can be answered only once. Raises if the user said no.
        """
        needed, responses = self._open.pop(str(call.get("requestState")), None), call.get("inputResponses")
        if not (needed and isinstance(responses, dict) and _KEY in responses):
            return None
        _check_yes(responses[_KEY], needed)
        return needed.terms


def _request(needed: NeedsPerson) -> Json:
    return {"message": needed.question, "requestedSchema": _FORM}


def _check_yes(answer: object, needed: NeedsPerson) -> None:
    """Some hosts say no without asking anyone, as `codex exec` does. That looks the same as a real no."""
    match answer:
        case {"action": "accept", "content": {"confirm": True}}:
            return
    raise WorkflowError(
        "wrong_phase",
        "The host did not confirm that, so nothing has changed. Either the user said no, or the host "
        "answered without asking them. Ask the user what they want. If they want this, they can run "
        f"`{needed.command}` in a terminal of their own.",
    )
