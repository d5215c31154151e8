"""Model and effort, checked before a turn: Codex itself accepts anything and fails later."""

from codex_workflow.codex.app_server import AppServer
from codex_workflow.codex.values import Json, ModelChoice
from codex_workflow_protocol.errors import WorkflowError

_UNKNOWN_MODEL: Json = {"max_context_window": 272_000}  # what Codex assumes of a model not in its catalog


def _window(sizes: dict[str, Json], name: str, config: Json) -> int | None:
    """How many tokens a thread can hold before Codex summarises it.

    Codex looks a model up by the longest catalog name that its name starts with, also after a `provider/`
    prefix.
    """
    known = (slug for slug in sizes if name.startswith(slug) or name.partition("/")[2].startswith(slug))
    model = sizes.get(max(known, key=len, default=""), _UNKNOWN_MODEL)
    asked = config.get("model_context_window") or model.get("context_window")
    context = min(filter(None, (asked, model.get("max_context_window"))), default=0)
    limit = config.get("model_auto_compact_token_limit") or model.get("auto_compact_token_limit")
    return min(filter(None, (context * 9 // 10, limit)), default=None)


async def choose(
    server: AppServer, config: Json, model: str | None, effort: str | None, preferred: str
) -> ModelChoice:
    if server.models is None:
        server.models = await server.call_pages("model/list", {"includeHidden": True})
    catalog: dict[str, Json] = {entry["model"]: entry for entry in server.models}
    default = next((name for name, entry in catalog.items() if entry["isDefault"]), None)
    name = model or config.get("model") or default
    effort = effort or config.get("model_reasoning_effort")
    if name not in catalog:
        # The catalog is OpenAI's. It says nothing of another provider, or against the user's own default.
        other_provider = config.get("model_provider") not in (None, "openai") or config.get("openai_base_url")
        if name and (other_provider or name == config.get("model")):
            return ModelChoice(name, effort, _window(server.sizes, name, config))
        offered = ", ".join(name for name, entry in catalog.items() if not entry["hidden"])
        raise WorkflowError("invalid_model", f"Codex has no model {name!r}. Choose one of: {offered}.")
    entry = catalog[name]
    efforts = [option["reasoningEffort"] for option in entry["supportedReasoningEfforts"]]
    if effort is None:
        effort = preferred if preferred in efforts else entry["defaultReasoningEffort"]
    elif effort not in efforts:
        message = f"{name} has no effort {effort!r}. Choose one of: {', '.join(efforts)}."
        raise WorkflowError("invalid_effort", message)
    return ModelChoice(entry["model"], effort, _window(server.sizes, entry["model"], config))
