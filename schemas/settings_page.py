"""The reference of settings, from their model."""

import json

from codex_workflow.settings import ProjectSettings, Settings
from codex_workflow_protocol.envelope import Json

INTRODUCTION = """# Settings

This page lists every setting. The column "Project" says whether a project's `.codex-workflow.toml` may set
it. [Settings and commands](../settings.md) says where the files are, and which one wins.

| Key | Default | Values | Project | Meaning |
|---|---|---|---|---|"""
TYPE_NAMES = {"array": "list", "object": "table", "boolean": "true or false"}


def settings_page() -> str:
    schemas = Settings.model_json_schema()["properties"]
    lines = [INTRODUCTION]
    for name, field in Settings.model_fields.items():
        default = "unset" if field.default in (None, (), {}) else f"`{json.dumps(field.default)}`"
        project = "yes" if name in ProjectSettings.model_fields else "no"
        lines.append(f"| `{name}` | {default} | {values(schemas[name])} | {project} | {field.description} |")
    return "\n".join([*lines, ""])


def values(schema: Json) -> str:
    if "maximum" in schema:
        lowest = schema["minimum"] if "minimum" in schema else f"over {schema['exclusiveMinimum']}"
        return f"{lowest} to {schema['maximum']}"
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    return TYPE_NAMES.get(schema.get("type", ""), "text")
