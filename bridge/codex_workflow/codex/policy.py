"""The policy that an administrator forces on Codex, and what it means for our lock-down.

Codex's requirements and managed config override the settings that we send. If the policy only makes commands
unsafe, the model gets no shell. If it overrides any other setting of ours, the run stops, unless that setting
is listed in `_HARMLESS`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from codex_workflow.codex import lockdown
from codex_workflow.codex.app_server import AppServer
from codex_workflow.codex.values import Json
from codex_workflow_protocol.errors import WorkflowError

Key = tuple[str, ...]

_REQUIREMENTS = "requirements.toml, or your workspace's"
_READ_ONLY = ":read-only"
_MANAGED_LAYERS = ("legacyManagedConfigTomlFromFile", "legacyManagedConfigTomlFromMdm")
# Each entry stands for the keys that begin with it.
_HARMLESS = (
    *(f"features.{name}" for name in lockdown.FEATURES_UNWANTED),
    "features.use_legacy_landlock",  # the probe finds out whether commands still run
    "features.code_mode.",
    "agents.",
    "allow_login_shell",
    "analytics.",
    "developer_instructions",
    "include_",
    "model_auto_compact_token_limit",
    "model_context_window",
    "project_doc_max_bytes",
    "skills.",
    "tools.",
)
# A policy may override these without a notice. Each turn sets its own effort, we open no project, and
# `shell_flaw` deals with the shell's settings.
_MOOT = ("model_reasoning_effort", "projects.", "features.shell_tool", "shell_environment_policy.")


@dataclass(frozen=True)
class Policy:
    requirements: Json
    layers: Sequence[tuple[str, Json]]  # where each comes from, and its settings

    @property
    def approval(self) -> str | Json:
        """The approval policy to ask for, among those allowed. Under any, we decline what Codex asks."""
        allowed = self.requirements.get("allowedApprovalPolicies") or ["never"]
        return next((each for each in ("never", "on-request") if each in allowed), allowed[0])

    @property
    def profile(self) -> str | None:
        """The built-in permission profile to use, if the policy has a list of profiles and so forbids ours.

        That profile can read the whole disk. It is safe only because the thread then gets no shell, and Codex
        has no other tool that reads a file.
        """
        return None if self.requirements.get("allowedPermissionProfiles") is None else _READ_ONLY

    @property
    def shell_flaw(self) -> str | None:
        reviewers = self.requirements.get("allowedApprovalsReviewers") or ["user"]
        if self.approval not in ("never", "on-request"):
            return f"{_sets(_REQUIREMENTS, 'allowed_approval_policies')}, so commands would need approval."
        if self.approval != "never" and "user" not in reviewers:
            risk = "so a model could let a command out of the sandbox"
            return f"{_sets(_REQUIREMENTS, 'allowed_approvals_reviewers')}, {risk}."
        return self._turned_off("shell_tool", "there is no shell") or self._command_flaw

    @property
    def check_flaw(self) -> str | None:
        if self.requirements.get("network"):  # what it allows is added to every profile
            return f"{_sets(_REQUIREMENTS, 'experimental_network')}, so a check could reach other machines."
        return self._turned_off("network_proxy", "a check would have the real network") or self._command_flaw

    @property
    def _command_flaw(self) -> str | None:
        if self.profile:
            return f"{_sets(_REQUIREMENTS, 'allowed_permission_profiles')}, which does not allow our sandbox."
        for name in ("filters", "include_only"):  # either replaces our list of variables
            for source, _ in self._forced(("shell_environment_policy", name)):
                key = f"shell_environment_policy.{name}"
                return f"{_sets(source, key)}, which would show your variables to commands."
        if self.requirements.get("allowedSandboxModes") == ["read-only"]:
            # Codex reports a managed config's mode as a requirement.
            managed = (_sets(source, "sandbox_mode") for source, _ in self._forced(("sandbox_mode",)))
            sets = next(managed, _sets(_REQUIREMENTS, "allowed_sandbox_modes"))
            return f"{sets}, so commands would have no scratch folder."
        return None

    def _turned_off(self, feature: str, result: str) -> str | None:
        sources = (source for source, value in self._forced(("features", feature)) if not value)
        return next((f"{_sets(source, f'features.{feature}')}, so {result}." for source in sources), None)

    def judge(self, config: Json, shell: bool) -> list[str]:
        """The notices for a thread with these settings. Raises if it must not start."""
        if self.profile and not self.requirements["allowedPermissionProfiles"].get(self.profile):
            raise _refusal(f"{_sets(_REQUIREMENTS, 'allowed_permission_profiles')} without `{self.profile}`.")
        if shell and self.shell_flaw:  # the policy is newer than the probe's result
            raise _refusal(self.shell_flaw)
        notices = [f"{self.shell_flaw} The model can only read and search."] if self.shell_flaw else []
        for key, ours in _leaves(config):
            if not (name := ".".join(key)).startswith(_MOOT):
                notices += [_overruled(source, name) for source, value in self._forced(key) if value != ours]
        return notices

    async def judge_features(self, server: AppServer, thread_id: str, config: Json) -> list[str]:
        """Like `judge`, for the features that are on in a thread that has started.

        A requirement may call a feature by an older name, which `judge` would miss.
        """
        if not self.requirements.get("featureRequirements"):
            return []
        features = await server.call_pages("experimentalFeature/list", {"threadId": thread_id})
        on = (f"features.{feature['name']}" for feature in features if feature["enabled"])
        unjudged = (name for name in on if not any(self._forced(tuple(name.split(".")))))
        return [_overruled(_REQUIREMENTS, name) for name in unjudged if config.get(name) is False]

    def _forced(self, key: Key) -> Iterator[tuple[str, object]]:
        """Each value that the policy forces on this setting, with where it comes from."""
        for source, settings in self.layers:
            value: object = settings
            for step in key:
                value = value.get(step) if isinstance(value, dict) else None
            if key[0] == "features" and isinstance(value, dict):
                value = value.get("enabled")
            if value is not None:
                yield source, value


async def read(server: AppServer) -> tuple[Json, Policy]:
    """The user's settings and the policy, as they are now."""
    reply = await lockdown.read_config(server, {"includeLayers": True})
    required = await requirements(server)
    as_settings = {
        "features": required.get("featureRequirements"),
        "allow_login_shell": required.get("allowLoginShell"),
        "model_provider": required.get("modelProvider"),
        "model_providers": required.get("modelProviders"),
    }
    managed = [
        (layer["name"].get("file", "the device's managed preferences"), layer["config"])
        for layer in reply.get("layers") or ()
        if layer["name"]["type"] in _MANAGED_LAYERS
    ]
    return reply["config"], Policy(required, [(_REQUIREMENTS, as_settings), *managed])


async def requirements(server: AppServer) -> Json:
    """The administrator's requirements, or nothing if there are none. For file rules, see managed.py."""
    return (await server.call("configRequirements/read", {})).get("requirements") or {}


def _leaves(table: Json, above: Key = ()) -> Iterator[tuple[Key, object]]:
    """Each setting with its full key. Dots separate the parts of a key only at the top level."""
    for name, value in table.items():
        key = (*above, name) if above else tuple(name.split("."))
        yield from _leaves(value, key) if isinstance(value, dict) else [(key, value)]


def _overruled(source: str, name: str) -> str:
    """The notice for a setting of ours that the policy overrides. Raises unless that is harmless."""
    if name.startswith(_HARMLESS):
        return f"{_sets(source, name)} and so overrides our setting. The sandbox is not affected."
    raise _refusal(f"{_sets(source, name)} and so overrides a setting that keeps the model in its sandbox.")


def _sets(source: str, name: str) -> str:
    return f"Codex's policy ({source}) sets `{name}`"


def _refusal(reason: str) -> WorkflowError:
    return WorkflowError("lockdown_unconfirmed", f"{reason} No turn was run. Ask your Codex administrator.")
