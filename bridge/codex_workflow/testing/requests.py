"""What Codex sent to the scripted model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from codex_workflow.testing.replies import Json
from codex_workflow.workflow.text import QUESTION

TurnKind = Literal["plan", "review", "alignment", "reconciliation", "verification", "question"]
_KINDS: dict[str, TurnKind] = {
    "planMarkdown": "plan",
    "verdict": "review",
    "conflicts": "alignment",
    "rulings": "reconciliation",
    "answer": "question",
}


@dataclass(frozen=True)
class ModelRequest:
    body: Json
    size: int  # bytes

    @property
    def schema(self) -> Json | None:
        schema: Json | None = ((self.body.get("text") or {}).get("format") or {}).get("schema")
        return schema

    @property
    def kind(self) -> TurnKind | None:
        return turn_kind(self.schema, self.prompt)

    @property
    def prompts(self) -> list[str]:
        """Every user message, oldest first. Codex adds some of its own."""
        return [_text(item["content"]) for item in self._input if item.get("role") == "user"]

    @property
    def prompt(self) -> str:
        return next(reversed(self.prompts), "")

    @property
    def thread(self) -> str:
        return str(self.body.get("prompt_cache_key", ""))

    @property
    def tool_outputs(self) -> list[str]:
        """The output of every tool call in the thread so far, oldest first."""
        return [_text(item["output"]) for item in self._input if item.get("type", "").endswith("call_output")]

    @property
    def code_mode(self) -> bool:
        """Whether tools are reached through the JavaScript `exec` tool, not called one by one."""
        return any(item.get("type") == "additional_tools" for item in self._input)

    @property
    def _input(self) -> list[Json]:
        return list(self.body.get("input", ()))


def turn_kind(schema: Json | None, prompt: str = "") -> TurnKind | None:
    """Which kind of turn has this output schema.

    A question reuses the schema of its thread's other turns, so it is recognised by its prompt.
    """
    if schema and QUESTION in prompt:
        return "question"
    properties = (schema or {}).get("properties", {})
    if "sameAs" in properties.get("rulings", {}).get("items", {}).get("properties", {}):
        return "verification"
    return next((kind for name, kind in _KINDS.items() if name in properties), None)


def strictness_faults(schema: Json, where: str = "schema") -> Iterator[str]:
    """Why the real service would refuse `schema` for structured output. Codex itself does not check."""
    if where == "schema" and schema.get("type") != "object":
        yield "schema: the root must be an object"
    if not schema.keys() & {"type", "$ref", "anyOf"}:
        yield f"{where}: 'type' is missing"
    if "$ref" in schema and len(schema) > 1:
        yield f"{where}: '$ref' cannot have other keywords"
    for keyword in schema.keys() & {"default", "allOf", "oneOf", "not"}:
        yield f"{where}: '{keyword}' is not permitted"
    properties = schema.get("properties", {})
    if schema.get("type") == "object" or properties:
        if schema.get("additionalProperties") is not False:
            yield f"{where}: 'additionalProperties' must be false"
        if set(schema.get("required", ())) != set(properties):
            yield f"{where}: 'required' must list every property"
    children = {**properties, **schema.get("$defs", {}), **dict(enumerate(schema.get("anyOf", ())))}
    if "items" in schema:
        children["[]"] = schema["items"]
    for name, child in children.items():
        yield from strictness_faults(child, f"{where}.{name}")


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
