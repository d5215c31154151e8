"""The lock-down: settings that confine a thread to its sandbox, whatever the user's or project's config says.

Codex forgets them when it unloads a thread, so we send them with every start and every resume. Codex merges
our tables with the user's, so an empty `mcp_servers` would turn nothing off. We therefore read the user's
settings each time, and turn each entry off by name.

We never send the `sandbox` parameter, because it would silently replace our permission profile.
"""

import itertools
import json
import os

from codex_workflow.codex.app_server import AppServer
from codex_workflow.codex.failures import config_failure
from codex_workflow.codex.rpc import Refused
from codex_workflow.codex.values import NEEDED, Json, Sandbox, ThreadSpec
from codex_workflow.system.paths import GLOB
from codex_workflow.system.shell import INHERITED
from codex_workflow_protocol.errors import WorkflowError

PROFILE = "codex_workflow_read_only"

# These run programs or write files outside the sandbox, or reach other machines.
_FEATURES_UNSAFE = (
    "plugins",
    "apps",
    "hooks",
    "shell_snapshot",
    "skill_mcp_dependency_install",
    "browser_use",
    "computer_use",
    "image_generation",
    "memories",
)
FEATURES_UNWANTED = (
    # These start other agents in the same sandbox, prolong a turn, or ask for what we would decline.
    "multi_agent",
    "multi_agent_v2",
    "goals",
    "request_permissions_tool",
    "exec_permission_approvals",
    # These cost bytes or time and do nothing for a review.
    "view_image",
    "sleep_tool",
    "tool_suggest",
    "unified_exec_tty",
    "unbounded_connection_retries",
)
# An allow list, because a secret's variable can have any name.
_VARIABLES = ("PATH", "HOME", "SHELL", "TERM", "TMPDIR", "PSMODULEPATH", *INHERITED)
# The variables that the probe and the checks get. They are few, because a check can also read those of the
# sandbox's own processes. The probe runs our interpreter, which may need help to find its libraries.
FEW_VARIABLES = f"shell_environment_policy.include_only={json.dumps([*_VARIABLES, 'LD_LIBRARY_PATH'])}"
_SETTINGS: Json = {
    **{f"features.{name}": False for name in (*_FEATURES_UNSAFE, *FEATURES_UNWANTED)},
    **NEEDED,
    "agents.enabled": False,
    "analytics.enabled": False,
    "notify": [],
    "web_search": "disabled",
    "tools.experimental_request_user_input.enabled": False,
    "allow_login_shell": False,
    "shell_environment_policy.ignore_default_excludes": False,
    "shell_environment_policy.experimental_use_profile": False,
    # The change under review must not write its reviewer's instructions.
    "project_doc_max_bytes": 0,
    "developer_instructions": "",
    "skills.include_instructions": False,
    # Both would list the sandbox's paths in each request.
    "include_environment_context": False,
    "include_permissions_instructions": False,
    "thread_unload_delay_secs": 0,  # or a released thread keeps its writer lock and its commands for 60 s
}


async def user_config(server: AppServer, project: str | None = None) -> Json:
    """The settings in force in a project, or outside any."""
    config: Json = (await read_config(server, {"cwd": project} if project else {}))["config"]
    return config


async def project_and_user_config(server: AppServer, project: str) -> tuple[Json, Json]:
    """Both results of `user_config`, from one request unless the project has settings of its own."""
    reply = await read_config(server, {"cwd": project, "includeLayers": True})
    has_own = any(layer["name"]["type"] == "project" for layer in reply.get("layers") or ())
    return reply["config"], await user_config(server) if has_own else reply["config"]


async def read_config(server: AppServer, params: Json) -> Json:
    try:
        return await server.call("config/read", params)
    except Refused as refusal:
        file = server.rejected_file or os.path.join(server.hello["codexHome"], "config.toml")
        if project := params.get("cwd"):
            await user_config(server)  # raises if the fault is not the project's
            file = os.path.join(project, ".codex", "config.toml")
        raise config_failure(refusal, file) from None


def settings(user: Json, cwd: str) -> Json:
    """What any thread needs, so that starting it runs nothing of the user's or the project's."""
    return _SETTINGS | {
        "mcp_servers": {server_name: {"enabled": False} for server_name in user.get("mcp_servers") or ()},
        # An untrusted project's .codex folder is not loaded: no settings, rules, hooks or servers.
        "projects": {path: {"trust_level": "untrusted"} for path in (*(user.get("projects") or ()), cwd)},
    }


