"""`install pre-commit` and `install pre-push`, with real git, husky, lint-staged and pre-commit."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from codex_workflow.hosts.git import scripts
from codex_workflow.hosts.git.clone import Clone
from codex_workflow.hosts.git.health import health_of
from codex_workflow.hosts.git.hooks import GitHook
from codex_workflow.testing.answers import review_answer
from tests.support.commands import FIXED
from tests.support.git import Repo
from tests.support.hosts import HOSTS, missing

pytestmark = [
    pytest.mark.usefixtures("committer"),
    pytest.mark.skipif(sys.platform == "win32", reason="the hooks here use modes and links"),
    pytest.mark.memory_codex,
]

# Each keeps its name, first argument and input in $LOG, and refuses if REFUSE is set.
SHELL = '#!/bin/bash\n{ basename "$0"; echo "$1"; cat; } >>"$LOG"\nexec test -z "$REFUSE"'
PYTHON = f"""#!{sys.executable}
import os, sys
assert os.path.exists(os.path.join(os.path.dirname(sys.argv[0]), "neighbour"))
print(os.path.basename(sys.argv[0]), sys.argv[1], sys.stdin.read(), file=open(os.environ["LOG"], "a"))
sys.exit("REFUSE" in os.environ)
"""


@pytest.fixture
def log(env, tmp_path):
    env["LOG"] = str(tmp_path / "log")
    return tmp_path / "log"


@pytest.fixture
def passes(command, model, repo):
    def review(*options, cwd=repo.path):
        model.enqueue(review_answer())
        done = command("review", *options, cwd=cwd)
        assert done.returncode == 0, done.stdout + done.stderr

    return review


@pytest.fixture
def health(env, repo, monkeypatch):
    """What `doctor` would say of a hook."""

    def of(name, folder=repo.path):
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", env)
            for variable in ("HOME", "GIT_CONFIG_NOSYSTEM"):
                patch.setenv(variable, env[variable])
            return health_of(GitHook(Clone.at(str(folder)), name))

    return of


def tool(path):
    if not (HOSTS / path).exists():
        missing(f"{path} is not installed: run .ci/hosts")
    return HOSTS / path


def script(path, text, mode=0o755):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    path.chmod(mode)


def files_of(folder):
    paths = (path for path in folder.rglob("*") if path.is_symlink() or path.is_file())
    return {
        path: path.readlink() if path.is_symlink() else (path.read_bytes(), path.stat().st_mode)
        for path in paths
        if path.name != "index"
    }


def is_refused(done):
    return done.returncode != 0 and "Unreviewed" in done.stdout


def existing(repo, kind):
    hook = repo.path / ".git/hooks/pre-push"
    script(hook.with_name("neighbour"), "")
    if kind == "link":
        script(repo.path / ".git/scripts/any-hook", SHELL)
        hook.symlink_to("../scripts/any-hook")
    elif kind == "polyglot":
        script(hook, f'#!/bin/sh\n"exec" "{sys.executable}" "$0" "$@"\n' + PYTHON.partition("\n")[2])
    elif kind == "disabled":
        script(hook, SHELL, 0o644)
    elif kind != "none":
        script(hook, {"shell": SHELL, "python": PYTHON, "crlf": "#!/bin/sh\r\n# é\r\ntrue\r\n"}[kind])


@pytest.mark.parametrize("kind", ["none", "shell", "python", "link", "disabled", "crlf"])
def test_a_second_install_changes_nothing_and_uninstall_restores_all(command, repo, kind):
    existing(repo, kind)
    before = files_of(repo.path)
    assert "verify --push" in command("install", "pre-push", "--print").stderr
    assert files_of(repo.path) == before
    assert command("install", "pre-push").returncode == 0
    installed = files_of(repo.path)
    assert "Already installed" in command("install", "pre-push").stdout
    assert files_of(repo.path) == installed != before
    assert command("uninstall", "pre-push").returncode == 0
    assert files_of(repo.path) == before


@pytest.mark.parametrize("kind", ["shell", "python", "link", "polyglot"])
def test_both_hooks_get_the_refs_and_either_can_refuse(command, repo, remote, run, env, log, passes, kind):
    existing(repo, kind)
    command("install", "pre-push")
    repo.git("switch", "-qc", "topic")
    repo.write("stats.py", FIXED)
    commit = repo.commit()
    repo.git("switch", "-q", "main")  # so that only the refs can tell `verify` what is pushed
    push = ("git", "push", "origin", "topic")
    assert is_refused(run(*push))
    refs = f"refs/heads/topic {commit} refs/heads/topic {'0' * 40}"
    assert log.read_text().split() == ["pre-push", "origin", *refs.split()]
    passes("--commit", "topic")
    assert run(*push, env=env | {"REFUSE": "1"}).returncode == 1
    assert run(*push).returncode == 0 and remote.git("rev-parse", "topic") == commit


def test_a_hook_that_was_disabled_stays_so(command, repo, remote, run, log):
    existing(repo, "disabled")
    command("install", "pre-push")
    repo.write("stats.py", FIXED)
    repo.commit()
    assert is_refused(run("git", "push")) and not log.exists()


def test_it_works_in_a_worktree_with_a_desktop_programs_variables(command, repo, run, env, passes, tmp_path):
    other = tmp_path / "other tree"
    command("install", "pre-commit")
    repo.git("worktree", "add", "-qb", "topic", str(other))
    (other / "stats.py").write_text(FIXED)
    Repo(other).git("add", ".")
    bare = {name: value for name, value in env.items() if name.startswith(("GIT_", "HOME"))}
    commit = (shutil.which("git"), "commit", "-m", "c")
    assert is_refused(run(*commit, cwd=other, env=bare | {"PATH": "/usr/bin:/bin"}))
    passes(cwd=other)
    assert run(*commit, cwd=other, env=bare | {"PATH": "/usr/bin:/bin"}).returncode == 0


def test_shared_hooks_change_only_when_asked_and_gate_no_other_repository(command, repo, run, log, tmp_path):
    shared, other = tmp_path / "hooks", Repo.create(tmp_path / "other")
    script(shared / "pre-commit", SHELL)
    run("git", "config", "--global", "core.hooksPath", shared)
    before = files_of(shared)
    done = command("install", "pre-commit")
    assert done.returncode == 1 and "--shared" in done.stdout and files_of(shared) == before
    assert command("install", "pre-commit", "--shared").returncode == 0
    for each in (repo, other):
        each.write("stats.py", FIXED)
        each.git("add", ".")
    assert is_refused(run("git", "commit", "-m", "c"))
    assert run("git", "commit", "-m", "c", cwd=other.path).returncode == 0
    assert log.read_text().split() == ["pre-commit"] * 2
    assert "stays" in command("uninstall", "pre-commit").stdout
    assert run("git", "commit", "-m", "c").returncode == 0
    command("uninstall", "pre-commit", "--shared")
    assert files_of(shared) == before


@pytest.mark.parametrize("version", [8, 9])
def test_under_husky_the_gate_judges_what_lint_staged_leaves(
    command, repo, remote, run, env, passes, health, tmp_path, version
):
    husky = (
        [tool("node_modules/husky8/lib/bin.js"), "install"]
        if version == 8
        else [tool("node_modules/husky/bin.js")]
    )
    env["PATH"] += os.pathsep + str(tool("node_modules/.bin/lint-staged").parent)
    repo.write("package.json", json.dumps({"lint-staged": {"*.py": "perl -pi -e s/untidy/tidy/"}}))
    head = '#!/usr/bin/env sh\n. "$(dirname -- "$0")/_/husky.sh"\n\n' * (version == 8)
    script(repo.path / ".husky/pre-commit", f"{head}lint-staged\ntrue\n", 0o755 if version == 8 else 0o644)
    repo.commit()
    assert run("node", *husky).returncode == 0
    before = files_of(repo.path)
    for action in ("install", "uninstall"):
        assert [command(action, name).returncode for name in scripts.OPTIONS] == [0, 0]
    assert files_of(repo.path) == before

    assert "Review and commit .husky/pre-commit" in command("install", "pre-commit").stdout
    assert "Review and commit .husky/pre-push" in command("install", "pre-push").stdout
    run("node", *husky)  # as each `npm install` does
    assert repo.git("status", "--porcelain") == " M .husky/pre-commit\n?? .husky/pre-push"
    assert str(tmp_path) not in (diff := repo.git("diff")) and sys.prefix not in diff
    assert [health(name)[0] for name in scripts.OPTIONS] == ["ok", "ok"]
    assert is_refused(run("git", "push"))
    repo.write("stats.py", "untidy = 1\n")
    repo.git("add", "-A")
    passes()
    done = run("git", "commit", "-m", "c")
    assert done.returncode == 1 and "stats.py" in done.stdout and repo.git("show", ":stats.py") == "tidy = 1"
    passes()
    done = run("git", "commit", "-m", "c")
    assert done.returncode == 0 and done.stdout.count("Passed") == 1, done.stdout
    env["HUSKY"] = "0"
    assert "HUSKY=0" in health("pre-commit")[1]


@pytest.mark.parametrize("ours_first", [True, False])
def test_it_outlasts_the_pre_commit_tools_own_install(command, repo, remote, run, passes, health, ours_first):
    install = (tool("pre-commit/bin/pre-commit"), "install", "--hook-type", "pre-push")
    theirs = {"id": "theirs", "name": "theirs", "entry": "true", "language": "system", "always_run": True}
    repo.write(".pre-commit-config.yaml", json.dumps({"repos": [{"repo": "local", "hooks": [theirs]}]}))
    repo.commit()
    assert ours_first or run(*install).returncode == 0
    command("install", "pre-push")
    assert run(*install).returncode == 0 and health("pre-push")[0] == "ok"
    assert is_refused(done := run("git", "push")) and "theirs" in done.stdout
    passes("--commit", "HEAD")
    assert run("git", "push").returncode == 0
    command("uninstall", "pre-push")
    assert [path.name for path in (repo.path / ".git/hooks").iterdir()] == ["pre-push"]


@pytest.mark.real_codex
def test_doctor_finds_each_way_in_which_a_hook_stops_running(command, repo, env, health):
    hook = repo.path / ".git/hooks/pre-push"
    assert health("pre-push") is None
    for spoil, cause in (
        (lambda: hook.chmod(0o644), "not executable"),
        (lambda: script(hook, hook.read_text().replace("\n", "\nexit 0\n", 1)), "does not begin"),
        (lambda: repo.git("config", "core.hooksPath", ".githooks"), ".githooks"),
        (lambda: env.update(CODEX_WORKFLOW_HOME=env["HOME"]), "other variables"),
    ):
        assert command("install", "pre-push").returncode == 0 and health("pre-push")[0] == "ok"
        spoil()
        state, detail = health("pre-push")
        assert state == "failed" and cause in detail
    repo.git("config", "core.hooksPath", os.devnull)
    assert "runs no hooks" in command("install", "pre-push").stderr
    done = command("doctor", "--offline")
    assert done.returncode == 1 and "runs no hooks" in done.stdout


def test_a_program_that_has_gone_refuses_and_says_what_to_do(command, repo, run):
    command("install", "pre-commit")
    gate = Path(repo.path, ".git/codex-workflow/pre-commit")
    gate.write_text(gate.read_text().replace(sys.prefix, "/gone"))
    done = run("git", "commit", "--allow-empty", "-m", "c")
    assert done.returncode == 1 and "codex-workflow install pre-commit" in done.stdout


def test_status_says_that_an_installed_hook_has_been_removed(command, repo):
    assert command("install", "pre-push").returncode == 0
    assert "pre-push" not in command("status").stdout
    (repo.path / ".git/hooks/pre-push").unlink()
    words = " ".join(command("status").stdout.split())
    assert "pre-push is off" in words and "codex-workflow install pre-push" in words


def test_geminis_shell_is_held_only_to_the_hooks_that_are_installed(command, repo):
    def answer(line):
        arguments = {"command": line, "dir_path": repo.path.name}
        event = {"session_id": "s", "cwd": str(repo.path.parent), "tool_input": arguments}
        return command("hook", "gemini", "pre-shell", stdin=json.dumps(event)).stdout

    repo.git("switch", "-c", "other")
    repo.write("a.py", "unreviewed = 1\n")
    repo.commit()
    repo.git("switch", "-")
    repo.git("update-ref", "refs/remotes/origin/main", "HEAD")
    repo.write("b.py", "unreviewed = 2\n")
    repo.git("add", "b.py")
    assert not answer("git commit -am x && git push origin other")
    command("install", "pre-push")
    assert "no passing review" in answer("git push origin other")
    assert not any(map(answer, ["git commit -m x", "git push origin HEAD", "git push origin :other"]))
    command("install", "pre-commit")
    assert "no passing review" in answer("git commit -m x")
    assert "Stage the files first" in answer("git commit -am x")


def test_a_hook_that_is_installed_from_geminis_shell_goes_where_git_looks(command, env, repo):
    env.update(GIT_CONFIG_COUNT="1", GIT_CONFIG_KEY_0="core.hooksPath", GIT_CONFIG_VALUE_0="")
    assert command("install", "pre-push").returncode == 0
    assert (repo.path / ".git/hooks/pre-push").exists() and not (repo.path / "pre-push").exists()
