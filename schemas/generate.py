"""Writes this folder's JSON files, docs/protocol.md and the diagram in docs/architecture.md.

Run `python schemas/generate.py` after changing a model, the operation table or the transition table.
With `--check` it writes nothing and fails if a file is out of date.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any, get_args

from pydantic.json_schema import JsonSchemaMode, models_json_schema

from codex_workflow import __version__
from codex_workflow.workflow.continuation import FINAL
from codex_workflow.workflow.phases import TRANSITIONS
from codex_workflow_protocol import answers, views
from codex_workflow_protocol.base import Model
from codex_workflow_protocol.envelope import Json
from codex_workflow_protocol.errors import ErrorKind
from codex_workflow_protocol.operations import NOTIFICATIONS, OPERATIONS, Operation
from codex_workflow_protocol.schema import answer_schema, tool_schema

ROOT = Path(__file__).resolve().parent.parent
MODELS = "models.schema.json"
ANSWERS = (answers.PlanAnswer, answers.ReviewAnswer, answers.AlignmentAnswer, answers.ReconciliationAnswer)
WHO = {"agent": "Agent tools", "host": "Host methods", "person": "Methods for a person (`lsp` only)"}


def definitions() -> Json:
    wanted: list[tuple[type[Model], JsonSchemaMode]] = [
        *((operation.params, "validation") for operation in OPERATIONS.values()),
        *((operation.result, "serialization") for operation in OPERATIONS.values()),
        *((model, "serialization") for model, _ in NOTIFICATIONS.values()),
    ]
    found: Json = models_json_schema(wanted)[1]["$defs"]
    for definition in found.values():
        for field in definition.get("properties", {}).values():
            field.pop("title", None)
    return found


def openrpc(defs: Json) -> Json:
    def method(name: str, text: str, params: type[Model], result: type[Model] | None, **extra: Any) -> Json:
        schema, base = defs[params.__name__], f"{MODELS}#/$defs/{params.__name__}/properties"
        described = [
            {"name": key, "required": key in schema.get("required", ()), "schema": {"$ref": f"{base}/{key}"}}
            for key in schema["properties"]
        ]
        described.sort(key=lambda param: not param["required"])  # as OpenRPC requires
        entry = {"name": name, "description": text, "paramStructure": "by-name", "params": described}
        if result:
            entry["result"] = {"name": "result", "schema": {"$ref": f"{MODELS}#/$defs/{result.__name__}"}}
        return entry | {f"x-{key}": value for key, value in extra.items() if value}

    methods = [
        method(op.method, op.description, op.params, op.result, audience=op.audience, tool=op.tool)
        for op in OPERATIONS.values()
    ] + [method(name, text, model, None, sender="server") for name, (model, text) in NOTIFICATIONS.items()]
    return {
        "openrpc": "1.3.2",
        "info": {"title": "codex-workflow", "version": __version__},
        "methods": methods,
    }


def type_name(schema: Json) -> str:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "anyOf" in schema:
        return " or ".join(map(type_name, schema["anyOf"]))
    if "enum" in schema:
        too_many = len(schema["enum"]) == len(get_args(ErrorKind))
        return "[error kind](#errors)" if too_many else ", ".join(f"`{value}`" for value in schema["enum"])
    if schema["type"] == "array":
        return f"list of {type_name(schema['items'])}"
    if isinstance(values := schema.get("additionalProperties"), dict):
        return f"map of {type_name(values)}"
    return str(schema["type"])


def table(schema: Json, mark_required: bool) -> list[str]:
    required = schema.get("required", ()) if mark_required else ()
    rows = [
        f"| `{name}`{' (required)' * (name in required)} "
        f"| {type_name(field)} | {field.get('description', '')} |"
        for name, field in schema["properties"].items()
    ]
    return ["| Field | Type | Notes |", "|---|---|---|", *rows, ""] if rows else []


def operation_section(operation: Operation) -> list[str]:
    tool = f" MCP tool: `{operation.tool}`." if operation.tool else ""
    result = type_name({"$ref": operation.result.__name__})
    text = f"{operation.description}{tool} Returns {result}."
    return [f"### `{operation.method}`", "", text, "", *table(tool_schema(operation.params), True)]


def reference(defs: Json) -> str:
    lines = []
    for audience, title in WHO.items():
        lines += [f"## {title}", ""]
        for operation in OPERATIONS.values():
            lines += operation_section(operation) if operation.audience == audience else []
    lines += ["## Notifications", "", "| Method | Params | When |", "|---|---|---|"]
    lines += [
        f"| `{n}` | {type_name({'$ref': m.__name__})} | {text} |" for n, (m, text) in NOTIFICATIONS.items()
    ]
    lines += ["", "## Results", ""]
    for name, schema in defs.items():
        if hasattr(views, name):
            lines += [
                f"### {name}",
                "",
                schema.get("description", ""),
                "",
                *(table(schema, False) or ["`{}`", ""]),
            ]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines))


def diagram() -> str:
    lines = ["```mermaid", "stateDiagram-v2", "    [*] --> planning: start"]
    lines += ["    [*] --> executing: dispatch, review_only"]
    for event, (sources, target) in TRANSITIONS.items():
        lines += [f"    {source} --> {target}: {event}" for source in sources if source != target]
    return "\n".join([*lines, *(f"    {phase} --> [*]" for phase in sorted(FINAL)), "```", ""])


def with_generated(path: str, text: str) -> str:
    page = (ROOT / path).read_text(encoding="utf-8")
    head, marker, rest = page.partition("<!-- generated by schemas/generate.py -->\n")
    return head + marker + text + rest[rest.index("<!-- end generated -->") :]


def files() -> dict[str, str]:
    defs = definitions()
    documents = {
        MODELS: {"$schema": "https://json-schema.org/draft/2020-12/schema", "$defs": defs},
        "openrpc.json": openrpc(defs),
        "answers.json": {model.__name__: answer_schema(model) for model in ANSWERS},
    }
    return {f"schemas/{name}": json.dumps(value, indent=1) + "\n" for name, value in documents.items()} | {
        "docs/protocol.md": with_generated("docs/protocol.md", reference(defs)),
        "docs/architecture.md": with_generated("docs/architecture.md", diagram()),
    }


def main() -> None:
    for name, text in files().items():
        path = ROOT / name
        if "--check" not in sys.argv:
            path.write_text(text, encoding="utf-8", newline="\n")
        elif not path.exists() or path.read_text(encoding="utf-8") != text:
            sys.exit(f"{name} is out of date. Run `python schemas/generate.py`.")


if __name__ == "__main__":
    main()
