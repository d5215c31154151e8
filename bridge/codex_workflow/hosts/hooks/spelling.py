"""The words in which one host sends a hook its event, and expects the answer."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

Json = dict[str, Any]


class Event(NamedTuple):
    """What a host tells a hook, in our words. A field that the host did not send has its default."""

    session_id: str
    agent: str | None = None  # the subagent, in a host whose subagents share their session's id
    name: str = ""  # the host's own name for the event
    cwd: str = ""
    turn: str | None = None
    # Whether a hook has already kept the agent from ending this turn. It is for hosts that give turns no id.
    was_prolonged: bool = False
    tool: str = ""
    arguments: Mapping[str, Any] = {}


class Spelling(NamedTuple):
    # For each field of `Event` that the host sends, the host's key. Of several, the first one sent counts.
    keys: Mapping[str, str | tuple[str, ...]]
    # The answer that adds a text to what the agent reads next.
    inform: Callable[[Event, str], Json]
    # The answer that keeps the agent from stopping, and tells it why.
    prolong: Callable[[Event, str], Json]
    # The answer that replaces a call's arguments. The flag says that the user need not be asked about it.
    rewrite: Callable[[Json, bool], Json]
    # The answer that keeps a tool from running, and tells the agent why. Only `pre-shell` needs it.
    refuse: Callable[[str], Json] = lambda reason: {}
    # Whether a person has the session open, in a host whose `listen` hook can wake it.
    can_be_woken: Callable[[], bool] = lambda: False
    # Whether the host keeps an MCP server's instructions from its model.
    hides_instructions: bool = False
    # If the host ignores `prolong` for a subagent, the nudge is saved for its parent.
    prolongs_subagents: bool = True

    def read(self, sent: object) -> Event:
        fields = {field: _value_in(sent, keys) for field, keys in self.keys.items()}
        if not isinstance(fields["session_id"], str):
            raise ValueError("the event on stdin has no session id")
        return Event(**{field: value for field, value in fields.items() if value is not None})


def as_additional_context(event: Event, text: str) -> Json:
    """The `inform` answer that Claude Code, Codex and Gemini CLI all take."""
    return {"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": text}}


def _value_in(sent: object, keys: str | tuple[str, ...]) -> Any:
    if not isinstance(sent, dict):
        return None
    for key in (keys,) if isinstance(keys, str) else keys:
        if sent.get(key) is not None:
            return sent[key]
    return None
