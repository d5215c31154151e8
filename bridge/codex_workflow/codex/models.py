"""Login, model and effort, checked before a turn: Codex itself accepts anything and fails later."""

from codex_workflow.codex.app_server import AppServer
from codex_workflow.codex.lockdown import user_config
from codex_workflow.codex.values import Json, ModelChoice
from codex_workflow_protocol.errors import WorkflowError


async def check_login(server: AppServer) -> bool:
    if server.models is None:
        account = await server.call("account/read", {})
        if account["requiresOpenaiAuth"] and not account.get("account"):
            server.retire()  # a process reads the login once, as it starts
            return False
        server.models = await server.call_pages("model/list", {"includeHidden": True})
    return True


async def choose(server: AppServer, model: str | None, effort: str | None, preferred: str) -> ModelChoice:
    config = await user_config(server)
    catalog: dict[str, Json] = {entry["model"]: entry for entry in server.models or ()}
    default = next((name for name, entry in catalog.items() if entry["isDefault"]), None)
    name = model or config.get("model") or default
    if name not in catalog:
        # The catalog is OpenAI's. It says nothing of another provider, or against the user's own default.
        other_provider = config.get("model_provider") not in (None, "openai") or config.get("openai_base_url")
        if name and (other_provider or name == config.get("model")):
            return ModelChoice(name, effort or None)
        offered = ", ".join(name for name, entry in catalog.items() if not entry["hidden"])
        raise WorkflowError("invalid_model", f"Codex has no model {name!r}. Choose one of: {offered}.")
    entry = catalog[name]
    efforts = [option["reasoningEffort"] for option in entry["supportedReasoningEfforts"]]
    if effort is None:
        effort = preferred if preferred in efforts else entry["defaultReasoningEffort"]
    elif effort not in efforts:
        message = f"{name} has no effort {effort!r}. Choose one of: {', '.join(efforts)}."
        raise WorkflowError("invalid_effort", message)
    return ModelChoice(entry["model"], effort)
