"""What `install` and `doctor` say of the things that an upgrade leaves behind."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest

import codex_workflow
from codex_workflow.hosts.install.launch import Launch
from codex_workflow.testing.client import Client


@pytest.fixture
def warnings(command):
    """Returns the warnings of `doctor` about hosts, having checked that `install` gives each of them too."""

    def run():
        said = command("install", "claude-code").stdout
        checks = json.loads(command("doctor", "--offline", "--json").stdout)["checks"]
        about_hosts = [each for each in checks if each["name"] in ("claude-code", "hosts")]
        found = [each["detail"] for each in about_hosts if each["state"] == "warning"]
        assert all(warning in said for warning in found)
        return "\n".join(found)

    return run


def test_a_rule_with_the_servers_former_name_is_named(warnings, home, repo):
    def deny(server):
        return json.dumps(
            {"permissions": {"deny": [f"mcp__plugin_codex-workflow_{server}__codex_workflow_start"]}}
        )

    stale, renamed = (
        repo.write(".claude/settings.local.json", deny("codex-workflow")),
        home / ".claude/settings.json",
    )
    renamed.parent.mkdir()
    renamed.write_text(deny("codex"))
    said = warnings()
    assert f"the rules in {stale} that" in said and str(renamed) not in said


@pytest.mark.skipif(not shutil.which("ps"), reason="processes are listed by ps")
def test_a_host_that_still_runs_the_old_version_is_named(warnings, env, tmp_path):
    upgraded = shutil.copytree(Path(codex_workflow.__file__).parent, tmp_path / "upgraded" / "codex_workflow")
    env["PYTHONPATH"] = str(upgraded.parent)
    with Client(env, (*Launch.here().command, "serve")) as server:
        server.call("ping")
        for days_from_now in (-1, 1):
            os.utime(upgraded / "__init__.py", (time.time() + 86_400 * days_from_now,) * 2)
            assert (f"Process {os.getpid()} " in warnings()) == (days_from_now > 0)
