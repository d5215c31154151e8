"""Machines, folders and settings on which a sandbox is apt to fail. The Reviewer can look on all of them."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from codex_workflow.testing.model import Shell
from tests.support.copies import SETTINGS, USUAL_SETTINGS, Reviewer, Setting, copies_in
from tests.support.git import Repo
from tests.support.limits import needs_modes


def assert_can_look(reviewer, repo):
    repo.write("README.md", "# Changed\n")
    calls = reviewer.read("README.md"), reviewer.read_baseline("README.md"), reviewer.search("Chang.d")
    now, before, found = reviewer.looks(repo, *calls)
    assert "# Changed" in now and "# Example" in before and "# Changed" in found


def rules_sent(env):
    """The file rules of the one thread, from a record that Codex moves until the bridge has gone."""
    (rollout,) = Path(env["CODEX_HOME"]).rglob("rollout-*.jsonl")
    records = map(json.loads, rollout.read_bytes().splitlines())
    context = next(record["payload"] for record in records if record["type"] == "turn_context")
    return context["permission_profile"]["file_system"]["entries"]


def set_feature(env, line):
    config = Path(env["CODEX_HOME"], "config.toml")
    config.write_text(config.read_text().replace("[features]\n", f"[features]\n{line}\n"))
    assert line in config.read_text()


@pytest.mark.parametrize("setting", SETTINGS, ids=str)
@needs_modes
def test_brackets_beside_an_unlistable_folder_and_the_legacy_sandbox(
    setting, spawn_under, model, env, tmp_path
):
    set_feature(env, "use_legacy_landlock = true")
    repo = Repo.create(tmp_path / "work [2024]/app [old]")
    closed = [tmp_path / "closed", repo.path.parent / "closed", repo.path / "closed"]
    for folder in closed:
        folder.mkdir(mode=0)
    try:
        listing = subprocess.run([*setting.prefix, "ls", *closed], capture_output=True)
        assert (listing.returncode == 0) == setting.root
        assert_can_look(Reviewer(spawn_under(setting.prefix), model, setting), repo)
    finally:
        for folder in closed:
            folder.chmod(0o700)


@pytest.mark.parametrize("setting", USUAL_SETTINGS, ids=str)
def test_brackets_in_the_state_folders_path_and_a_config_that_turns_the_code_mode_host_off(
    setting, spawn_under, model, env, repo, tmp_path
):
    set_feature(env, "code_mode_host = false")
    env["CODEX_WORKFLOW_HOME"] = str(tmp_path / "state [1]")
    assert_can_look(Reviewer(spawn_under(setting.prefix), model, setting), repo)


@pytest.mark.parametrize("setting", USUAL_SETTINGS, ids=str)
def test_brackets_in_the_cache_folders_path_too(setting, spawn_under, model, env, repo, tmp_path):
    env["CODEX_WORKFLOW_HOME"], env["XDG_CACHE_HOME"] = (
        str(tmp_path / "state [1]"),
        str(tmp_path / "cache [1]"),
    )
    assert_can_look(Reviewer(spawn_under(setting.prefix), model, setting._replace(access="read")), repo)


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """10,000 ignored files, of which 2,000 are keys that lie among tracked files."""
    repo = Repo.create(tmp_path_factory.mktemp("crowded"))
    repo.write(".gitignore", "*.pem\nbuild/\n")
    for number in range(100):
        repo.write(f"part{number}/main.py", "")
    repo.commit()
    for number in range(100):
        first = repo.write(f"part{number}/build/0.o", f"generated {number}\n")
        for name in (*(f"build/{n}.o" for n in range(1, 80)), *(f"{n}.pem" for n in range(20))):
            os.link(first, f"{repo.path}/part{number}/{name}")
    return repo


@pytest.mark.parametrize("setting", USUAL_SETTINGS, ids=str)
def test_ignored_files_cost_the_sandbox_nothing(setting, crowded, spawn_under, model, env, state):
    """Codex expands each glob, and mounts each entry, for every command."""
    with spawn_under(setting.prefix) as bridge:
        assert_can_look(Reviewer(bridge, model, setting), crowded)
    rules, (copy,) = rules_sent(env), copies_in(state)
    paths, own = json.dumps([rule["path"] for rule in rules]), json.dumps(str(copy))
    assert own in paths and len(rules) < 50
    assert not re.search(r"glob|\*|\.pem", paths.replace(own, ""))
    assert not [*copy.glob("*/*.pem"), *copy.glob("*/build")]


def test_scratch_is_emptied_even_of_what_a_command_has_locked(spawn_under, model, repo, state):
    setting = Setting(root=False, access="run")
    reviewer = Reviewer(spawn_under(setting.prefix), model, setting)
    repo.write("a.py", "x = 1\n")
    locking = (
        "cd $TMPDIR && mkdir -p cache/closed/deep && touch cache/a cache/closed/deep/b"
        f" && ln -s {repo.path} cache/link"
        " && chmod 0 cache/closed/deep cache/closed && chmod 500 cache . && echo locked"
    )
    mode = repo.path.stat().st_mode
    assert reviewer.looks(repo, Shell(locking)) == ["locked\n"]
    reviewer.bridge.close()
    (copy,) = copies_in(state)
    assert sorted(os.listdir(copy.parent)) == ["manifest.json", "project", "use.json"]
    assert (repo.path / "a.py").exists() and repo.path.stat().st_mode == mode
