"""Repairs a tool's arguments before they are validated.

Models fill optional fields with blanks, and some hosts change JSON types, for example by sending the list
`["a"]` as a string. Pydantic's lax mode already reads numbers and booleans that came as text. This module
drops the blanks and restores lists and objects, by the schema that the host was given. Whatever it cannot
repair is left for validation to report.
"""

from typing import Any

from pydantic_core import from_json

from codex_workflow.server.transport.methods import P, validated
from codex_workflow_protocol.envelope import Json
from codex_workflow_protocol.params import SessionParams
from codex_workflow_protocol.schema import tool_schema

# Gemini CLI adds this to every tool's schema, for its own scheduler, and then passes it on.
_HOSTS_OWN = "wait_for_previous"


def tool_arguments(model: type[P], sent: object) -> P:
    arguments = _fitted(tool_schema(model), sent or {})
    if isinstance(arguments, dict):
        arguments.pop(_HOSTS_OWN, None)
    return validated(model, arguments, strict=False)


def with_codex_subagent(arguments: P, meta: Json) -> P:
    """A subagent of Codex's has a thread of its own, but works for the session that started it.

    In the other hosts, a hook or a plugin of ours says so in the arguments.
    """
    match meta.get("x-codex-turn-metadata"):
        case {"session_id": str(session), "thread_id": str(thread), "parent_thread_id": str()}:
            if isinstance(arguments, SessionParams) and not arguments.session_id:
                return arguments.model_copy(update={"session_id": session, "agent_id": thread})
    return arguments


def _fitted(schema: Json, value: Any) -> Any:
    if options := schema.get("anyOf"):
        kind = "array" if isinstance(value, list) else "string"
        schema = next((option for option in options if option.get("type") == kind), {})
    wanted = schema.get("type")
    if wanted != "string":
        value = _decoded(value)
    match wanted, value:
        case "string", int(number) if not isinstance(number, bool):  # a float may have lost digits
            return str(number)
        case "array", decoded:
            items = decoded if isinstance(decoded, list) else [decoded]
            fitted = (_fitted(schema["items"], item) for item in items)
            return [item for item in fitted if not _is_blank(item)]
        case "object", dict(members):
            return _fitted_members(schema, members)
        case _, decoded:
            return decoded


def _fitted_members(schema: Json, members: Json) -> Json:
    named, others = schema.get("properties", {}), schema.get("additionalProperties") or {}
    optional = named.keys() - schema.get("required", ())
    fitted = {name: _fitted(named.get(name, others), value) for name, value in members.items()}
    return {name: value for name, value in fitted.items() if not (name in optional and _is_blank(value))}


def _decoded(value: Any) -> Any:
    """The list, object or null that a text spells. Any other text stays as it is, since it may be a name."""
    try:
        decoded = from_json(value) if isinstance(value, str) else value
    except ValueError:
        return value
    return decoded if isinstance(decoded, list | dict | None) else value


def _is_blank(value: Any) -> bool:
    if isinstance(value, list | dict):
        return all(map(_is_blank, value.values() if isinstance(value, dict) else value))
    return value is None or (isinstance(value, str) and not value.strip())