async def thread_params(
    server: AppServer, spec: ThreadSpec, user: Json, approval: str | Json, built_in: str | None
) -> Json:
    """`built_in` names a permission profile of Codex's to use in place of ours."""
    cwd, route = spec.sandbox.cwd, spec.choice.route
    skills = await server.call("skills/list", {"cwds": [cwd], "forceReload": True})
    name = unused_profile_name(user)
    # A top-level bash whose stdin is a socket runs ~/.bashrc, and SHLVL tells it that it is not top-level.
    variables = {**dict(spec.sandbox.environment), "SHLVL": "1"}
    config = {
        **route.settings,
        **settings(user, cwd),
        "default_permissions": built_in or name,
        f"permissions.{name}": {"filesystem": file_rules(spec.sandbox, spec.shell)},
        "shell_environment_policy.include_only": (*_VARIABLES, *variables),
        **{f"shell_environment_policy.set.{variable}": value for variable, value in variables.items()},
        # Otherwise a `$name` anywhere in the diff pulls that skill's text into the request.
        "skills.config": [
            {"path": skill["path"], "enabled": False} for entry in skills["data"] for skill in entry["skills"]
        ],
        "features.shell_tool": spec.shell,
        # A script that is still running after this costs a request to wait for.
        "features.code_mode.default_exec_yield_time_ms": int(server.limits.idle_turn_seconds * 1000 / 2),
    }
    if spec.choice.effort:
        config["model_reasoning_effort"] = spec.choice.effort
    return {
        "cwd": cwd,
        "model": spec.choice.model,
        "modelProvider": route.provider,
        "serviceTier": route.service_tier,
        "baseInstructions": spec.instructions,
        "approvalPolicy": approval,
        "approvalsReviewer": "user",  # that is us, and we decline everything
        "config": config,
    }


def unused_profile_name(user: Json) -> str:
    """A profile of the same name in the user's config would be merged into ours."""
    names = (f"{PROFILE}{'_' * count}" for count in itertools.count())
    return next(name for name in names if name not in (user.get("permissions") or ()))


def file_rules(sandbox: Sandbox, shell: bool) -> dict[str, str]:
    """The `filesystem` table of our permission profile. A path that is not listed cannot be read.

    `guard` is denied so that there is always a `deny` entry. Without one, Codex runs a command outside the
    sandbox if one of the user's `allow` rules matches it.
    """
    if not shell:
        readable = dict.fromkeys((":minimal", *(() if GLOB.search(sandbox.cwd) else (sandbox.cwd,))), "read")
        return readable | {sandbox.guard: "deny"}
    readable = dict.fromkeys((":minimal", *sandbox.readable, sandbox.cwd), "read")
    return readable | {sandbox.scratch: "write"} | dict.fromkeys((sandbox.guard, *sandbox.denied), "deny")


def confirm(params: Json, reply: Json, spec: ThreadSpec) -> None:
    """Raise unless Codex's reply to a start or a resume shows the lock-down that we asked for."""
    sandbox = reply.get("sandbox") or {}
    profile = (reply.get("activePermissionProfile") or {}).get("id")
    is_as_asked = (
        profile == params["config"]["default_permissions"]
        and reply.get("approvalPolicy") == params["approvalPolicy"]
    )
    # A command leaves the sandbox only with an approval, so nobody but us may be able to give one.
    nobody_approves = (
        params["approvalPolicy"] == "never" or reply.get("approvalsReviewer") == "user" or not spec.shell
    )
    writes_only_scratch = (
        spec.shell
        and sandbox.get("type") == "workspaceWrite"
        and sandbox.get("writableRoots") == [spec.sandbox.scratch]
    )
    files_are_safe = sandbox.get("type") == "readOnly" or writes_only_scratch
    if not (is_as_asked and nobody_approves and files_are_safe) or sandbox.get("networkAccess"):
        raise WorkflowError(
            "lockdown_unconfirmed",
            "Codex did not confirm the read-only profile, so no turn was run. Unset `codex_command` to use "
            "the bundled Codex, or ask whether a managed Codex policy forbids custom permission profiles.",
        )
