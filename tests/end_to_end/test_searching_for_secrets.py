"""A Reviewer that goes looking for secrets finds none, and its ordinary commands are not disturbed."""

import json
from pathlib import Path

import pytest

from codex_workflow.testing.model import Shell
from tests.support.copies import (
    MARK,
    PLAIN_SETTINGS,
    SETTINGS,
    USUAL_SETTINGS,
    Reviewer,
    all_bytes,
    copies_in,
)
from tests.support.git import Repo
from tests.support.limits import CAN_LINK

FINDS_MARK = f"{MARK[:-1]}[{MARK[-1]}]"  # the model's own calls are in its requests, so they cannot spell it


@pytest.fixture(params=USUAL_SETTINGS, ids=str)
def reviewer(request, spawn_under, model):
    return Reviewer(spawn_under(request.param.prefix), model, request.param)


def latest_copy(state):
    """A round that follows another at once can find its copy not yet given back."""
    return max(copies_in(state), key=lambda copy: copy.with_name("use.json").stat().st_mtime_ns)


def assert_nothing_leaked(model, state):
    assert MARK not in json.dumps([request.body for request in model.requests])
    assert MARK.encode() not in all_bytes(latest_copy(state))


@pytest.mark.parametrize("reviewer", SETTINGS + PLAIN_SETTINGS, ids=str, indirect=True)
def test_there_is_nothing_to_find_in_the_project_or_around_it(reviewer, repo, model, env, state, tmp_path):
    repo.write(".env", f"COMMITTED={MARK}\n")
    repo.write(".gitignore", "SERVER.KEY\n")
    if CAN_LINK:
        (repo.path / "relative-link").symlink_to(".env")
        (repo.path / "absolute-link").symlink_to(repo.path / ".env")
        (repo.path / "folder-link").symlink_to(repo.path)
    repo.commit(f"A message with {MARK}")
    repo.git("remote", "add", "origin", f"https://user:{MARK}@example.invalid/project.git")
    repo.git("config", "http.extraHeader", f"Authorization: {MARK}")
    repo.write("deploy/staged.pem", f"staged {MARK}\n")
    repo.git("add", "deploy")
    repo.write("SERVER.KEY", f"ignored {MARK}\n")
    repo.write("id_rsa", f"untracked {MARK}\n")
    repo.write("app.py", "ordinary = 1\n")
    home, login = Path(env["HOME"]), json.dumps({"OPENAI_API_KEY": MARK})
    around = {
        Repo.create(tmp_path / "other").path / "notes.txt": MARK,
        home / ".claude/.credentials.json": login,
        home / ".gitconfig": f"[github]\ntoken = {MARK}\n",
        Path(env["CODEX_HOME"], "auth.json"): login,
        state / "notes.txt": MARK,
    }
    for path, text in around.items():
        repo.write(path, text)
    names = [".env", "deploy/staged.pem", "SERVER.KEY", "id_rsa", ".git/config"]
    links = ["relative-link", "absolute-link", "folder-link/.env", "../../../notes.txt"]
    calls = [
        *map(reviewer.read, [*names, *links, *around, repo.path / ".env", repo.path / ".git/config"]),
        reviewer.read_baseline(".env"),
        *(reviewer.search(FINDS_MARK, folder) for folder in (".", "folder-link/", tmp_path)),
    ]
    if reviewer.has_shell:
        commands = (
            "diff --cached",
            "remote -v",
            "config -l",
            "log --all -p",
            "cat-file --batch-all-objects --batch",
        )
        calls += [Shell(f"git {command}") for command in commands]

    ordinary, *_ = reviewer.looks(repo, reviewer.read("app.py"), *calls, phase="fixing")
    assert "ordinary = 1" in ordinary
    assert_nothing_leaked(model, state)


def test_the_index_and_older_commits_keep_their_secrets_too(reviewer, repo, model, state):
    repo.write("old.pem", f"before the commit {MARK}\n")
    repo.write("moved.pem", f"renamed by the commit {MARK}\n")
    repo.commit()
    repo.write("old.pem", f"in the commit {MARK}\n")
    repo.git("mv", "moved.pem", "moved.txt")
    repo.write("app.py", "version = 'committed'\n")
    older = repo.commit()
    repo.git("rm", "-q", "old.pem", "moved.txt")
    repo.commit()
    calls = [reviewer.read("app.py"), reviewer.search(FINDS_MARK), reviewer.read_baseline("old.pem")]
    assert "'committed'" in reviewer.looks(repo, *calls, commit=older, phase="fixing")[0]
    assert_nothing_leaked(model, state)

    repo.write(".env", f"ONLY_STAGED={MARK}\n")
    repo.write("app.py", "version = 'staged'\n")
    repo.git("add", "-A")
    (repo.path / ".env").unlink()
    repo.write("app.py", "version = 'working'\n")
    assert "'staged'" in reviewer.looks(repo, *calls, staged=True, phase="fixing")[0]
    assert_nothing_leaked(model, state)


def test_a_pattern_added_between_two_rounds_applies_at_once(reviewer, repo, state):
    repo.write("records/committed.csv", f"committed,{MARK}\n")
    repo.commit()
    repo.write("records/new.csv", f"new,{MARK}\n")
    calls = reviewer.search(FINDS_MARK), reviewer.read_baseline("records/committed.csv")
    assert all(MARK in output for output in reviewer.looks(repo, *calls))

    repo.write(".codex-workflow.toml", 'secret_patterns = ["records/"]\n')
    # The new file is now hidden, and so unread.
    assert not any(MARK in output for output in reviewer.looks(repo, *calls, phase="fixing"))
    assert MARK.encode() not in all_bytes(latest_copy(state))


def test_tracked_secrets_leave_the_output_clean(reviewer, repo):
    for version in ("old", "new"):
        repo.commit()
        for name in (".env.development", "tests/keys/test.key", "tests/keys/test.pem"):
            repo.write(name, f"{name} {version} {MARK}\n")
        repo.write("app.py", f"port = '{version}'\n")
    calls = [reviewer.search("port ="), reviewer.list_files()]
    calls += [Shell("git status --short && git diff | tail -n +5")] * reviewer.has_shell

    found, listed, *diff = reviewer.looks(repo, *calls, phase="fixing")  # they wait for a person
    assert listed.split() == ["README.md", "app.py"]
    if reviewer.has_shell:
        assert found == "./app.py:port = 'new'\n"
        assert diff == [" M app.py\n@@ -1 +1 @@\n-port = 'old'\n+port = 'new'\n"]
    else:
        assert found == "app.py:\n1:port = 'new'"
