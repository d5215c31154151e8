"""Asks the user, through their host, to confirm what only a person may decide.

An agent writes a call's `arguments` and nothing else. The answer comes from the host itself: as the reply to
our own request, or since 2026-07-28 beside the arguments of a repeated call.
"""

from uuid import uuid4

from codex_workflow.server.transport.outlet import Outlet
from codex_workflow_protocol.envelope import Json
from codex_workflow_protocol.errors import WorkflowError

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
        self._open: dict[str, str] = {}  # the terms of each question, by its `requestState`

    async def ask(self, question: str) -> bool:
        """Returns True for a yes, and False if the host could not ask. Raises if the user says no."""
        reply = await self._outlet.ask(_METHOD, _request(question), withdrawal="notifications/cancelled")
        if not reply.failed:
            _check_yes(reply.result)
        return not reply.failed

    def input_required(self, question: str, terms: str) -> Json:
        state = uuid4().hex
        self._open = dict([*self._open.items(), (state, terms)][-_MAX_OPEN:])
        request = {"method": _METHOD, "params": {"mode": "form", **_request(question)}}
        return {"resultType": "input_required", "inputRequests": {_KEY: request}, "requestState": state}

    def consent_in(self, call: Json) -> str | None:
        """The terms that the user agreed to, if this repeated call carries a yes.

        Each question can be answered only once. Raises if the user said no.
        """
        terms, responses = self._open.pop(str(call.get("requestState")), None), call.get("inputResponses")
        if not (terms and isinstance(responses, dict) and _KEY in responses):
            return None
        _check_yes(responses[_KEY])
        return terms


def _request(question: str) -> Json:
    return {"message": question, "requestedSchema": _FORM}


def _check_yes(answer: object) -> None:
    match answer:
        case {"action": "accept", "content": {"confirm": True}}:
            return
    raise WorkflowError(
        "wrong_phase", "The user did not confirm that, so nothing has changed. Ask them what they want."
    )
