"""Runs a check's command in a sandbox, with no model, in a Codex process that does nothing else.

The sandbox's network is not simply turned off, because then a test could not listen on loopback, and Node.js
could not talk to its child processes. We use Codex's network proxy instead. It gives the command a private
loopback, and we tell it to let nothing out.
"""

from base64 import b64decode
from collections.abc import Callable

import trio

from codex_workflow.codex import probe
from codex_workflow.codex.app_server import AppServer
from codex_workflow.codex.failures import quote
from codex_workflow.codex.lockdown import unused_profile_name
from codex_workflow.codex.rpc import Refused
from codex_workflow.codex.values import Ending, Json, Sandbox
from codex_workflow.system import shell
from codex_workflow.system.host_platform import SANDBOX_CHANGES_THE_MACHINE

_STDERR_KEPT = 2000  # bytes; only the sandbox and the outer shell write there


def network_flaw(user: Json) -> str | None:
    """The reason why a check's network cannot be limited to a private loopback, or None if it can."""
    if SANDBOX_CHANGES_THE_MACHINE:
        return "Codex's sandbox for Windows cannot give a command a network of its own."
    # What is allowed here is added to every profile, and no setting of ours takes it out.
    proxy = (user.get("features") or {}).get("network_proxy")
    if isinstance(proxy, dict) and any(value for name, value in proxy.items() if name != "enabled"):
        return "Codex would open the network as `features.network_proxy` in its config.toml says."
    return None


def profile_names(user: Json) -> tuple[str, str]:
    """Two unused profile names.

    One is for the command, and one for the probe, which may also read our interpreter.
    """
    first = unused_profile_name(user)
    return first, unused_profile_name({"permissions": [*(user.get("permissions") or ()), first]})


def overrides(names: tuple[str, str], sandbox: Sandbox) -> list[str]:
    # "All" means only the sockets that the command can see, since it has its own network and mounts.
    sockets = ",dangerously_allow_all_unix_sockets=true" if sandbox.unix_sockets else ""
    return [
        *probe.overrides(names[1], sandbox),
        probe.profile(names[0], sandbox),
        *(f"permissions.{name}.network={{enabled=true,domains={{}}{sockets}}}" for name in names),
        "features.network_proxy=true",
    ]


async def execute(
    server: AppServer,
    name: str,
    sandbox: Sandbox,
    command: str,
    seconds: float,
    on_output: Callable[[bytes], None],
) -> Ending:
    """Run the command. If it runs out of time, it goes on until the caller ends the Codex process."""
    said = b""

    def hear(params: Json) -> None:
        nonlocal said
        data = b64decode(params["deltaBase64"])
        if params["stream"] == "stdout":
            on_output(data)
        else:
            said = (said + data)[-_STDERR_KEPT:]

    server.on_output = hear
    params = {
        # With Codex's own variables, a test's requests to its own server would go to the proxy.
        "command": shell.watched(command, dict(sandbox.environment)),
        "cwd": sandbox.cwd,
        "permissionProfile": name,
        "processId": "check",
        "streamStdoutStderr": True,
        "disableOutputCap": True,  # the cap keeps the start, and a test run ends with its summary
        "disableTimeout": True,
    }
    try:
        with trio.move_on_after(seconds):
            status = (await server.call_patiently("command/exec", params))["exitCode"]
            # A sandbox that breaks gives an exit status too. Only our shell's last mark shows that the status
            # is the command's own.
            if shell.ENDED in said:
                return Ending(status)
            words = said.replace(shell.STARTED, b"").decode(errors="replace") or f"exit status {status}"
            return Ending(flaw=f"Codex's sandbox broke down. {quote(words)}")
    except Refused as refusal:
        return Ending(flaw=f"Codex's sandbox broke down. {quote(refusal.message)}")
    return Ending() if said else Ending(flaw="Codex's sandbox did not start in time.")
