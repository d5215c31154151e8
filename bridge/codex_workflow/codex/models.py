"""Chooses the model and the effort, and refuses bad ones early. Codex accepts any, and fails only in the
turn.
"""

from collections.abc import Iterable
from dataclasses import replace

from codex_workflow.codex.app_server import AppServer
from codex_workflow.codex.failures import USE_OWN_CODEX
from codex_workflow.codex.values import Json, ModelChoice
from codex_workflow_protocol.errors import WorkflowError

_IF_NEWER = f"If your own Codex is newer and has it, {USE_OWN_CODEX}."
_UNKNOWN_MODEL: Json = {"max_context_window": 272_000}  # what Codex assumes of a model not in its catalog


def _listed_as(names: Iterable[str], name: str) -> str:
    """The catalog's name for a model, or an empty one.

    Codex takes the longest catalog name that the model's starts with, also after a `provider/` prefix.
    """
    known = (slug for slug in names if name.startswith(slug) or name.partition("/")[2].startswith(slug))
    return max(known, key=len, default="")


def _window(sizes: dict[str, Json], name: str, config: Json) -> int | None:
    """How many tokens a thread can hold before Codex summarises it."""
    model = sizes.get(_listed_as(sizes, name), _UNKNOWN_MODEL)
    asked = config.get("model_context_window") or model.get("context_window")
    context = min(filter(None, (asked, model.get("max_context_window"))), default=0)
    limit = config.get("model_auto_compact_token_limit") or model.get("auto_compact_token_limit")
    return min(filter(None, (context * 9 // 10, limit)), default=None)


async def choose(
    server: AppServer, config: Json, model: str | None, effort: str | None, preferred: str
) -> ModelChoice:
    """`model` and `effort` come from our settings. Where they are None, Codex's `config` decides.

    If that names no effort either, `preferred` is used, provided that the model supports it.
    """
    if server.models is None:
        server.models = await server.call_pages("model/list", {"includeHidden": True})
    catalog: dict[str, Json] = {entry["model"]: entry for entry in server.models}
    default = next((name for name, entry in catalog.items() if entry["isDefault"]), None)
    name = model or config.get("model") or default
    effort = effort or config.get("model_reasoning_effort")
    notices: tuple[str, ...] = ()
    # The catalog is OpenAI's, and says nothing of another provider.
    other_provider = config.get("model_provider") not in (None, "openai") or config.get("openai_base_url")
    if name and name not in catalog and (other_provider or name == config.get("model")):
        as_named = ModelChoice(name, effort, _window(server.sizes, name, config))
        if other_provider or _listed_as(catalog, name):
            return as_named
        # A ChatGPT plan can use only the listed models, so Codex's default replaces an unlisted one. With an
        # API key the name is kept: the model may exist, and another could cost more.
        if model or not (default and server.login and server.login.has_plan):
            return replace(as_named, notices=(_unlisted(name, "it gets only Codex's generic tools"),))
        name, notices = default, (_unlisted(name, f"{default} was used"),)
    if name not in catalog:
        server.retire()  # its catalog may be old, or the bundled one, and only a new process reads another
        offered = ", ".join(name for name, entry in catalog.items() if not entry["hidden"])
        message = f"Codex has no model {name!r}. Choose one of: {offered}. {_IF_NEWER}"
        raise WorkflowError("invalid_model", message)
    entry = catalog[name]
    efforts = [option["reasoningEffort"] for option in entry["supportedReasoningEfforts"]]
    if effort is None:
        effort = preferred if preferred in efforts else entry["defaultReasoningEffort"]
    elif effort not in efforts:
        message = f"{name} has no effort {effort!r}. Choose one of: {', '.join(efforts)}."
        raise WorkflowError("invalid_effort", message)
    return ModelChoice(entry["model"], effort, _window(server.sizes, entry["model"], config), notices=notices)


def _unlisted(name: str, result: str) -> str:
    return f"The Codex that we run does not list your default model, {name}, so {result}. {_IF_NEWER}"
