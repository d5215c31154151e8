"""Which provider a role's requests go to, and with which of the user's Codex settings.

`codex app-server` takes no `--profile`. So we read a profile's file ourselves, and send what it says about
the model with each thread. The only other thing that we take from it is which files it denies, so a profile
cannot loosen the lock-down.
"""

import tomllib
from pathlib import Path

from pydantic import BaseModel, ValidationError

from codex_workflow.codex.values import Json, Preference, Route
from codex_workflow_protocol.base import explain
from codex_workflow_protocol.errors import WorkflowError

OPENAI = "openai"
APART = f'model_provider="{OPENAI}"'
_FOR_THE_THREAD = (
    "model_providers",
    "openai_base_url",
    "model_context_window",
    "model_auto_compact_token_limit",
)


class _Profile(BaseModel, defer_build=True):
    model: str | None = None
    review_model: str | None = None
    model_reasoning_effort: str | None = None
    service_tier: str | None = None
    model_provider: str | None = None
    model_providers: dict[str, Json] | None = None
    openai_base_url: str | None = None
    model_context_window: int | None = None
    model_auto_compact_token_limit: int | None = None
    default_permissions: str | None = None
    permissions: dict[str, Json] | None = None


def resolve(user: Json, preference: Preference, codex_home: str) -> tuple[Json, Route]:
    """The user's settings as they apply to the role, and what its threads must be told."""
    profile = read_profile(codex_home, preference.profile) if preference.profile else {}
    names = ("review_model", "model") if preference.reviews else ("model",)
    config = user | profile
    named_models = (layer[name] for layer in (profile, user) for name in names if layer.get(name))
    config["model"] = next(named_models, None)
    config["model_provider"] = preference.provider or config.get("model_provider") or OPENAI
    config["model_reasoning_effort"] = profile.get("model_reasoning_effort")
    # The user's own tier is not inherited if it is a faster one. That costs more, and they chose it for chats
    # in which they sit and wait. `flex` is cheaper, so it is kept.
    tier = profile.get("service_tier") or ("flex" if user.get("service_tier") == "flex" else "default")
    provider = config["model_provider"]
    settings = {name: profile[name] for name in _FOR_THE_THREAD if name in profile}
    login = _needs_login(provider, user, profile)
    apart = login and not _needs_login(user.get("model_provider") or OPENAI, user)
    return config, Route(provider, settings | {"model_provider": provider}, tier, login, apart)


def _needs_login(provider: str, *layers: Json) -> bool:
    definitions = ((layer.get("model_providers") or {}).get(provider, {}) for layer in layers)
    return provider == OPENAI or any(each.get("requires_openai_auth") for each in definitions)


def read_profile(codex_home: str, name: str) -> Json:
    file = Path(codex_home, f"{name}.config.toml")
    try:
        values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        return _Profile.model_validate(values).model_dump(exclude_none=True)
    except (OSError, ValueError) as error:
        problem = explain(error) if isinstance(error, ValidationError) else error
        message = f"The Codex profile in {file} cannot be used: {problem}."
        raise WorkflowError("invalid_settings", message) from None
