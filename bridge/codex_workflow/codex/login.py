"""Finds out whether a Codex process is logged in, and logs it in with an API key if it is not.

A stored login always wins, so that a key which happens to be in the environment is never billed.

`codex app-server` reads no key from the environment, so we send the key over its pipe. That process is
started with `IN_MEMORY`, so that it never writes the key to disk. It then cannot see a stored login either,
which is why an ordinary process looks for one first.
"""

import os
from dataclasses import dataclass, field

from codex_workflow.codex.app_server import AppServer
from codex_workflow.codex.failures import quote, setup_failure
from codex_workflow.codex.lockdown import user_config
from codex_workflow.codex.rpc import Refused
from codex_workflow.codex.values import Json, Login
from codex_workflow_protocol.errors import WorkflowError

IN_MEMORY = 'cli_auth_credentials_store="ephemeral"'
_VARIABLES = ("CODEX_API_KEY", "OPENAI_API_KEY")
_STORED = {"chatgpt": "a ChatGPT login", "apiKey": "the API key that Codex has stored"}
_UNKNOWN_PLAN = (
    "This Codex does not know your ChatGPT plan, and so does not fetch your workspace's policy, which may "
    "deny some files. Nothing was sent. Install the latest Codex, and name it in the `codex_command` setting."
)


@dataclass(frozen=True)
class ApiKey:
    variable: str
    secret: str = field(repr=False)


def key_in_environment() -> ApiKey | None:
    keys = (ApiKey(name, os.environ.get(name, "").strip()) for name in _VARIABLES)
    return next((key for key in keys if key.secret), None)


async def find(server: AppServer, key: ApiKey | None) -> Login | None:
    if not server.login:
        server.login = await (
            _hand_over(server, key) if key and IN_MEMORY in server.overrides else _read(server)
        )
    return server.login


async def confirm(server: AppServer) -> None:
    """If the service could not confirm the account earlier, ask again, and raise if it still cannot.

    Until Codex has read the account, it may not have the workspace's policy, so no turn may run.
    """
    if server.login and server.login.fault:
        if (found := await _read(server)) is None:
            raise lapsed()
        if found.fault:
            raise WorkflowError("connection_lost", found.fault)
        server.login = found


async def rate_limits(server: AppServer) -> Json | None:
    found = await find(server, None)
    if not found and await has_lapsed(server):
        raise lapsed()
    if not found or not found.has_plan:
        return None
    try:
        return await server.call("account/rateLimits/read", {})
    except Refused as refusal:
        message = f"The service did not say how much of the allowance is left. {quote(refusal.message)}"
        raise WorkflowError("connection_lost", message) from None


async def has_lapsed(server: AppServer) -> bool:
    """`account/read` reports a login that could not be renewed as no login at all."""
    return bool((await server.call("getAuthStatus", {}))["authMethod"])


def missing() -> WorkflowError:
    advice = f"Run `codex-workflow login`, or put an API key in {_VARIABLES[0]}."
    return WorkflowError("not_logged_in", f"Codex is not logged in. {advice}")


def lapsed() -> WorkflowError:
    return WorkflowError("not_logged_in", "Codex's login has expired. Run `codex-workflow login`.")


async def _read(server: AppServer) -> Login | None:
    try:
        reply = await server.call("account/read", {})
    except Refused as refusal:
        failure = setup_failure(refusal)
        if failure.kind == "connection_lost":  # `confirm` tries again, before each try of a turn
            return Login(_STORED["chatgpt"], failure.message, has_plan=True)
        server.retire()
        raise failure from None
    if reply["requiresOpenaiAuth"] and not reply.get("account"):
        server.retire()  # a process reads the login once, as it starts
        return None
    account = reply.get("account") or {}
    if account.get("planType") == "unknown":
        server.retire()
        raise WorkflowError("lockdown_unconfirmed", _UNKNOWN_PLAN)
    kind = account.get("type", "")
    return Login(_STORED.get(kind, "Codex's login"), has_plan=kind == "chatgpt")


async def _hand_over(server: AppServer, key: ApiKey) -> Login:
    why = "Its policy sets `cli_auth_credentials_store`, so it would write the key to disk."
    if (await user_config(server)).get("cli_auth_credentials_store") == "ephemeral":
        try:
            await server.call("account/login/start", {"type": "apiKey", "apiKey": key.secret})
            return Login(f"the API key in {key.variable}")
        except Refused as refusal:
            why = quote(refusal.message)
    server.retire()
    raise WorkflowError(
        "not_logged_in", f"Codex cannot use the key in {key.variable}. Run `codex-workflow login`. {why}"
    )
