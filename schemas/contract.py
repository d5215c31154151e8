"""The machine-readable contract: the JSON files of this folder."""

import json
from typing import Any

from pydantic.json_schema import JsonSchemaMode, models_json_schema

from codex_workflow import __version__
from codex_workflow_protocol import answers
from codex_workflow_protocol.base import Model
from codex_workflow_protocol.envelope import Json
from codex_workflow_protocol.operations import NOTIFICATIONS, OPERATIONS
from codex_workflow_protocol.schema import answer_schema

MODELS = "models.schema.json"
ANSWERS = (answers.PlanAnswer, answers.ReviewAnswer, answers.AlignmentAnswer, answers.ReconciliationAnswer)


def json_files() -> dict[str, str]:
    defs = definitions()
    documents = {
        MODELS: {"$schema": "https://json-schema.org/draft/2020-12/schema", "$defs": defs},
        "openrpc.json": openrpc(defs),
        "answers.json": {model.__name__: answer_schema(model) for model in ANSWERS},
    }
    return {name: json.dumps(value, indent=1) + "\n" for name, value in documents.items()}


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
