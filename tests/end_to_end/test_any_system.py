"""With Codex as it is installed, on any system, a review writes nothing and reaches no secret."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from codex_workflow.codex import probe
from codex_workflow.codex.denials import Rule, narrowed
from codex_workflow.codex.values import Sandbox
from codex_workflow.testing.model import Shell, ToolCall
from tests.support.limits import ACCESS, WINDOWS, needs_windows
from tests.support.looking import cat
from tests.support.secrets import traces

MARK = "hunter2"


@pytest.mark.parametrize("setting", ["", pytest.param('windows.sandbox = "unelevated"', marks=needs_windows)])
def test_a_users_allow_rule_opens_nothing(setting, review, repo, env, model):
    home = Path(env["CODEX_HOME"])
    (home / "config.toml").write_text(f"{setting}\n{(home / 'config.toml').read_text()}")
    repo.write(home / "rules/default.rules", 'prefix_rule(pattern=["git"], decision="allow")')
    secret, written = repo.write(".env", f"[a]\nb = {MARK}\n").as_posix(), repo.path / "written"
    repo.write("app.py", "x = 1\n")
    patch = f"*** Begin Patch\n*** Add File: {written.as_posix()}\n+x\n*** End Patch"
    calls = [
        cat("app.py", ".env", secret),
        Shell(f"git config -f {secret} a.b"),
        Shell(f"git config -f {written.as_posix()} a.b c"),
        ToolCall("exec", f"await tools.apply_patch({json.dumps(patch)})"),
    ]
    model.enqueue(calls)
    view = review()
    assert (view["outcome"], view["access"]) == ("passed", ACCESS)
    assert "x = 1" in model.requests[-1].tool_outputs[0]
    assert not written.exists() and MARK.encode() not in traces(model, env)
    assert ("exec_command" in json.dumps(model.requests[0].body)) == (not WINDOWS)


@needs_windows
@pytest.mark.parametrize(("choice", "status"), [("skip", "not_run"), ("run", "passed")])
def test_on_windows_a_check_runs_only_if_the_user_allows_it_with_no_sandbox(
    choice, status, review, repo, env
):
    env["CODEX_WORKFLOW_CHECKS_WITHOUT_SANDBOX"] = choice
    repo.write(".codex-workflow.toml", '[checks]\ntool = "tool app.py"\n')
    repo.write(".gitignore", ".venv\n")
    repo.commit()
    repo.write(".venv/pyvenv.cfg", "")
    repo.write(".venv/Scripts/tool.cmd", "@type %1\r\n")
    repo.write("app.py", "x = 1\n")
    [check] = review()["checks"]
    assert check["status"] == status
    assert status == "passed" or "network of its own" in check["output"]


def test_no_missing_path_is_denied(tmp_path):
    """Codex's sandbox for Windows would create it, as a folder."""
    (tmp_path / "there").touch()
    rules = [Rule.parse(str(tmp_path), name, True) for name in ("there", "gone", "gone/*.key")]
    sandbox = narrowed(Sandbox("cwd", "scratch", "guard", readable=(str(tmp_path),)), [rules])
    assert sandbox.denied == (str(tmp_path / "there"),)


def test_the_probe_notices_a_folder_that_can_be_listed(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        arguments = (tmp_path / "mark", listener.getsockname()[1], "", 0, tmp_path)
        env = {name: value for name, value in os.environ.items() if "PROXY" not in name}
        said = subprocess.check_output([sys.executable, "-c", probe._SCRIPT, *map(str, arguments)], env=env)
    assert b"0" in said.split()
