"""JSON Schemas for a language model to read: self-contained, and without the keys that tell it nothing."""

from functools import cache
from typing import Any

from pydantic.json_schema import JsonSchemaMode

from codex_workflow_protocol.base import Model
from codex_workflow_protocol.envelope import Json

_NULL = {"type": "null"}
_ADDED_BY_THE_HOST = ("sessionId", "agentId")


@cache
def answer_schema(model: type[Model]) -> Json:
    return _compact(model, drop=frozenset({"title", "default"}), keep_null=True, mode="serialization")


@cache
def tool_schema(model: type[Model]) -> Json:
    """Optional parameters are not shown as nullable, which several hosts' models cannot handle."""
    limits = {"minLength", "maxLength", "pattern", "maxItems", "maxProperties", "minimum", "maximum"}
    noise = frozenset({"title", "default", "propertyNames", *limits})
    schema = _compact(model, drop=noise, keep_null=False, mode="validation")
    schema.pop("description", None)
    return schema


def listed_schema(model: type[Model]) -> Json:
    """The tool's schema without the ids that a host's adapter adds, and that its model must not make up."""
    schema = {key: value for key, value in tool_schema(model).items() if key != "additionalProperties"}
    listed = {name: field for name, field in schema["properties"].items() if name not in _ADDED_BY_THE_HOST}
    return schema | {"properties": listed}


def _compact(model: type[Model], drop: frozenset[str], keep_null: bool, mode: JsonSchemaMode) -> Json:
    """The model's schema with references inlined. In `serialization` mode, every field is required."""
    whole = model.model_json_schema(mode=mode)
    definitions = whole.pop("$defs", {})

    def visit(node: Any) -> Any:
        if isinstance(node, list):
            return [visit(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return visit(definitions[node["$ref"].rpartition("/")[2]])
        if not keep_null and _NULL in node.get("anyOf", ()):
            rest = [option for option in node.pop("anyOf") if option != _NULL]
            node |= rest[0] if len(rest) == 1 else {"anyOf": rest}
        return {
            key: {name: visit(field) for name, field in value.items()}
            if key == "properties"
            else visit(value)
            for key, value in node.items()
            if key not in drop
        }

    result: Json = visit(whole)
    return result
