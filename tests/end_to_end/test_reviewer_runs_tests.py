"""The Reviewer runs a project's own tests in the real sandbox, and they exercise the reviewed content."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.model import Shell
from tests.support.git import Repo
from tests.support.hosts import missing
from tests.support.limits import needs_linux_sandbox, needs_sandbox
from tests.support.projects import install, need, python_project, stage_then_edit

pytestmark = needs_sandbox


@pytest.fixture
def outputs(agent, model):
    """What the Reviewer of a repository's index gets from each command."""

    def review(repo, *commands):
        shells = (Shell(command, {"yield_time_ms": 30_000}) for command in commands)
        view = agent.review_only(*shells, review_answer(), cwd=str(repo.path), staged=True)
        if view["access"] != "run":
            missing("Codex's sandbox cannot run here")
        return model.requests[-1].tool_outputs

    return review


def test_pytest_imports_the_reviewed_code_through_an_editable_install(outputs, repo, env):
    python_project(repo, env)
    *runs, live = outputs(
        repo, "pytest -s", "python -m pytest -s", ".venv/bin/pytest -s", f"cat {repo.path}/src/calc/*.py"
    )
    assert len(runs) == 3
    for output in runs:
        assert "calc is reviewed" in output and "1 passed in" in output, output
    assert "NAME" not in live


@needs_linux_sandbox
def test_an_environment_is_usable_although_codex_cannot_name_its_path(outputs, tmp_path, env):
    python_project(repo := Repo.create(tmp_path / "[work] project"), env)
    (output,) = outputs(repo, "python -m pytest -s")
    assert "calc is reviewed" in output and "1 passed in" in output, output


@pytest.mark.parametrize("folder", ["project", *["[work] project"] * (sys.platform == "linux")])
def test_npm_runs_the_reviewed_code_through_workspace_links(outputs, tmp_path, folder):
    repo = Repo.create(tmp_path / folder)
    repo.write(".gitignore", "node_modules/\n")
    repo.write("package.json", json.dumps({"workspaces": ["packages/*"], "scripts": {"test": "check"}}))
    repo.write("packages/calc/package.json", json.dumps({"name": "@acme/calc", "version": "1.0.0"}))
    repo.write("packages/check/package.json", json.dumps({"name": "check", "bin": "cli.js"}))
    script = "#!/usr/bin/env node\nconsole.log(require('installed'), require('@acme/calc'))\n"
    repo.write("packages/check/cli.js", script).chmod(0o755)
    install(repo, need("npm"), "install", "--offline", "--no-audit", "--cache", tmp_path / "npm")
    repo.write("node_modules/installed/index.js", "module.exports = require('@acme/calc') + ' and'\n")
    stage_then_edit(repo, "packages/calc/index.js", "module.exports = 'WHO'\n")
    found = outputs(repo, "npm test", "npx check", "check")
    assert ["reviewed and reviewed" in output for output in found] == [True] * 3, found


def test_cargo_builds_the_reviewed_code_and_cannot_read_its_credentials(outputs, repo, env):
    if not shutil.which("cargo"):
        pytest.skip("cargo is not installed")
    env.setdefault("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
    env["CARGO_HOME"] = str(cargo := Path(env["HOME"], "cargo"))
    (cargo / "registry").mkdir(parents=True)
    (cargo / "registry/crate").write_text("a cached crate")
    (cargo / "credentials.toml").write_text("[registry]\ntoken = 'hunter2'\n")
    repo.write(".gitignore", "Cargo.lock\n")
    repo.write("Cargo.lock", "")
    repo.write("Cargo.toml", '[package]\nname = "calc"\nversion = "1.0.0"\nedition = "2021"\n')
    stage_then_edit(repo, "src/lib.rs", "#[test]\nfn is_WHO() {}\n")
    tested, read = outputs(
        repo, "cargo test --lib", f"cat ~/.cargo/registry/crate ~/.cargo/*.toml {cargo}/credentials.toml"
    )
    assert "is_reviewed ... ok" in tested, tested
    assert "a cached crate" in read and "hunter2" not in read
