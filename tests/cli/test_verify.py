"""`verify`, by hand and as git's own pre-commit hook."""

import re
import shlex
import subprocess

import pytest

from codex_workflow.testing.answers import met, plan_answer, review_answer
from tests.support.commands import BUGGY, FIXED, PROGRAM, parsed
from tests.support.limits import needs_git_sh
from tests.support.paths import ROOT

pytestmark = pytest.mark.memory_codex

HOOKS = ROOT / ".pre-commit-hooks.yaml"


@pytest.fixture
def commit(repo, env):
    """`git commit`, with the shipped hook's command as its hook."""
    arguments = re.search("entry: codex-workflow (.*)", HOOKS.read_text())[1]
    repo.write(".git/hooks/pre-commit", f"#!/bin/sh\nexec {shlex.join(PROGRAM)} {arguments}\n").chmod(0o755)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-m", "c"]
    return lambda *more: subprocess.run([*git, *more], cwd=repo.path, env=env, capture_output=True, text=True)


@pytest.mark.real_codex
def test_only_the_content_that_passed_verifies(command, model, repo):
    repo.write("pkg/stats.py", FIXED)
    repo.write("logo.png", b"\x89PNG\0")
    assert parsed(command("verify", "--json"), 1)["state"] == "unreviewed"
    model.enqueue(review_answer())
    command("review")
    repo.commit()
    done = command("verify", cwd=repo.path / "pkg")
    assert done.returncode == 0
    assert "pkg/stats.py" in done.stdout and "1 not read" in done.stdout and "logo.png" in done.stdout

    repo.write("pkg/stats.py", FIXED + " ")
    assert parsed(command("verify", "--json"), 1)["state"] == "stale"
    assert len(model.requests) == 1


def test_only_a_pass_of_the_same_branch_is_stale(command, repo, model):
    def state(*options):
        return parsed(command("verify", "--json", *options), 1)["state"]

    repo.git("switch", "-qc", "first")
    repo.write("stats.py", "x = 1\n")
    model.enqueue(review_answer())
    command("review")
    repo.write("stats.py", "x = 2\n")
    repo.commit()
    repo.git("switch", "-qc", "second", "main")
    repo.write("stats.py", "y = 3\n")
    assert (state(), state("--commit", "first")) == ("unreviewed", "stale")


def test_a_blocker_fails_until_it_is_waived(command, fixing_id):
    assert parsed(command("verify", "--json"), 1)["state"] == "blocking"
    command("waive", fixing_id, "F1")
    assert parsed(command("verify", "--json"))["waived"] == ["F1"]


@needs_git_sh
def test_the_hook_sees_what_each_kind_of_commit_takes(command, model, repo, commit):
    repo.write("README.md", "# Reviewed\n")
    assert "no passing review" in commit("-a").stderr
    model.enqueue(review_answer())
    command("review")

    repo.git("add", "README.md")
    repo.write("README.md", "# Edited after the pass\n")
    for more in (["-a"], ["README.md"]):
        refused = commit(*more)
        assert refused.returncode == 1 and "Differs   README.md" in refused.stderr

    repo.git("add", "README.md")
    repo.write("README.md", "# Reviewed\n")
    assert commit().returncode == 1
    assert commit("-a").returncode == 0


@needs_git_sh
def test_a_commit_needs_every_reviewed_file_but_no_secret(command, model, repo, commit):
    for name in ("stats.py", "helper.py", ".env"):
        repo.write(name, f"# {name}\n")
    model.enqueue(review_answer())
    command("review")
    repo.git("add", "stats.py")
    assert "Differs   helper.py\n" in commit().stderr
    repo.git("add", "helper.py")
    assert commit().returncode == 0


@needs_git_sh
def test_what_was_dirty_before_a_plan_is_not_covered_and_may_stay_out(command, model, repo, commit):
    repo.write("scratch.txt", "notes\n")
    model.enqueue(plan_answer(), review_answer(criteria=met("C1")))
    command("plan", "Add mean")
    repo.write("stats.py", BUGGY)
    command("review")
    assert parsed(command("verify", "--json"), 1)["notCovered"] == ["scratch.txt"]
    repo.git("add", "stats.py")
    assert commit().returncode == 0


def test_it_exits_2_when_it_cannot_tell(command, existing_state, tmp_path):
    (plain := tmp_path / "plain").mkdir()
    assert (
        "no git repository"
        in parsed(command("verify", "--staged", "--json", cwd=plain), 2)["error"]["message"]
    )
    (existing_state / "store.sqlite3").write_text("not a database " * 100)
    assert parsed(command("verify", "--json"), 2)["error"]["kind"] == "store_unavailable"
