"""`verify` as the gate of a commit or a push: it is never wrong, and its cure always works."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from codex_workflow.testing.answers import plan_answer
from tests.support.faces import BUG, CURE, PASS, numbered, objection
from tests.support.git import Repo
from tests.support.limits import needs_sh

pytestmark = pytest.mark.memory_codex


@pytest.fixture(autouse=True)
def agreeable(model):
    model.script = lambda request: PASS


@pytest.fixture
def cured(command, model):
    def check(*subject, naming):
        """`verify` refuses and names the files; its cure takes one turn; then it passes. Gives the prompt."""
        refusal, before = command("verify", *subject), len(model.requests)
        assert refusal.returncode == 1 and naming in refusal.stdout
        cure = re.search(r"(?m)^Run +codex-workflow (.*)", refusal.stdout)[1]
        assert command(*shlex.split(cure)).returncode == 0
        assert (command("verify", *subject).returncode, len(model.requests)) == (0, before + 1)
        return model.requests[-1].prompt

    return check


@pytest.mark.real_codex
def test_half_of_a_rename_has_not_passed(command, repo, cured):
    old = repo.write("old.py", numbered("line"))
    repo.commit()
    old.rename(old.with_name("new.py"))
    command("review")
    repo.git("add", "new.py")
    cured("--staged", naming="old.py")


def test_part_of_a_file_and_a_note_left_out(command, repo, cured):
    repo.write("a.py", numbered("kept"))
    repo.git("add", "a.py")
    repo.write("a.py", numbered("kept") + "unstaged\n")
    repo.write("note.txt", "for later\n")
    command("review")
    prompt = cured("--staged", naming="a.py, note.txt")
    assert "-unstaged" in prompt and "+kept" not in prompt


def test_a_formatter_costs_one_small_round(command, repo, cured):
    repo.write("a.py", numbered("line", 500) + "x=1\n")
    command("review")
    repo.write("a.py", numbered("line", 500) + "x = 1\n")
    repo.git("add", "-A")
    assert len(cured("--staged", naming="a.py")) < 500


@pytest.mark.parametrize("subject", [[], ["--staged"]])
def test_what_was_dirty_before_a_plan_has_not_been_read(command, model, repo, cured, subject):
    repo.write("before.py", "unread\n")
    model.enqueue(plan_answer(criteria=[]))
    command("plan", "Add mean")
    repo.write("stats.py", CURE)
    command("review")
    repo.git("add", "-A")
    assert "+unread" in cured(*subject, naming="before.py")


def test_a_reset_brings_unread_commits_back_into_the_change(command, repo, cured):
    repo.write("unread.py", "never reviewed\n")
    repo.commit()
    repo.write("stats.py", CURE)
    command("review")
    repo.commit()
    repo.git("reset", "-q", "--soft", "HEAD~2")
    assert "+never reviewed" in cured("--staged", naming="unread.py")


def test_a_clean_checkout_that_never_passed(repo, cured):
    repo.write("a.py", "x = 1\n")
    repo.commit()
    repo.commit("empty")
    cured(naming="no passing review")


def test_a_pass_holds_in_every_worktree(command, repo, tmp_path):
    repo.git("worktree", "add", "-q", "-b", "x", str(tmp_path / "tree"))
    (tree := Repo(tmp_path / "tree")).write("stats.py", CURE)
    command("review", cwd=tree.path)
    tree.commit()
    repo.git("merge", "-q", "--ff-only", "x")
    repo.git("worktree", "remove", str(tree.path))
    assert [command("verify", *subject).returncode for subject in ([], ["--commit", "HEAD"])] == [0, 0]


def test_a_chain_of_passes_covers_a_range_and_one_gap_breaks_it(command, repo, cured):
    repo.git("switch", "-qc", "feature")
    for number in range(4):
        repo.write("a.py", numbered("line", 10 * number + 10))
        if number != 1:
            command("review")
        repo.commit()
    codes = [command("verify", "--commit", name).returncode for name in ("HEAD~2..", "HEAD~3", "HEAD~2")]
    assert codes == [0, 0, 1]
    cured("--commit", "main..feature", naming="a.py")


def test_a_pass_of_the_branch_covers_any_end_of_it_and_outlives_a_later_objection(command, model, repo):
    repo.git("switch", "-qc", "feature")
    repo.write("README.md", "one\n")
    repo.commit()
    repo.write("README.md", "one\ntwo\n")
    repo.commit()
    command("review", "--base", "main")
    repo.write("stats.py", BUG)
    model.enqueue(objection())
    assert command("review").returncode == command("verify").returncode == 1
    assert [command("verify", "--commit", name).returncode for name in ("HEAD", "main..HEAD")] == [0, 0]


@needs_sh
def test_the_push_hook_lets_split_commits_through_and_nothing_unread(command, model, env, repo, team):
    def push(*words):
        return subprocess.run(["git", "push", *words], cwd=repo.path, env=env, capture_output=True, text=True)

    hook = f"#!/bin/sh\nexec {shlex.quote(sys.executable)} -m codex_workflow verify --push\n"
    repo.write(".git/hooks/pre-push", hook).chmod(0o755)
    repo.git("switch", "-qc", "feature")
    for name in "ab":
        repo.write(f"{name}.py", numbered(name))
    command("review")
    repo.git("add", "a.py")
    repo.git("commit", "-qm", "The first half")
    repo.commit("The second half")
    assert push("-u", "origin", "feature").returncode == 0
    team.mate_pushes({"theirs.py": "teammate = 1\n"})
    repo.write("c.py", "unread\n")
    repo.commit()
    repo.git("merge", "-q", "origin/main")
    refusal = push()
    assert refusal.returncode and "c.py" in refusal.stdout
    command(*shlex.split(re.search(r"(?m)^Run +codex-workflow (.*)", refusal.stdout)[1]))
    assert "+unread" in model.requests[-1].prompt and "teammate" not in model.requests[-1].prompt
    assert push().returncode == push("origin", ":feature").returncode == 0


def test_the_first_push_of_a_repository_as_the_pre_commit_tool_describes_it(env, repo, cured):
    repo.write("a.py", "x = 1\n")
    repo.commit()
    env["PRE_COMMIT_LOCAL_BRANCH"] = "refs/heads/main"
    assert "+# Example" in cured("--push", naming="README.md, a.py")


@pytest.mark.parametrize("beside", ["nothing", "a running bridge"])
def test_verify_writes_nothing_and_needs_no_right_to(command, spawn, env, repo, beside):
    repo.write("stats.py", CURE)
    command("review")
    repo.git("add", "-A")
    if beside != "nothing":
        spawn().call("workflow/list")
    state = Path(env["CODEX_WORKFLOW_HOME"])
    files = {
        path: path.read_bytes() for path in state.rglob("*") if path.is_file() and "-shm" not in path.name
    }
    assert command("verify", "--staged").returncode == 0
    assert {
        path: path.read_bytes() for path in state.rglob("*") if path.is_file() and "-shm" not in path.name
    } == files
    if not (shutil.which("unshare") and subprocess.run(["unshare", "-Urm", "true"]).returncode == 0):
        pytest.skip("mounting the state folder read-only takes a user namespace")
    script = 'mount --bind -o ro "$0" "$0" && ! touch "$0/x" && exec "$@"'
    verify = [sys.executable, "-m", "codex_workflow", "verify", "--staged"]
    assert (
        subprocess.run(
            ["unshare", "-Urm", "sh", "-c", script, state, *verify], cwd=repo.path, env=env
        ).returncode
        == 0
    )
