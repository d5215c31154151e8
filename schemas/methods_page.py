"""The reference of methods and results, from the table of operations and the models."""

import re
from typing import get_args

from pydantic.json_schema import models_json_schema

from codex_workflow.engine.operations.branch import BranchStatus
from codex_workflow.engine.operations.verification import Verification
from codex_workflow_protocol.envelope import Json
from codex_workflow_protocol.errors import ErrorKind
from codex_workflow_protocol.operations import NOTIFICATIONS, OPERATIONS, Operation
from codex_workflow_protocol.schema import tool_schema

INTRODUCTION = """# Methods and results

This page lists every method with its parameters, and every result. [The protocol](protocol.md) has the rules
that they share.
"""
AUDIENCES = {"agent": "Agent tools", "host": "Host methods", "person": "Methods for a person (`lsp` only)"}
# `status --json` and `verify --json` print these. They call no operation, so the contract lacks them.
COMMAND_RESULTS = (BranchStatus, Verification)


def methods_page() -> str:
    lines = [INTRODUCTION]
    for audience, title in AUDIENCES.items():
        lines += [f"## {title}", ""]
        for operation in OPERATIONS.values():
            lines += operation_section(operation) if operation.audience == audience else []
    lines += ["## Notifications", "", "| Method | Params | When |", "|---|---|---|"]
    for name, (model, text) in NOTIFICATIONS.items():
        lines.append(f"| `{name}` | {type_name({'$ref': model.__name__})} | {text} |")
    lines += ["", "## Results", ""]
    for name, schema in sorted(results().items()):
        lines += [f"### {name}", "", schema.get("description", ""), ""]
        lines += table(schema, mark_required=False) or ["`{}`", ""]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines))


def results() -> Json:
    """The schemas of all that a caller can be sent, by name."""
    models = [
        *(operation.result for operation in OPERATIONS.values()),
        *(model for model, _ in NOTIFICATIONS.values()),
        *COMMAND_RESULTS,
    ]
    schemas: Json = models_json_schema([(model, "serialization") for model in models])[1]["$defs"]
    return schemas


def operation_section(operation: Operation) -> list[str]:
    tool = f" MCP tool: `{operation.tool}`." if operation.tool else ""
    result = type_name({"$ref": operation.result.__name__})
    text = f"{operation.description}{tool} Returns {result}."
    return [
        f"### `{operation.method}`",
        "",
        text,
        "",
        *table(tool_schema(operation.params), mark_required=True),
    ]


def table(schema: Json, mark_required: bool) -> list[str]:
    required = schema.get("required", ()) if mark_required else ()
    rows = [
        f"| `{name}`{' (required)' * (name in required)} "
        f"| {type_name(field)} | {field.get('description', '')} |"
        for name, field in schema["properties"].items()
    ]
    return ["| Field | Type | Notes |", "|---|---|---|", *rows, ""] if rows else []


def type_name(schema: Json) -> str:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "anyOf" in schema:
        return " or ".join(map(type_name, schema["anyOf"]))
    if "enum" in schema:
        too_many = len(schema["enum"]) == len(get_args(ErrorKind))
        return (
            "[error kind](protocol.md#errors)"
            if too_many
            else ", ".join(f"`{value}`" for value in schema["enum"])
        )
    if schema["type"] == "array":
        return f"list of {type_name(schema['items'])}"
    if isinstance(values := schema.get("additionalProperties"), dict):
        return f"map of {type_name(values)}"
    return str(schema["type"])
