"""A tool's arguments as they really come: models fill what is optional, and hosts change JSON types.

Pydantic's lax mode reads numbers and booleans that were sent as text. This module restores the shapes, by
the schema that the host was given. Whatever it cannot restore is left for validation to name.
"""

from typing import Any

from pydantic_core import from_json

from codex_workflow.server.transport.methods import P, validated
from codex_workflow_protocol.envelope import Json
from codex_workflow_protocol.schema import tool_schema


def tool_arguments(model: type[P], sent: object) -> P:
    return validated(model, _fitted(tool_schema(model), sent or {}), strict=False)


def _fitted(schema: Json, value: Any) -> Any:
    if options := schema.get("anyOf"):
        kind = "array" if isinstance(value, list) else "string"
        schema = next((option for option in options if option.get("type") == kind), {})
    match schema.get("type"), value if schema.get("type") == "string" else _decoded(value):
        case "string", int(number) if not isinstance(number, bool):  # a float may have lost digits
            return str(number)
        case "array", decoded:
            items = decoded if isinstance(decoded, list) else [decoded]
            return [item for each in items if not _is_blank(item := _fitted(schema["items"], each))]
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
