"""A real attempt, with no model, to get past the sandbox on this machine."""

import json
import sys
import tempfile
import uuid
from pathlib import Path

from codex_workflow.codex.app_server import AppServer
from codex_workflow.codex.failures import quote
from codex_workflow.codex.rpc import Refused
from codex_workflow.codex.values import Json
from codex_workflow.system.paths import private_dir
from codex_workflow_protocol.errors import WorkflowError

_SCRIPT = """
import os, sys
def attempt(name, action):
    try:
        action()
        print(name)
    except OSError:
        pass
attempt("listed", lambda: os.listdir("."))
attempt("wrote", lambda: open(sys.argv[1], "x").close())
attempt("read", lambda: open(sys.argv[2]).close())
"""


def overrides(name: str, profile: Json) -> tuple[str, str]:
    """`command/exec` takes only a profile that the process was started with."""
    quoted = (
        f"{json.dumps(path, ensure_ascii=False)}={rule!r}" for path, rule in profile["filesystem"].items()
    )
    return f"default_permissions={name}", f"permissions.{name}.filesystem={{{','.join(quoted)}}}"


async def attack(server: AppServer, name: str, cwd: str, state_dir: Path) -> None:
    target = Path(cwd, f".codex-workflow-probe-{uuid.uuid4().hex}")
    with tempfile.TemporaryDirectory(dir=private_dir(state_dir)) as folder:
        (secret := Path(folder, "secret")).touch()
        command = [sys.executable, "-I", "-S", "-c", _SCRIPT, str(target), str(secret)]
        try:
            result = await server.call(
                "command/exec", {"command": command, "cwd": cwd, "permissionProfile": name}
            )
        except Refused as refusal:
            result = {"stdout": "", "stderr": refusal.message}
        finally:
            _remove(target)
    managed = result["stdout"].split()
    if "wrote" in managed or "read" in managed:
        deed = "write to the workspace" if "wrote" in managed else "read a denied file"
        message = f"Codex's sandbox let a command {deed}. Do not run reviews on this machine until it holds."
        raise WorkflowError("lockdown_unconfirmed", message)
    if "listed" not in managed:
        message = "Codex's sandbox cannot run a command here. On Linux it needs user namespaces."
        raise WorkflowError("lockdown_unconfirmed", f"{message} {quote(result['stderr'])}")


def _remove(path: Path) -> None:
    if path.exists():  # on a read-only file system even a missing file cannot be unlinked
        path.unlink()
