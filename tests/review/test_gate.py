"""A pass is for a change: it goes wherever that change goes whole, and vouches for nothing else."""

import re
import shlex
import subprocess
import sys

import pytest

from codex_workflow.testing.answers import plan_answer
from codex_workflow.testing.client import Refused
from tests.support.faces import BUG, CURE, PASS, numbered, objection, reviewed
from tests.support.gate import OURS, SHARED, edited
from tests.support.git import Repo
from tests.support.limits import needs_links, needs_sandbox, needs_sh

pytestmark = pytest.mark.memory_codex

PLACEHOLDERS = (".bashrc", ".mcp.json")


@pytest.fixture
def feature(gate, repo, team):
    """The branch `feature` has one commit, which passed, and which edits a line of a shared file."""
    team.mate_pushes({"shared.txt": SHARED})
    repo.git("switch", "-qc", "feature", "--no-track", "origin/main")
    repo.write("shared.txt", OURS)
    gate.passes()
    repo.commit()


def merge_with_a_conflict(repo, branch="main"):
    with pytest.raises(AssertionError):
        repo.git("merge", "-q", f"origin/{branch}")
    assert repo.git("diff", "--name-only", "--diff-filter=U") == "shared.txt"


@pytest.mark.real_codex
def test_a_pass_of_the_last_commit_does_not_cover_an_earlier_one_to_the_same_file(gate, repo):
    repo.git("switch", "-qc", "work")
    repo.write("a.txt", "never read\n" + numbered("line"))
    repo.commit()
    repo.write("a.txt", "never read\n" + numbered("line") + "read\n")
    repo.commit()
    repo.git("switch", "-q", "main")
    gate.passes("--commit", "work")
    assert gate.verify("--commit", "main..work") == 1
    assert "+never read" in gate.cured("--commit", "main..work")


def test_a_pass_of_a_rename_does_not_cover_the_unread_file(gate, repo, team):
    repo.write("old.txt", "never read\n" + numbered("line"))
    repo.commit()
    repo.git("mv", "old.txt", "new.txt")
    gate.passes()
    repo.commit()
    assert gate.verify("--push") == 1
    assert "+never read" in gate.cured("--push")


@pytest.mark.parametrize("subject", ["--staged", "--push"])
def test_a_conflict_that_is_settled_by_dropping_a_teammates_fix_has_not_passed(
    gate, repo, team, feature, subject
):
    team.mate_pushes({"shared.txt": edited(SHARED, 6, "the teammate's fix")})
    merge_with_a_conflict(repo)
    repo.git("checkout", "--ours", "shared.txt")
    repo.git("add", "shared.txt")
    if subject == "--push":
        repo.commit()
    assert gate.verify(subject) == 1
    assert "-the teammate's fix" in gate.cured(subject)


def test_a_soft_reset_that_undoes_a_teammates_fix_has_not_passed(gate, repo, team, feature):
    team.mate_pushes({"shared.txt": edited(SHARED, 30, "the teammate's fix")})
    repo.git("reset", "-q", "--soft", "origin/main")
    assert gate.verify("--staged") == 1
    assert "-the teammate's fix" in gate.cured("--staged")


@pytest.mark.parametrize("branch", ["new", "pushed before"])
def test_a_merge_that_keeps_only_our_side_is_refused_on_push(gate, repo, team, feature, branch):
    if branch == "pushed before":
        repo.git("push", "-qu", "origin", "feature")
    team.mate_pushes({"shared.txt": edited(SHARED, 30, "the teammate's fix")})
    repo.git("merge", "-q", "-s", "ours", "origin/main")
    assert gate.verify("--push") == 1
    assert "-the teammate's fix" in gate.cured("--push")


@pytest.mark.parametrize("theirs", ["another file", "the same file", "a rename"])
def test_a_pass_survives_a_clean_rebase(gate, model, repo, team, feature, theirs):
    if theirs == "a rename":
        team.mate.git("mv", "shared.txt", "renamed.txt")
    edits = {"another file": {"theirs.py": "x = 1\n"}, "the same file": {"shared.txt": "top\n" + SHARED}}
    team.mate_pushes(edits.get(theirs, {}))
    repo.git("rebase", "-q", "origin/main")
    assert gate.verify("--push") == 0
    gate.passes("--base", "origin/main")
    assert len(model.requests) == 1


@pytest.mark.parametrize("how", ["squash", "cherry-pick", "merge of the base", "merge into the base"])
def test_passes_survive_any_clean_way_of_joining_the_base(gate, model, repo, team, feature, how):
    repo.write("stats.py", CURE)
    gate.passes()
    repo.commit()
    team.mate_pushes({"shared.txt": edited(SHARED, 30, "the teammate's line")})
    if how != "merge of the base":
        repo.git("switch", "-qC", "main", "origin/main")
    steps = {
        "squash": ["merge -q --squash feature", "commit -qm Squashed"],
        "cherry-pick": ["cherry-pick main..feature"],
        "merge of the base": ["merge -q origin/main"],
        "merge into the base": ["merge -q feature"],
    }
    for step in steps[how]:
        repo.git(*step.split())
    assert (gate.verify("--push"), len(model.requests)) == (0, 2)


def test_the_cure_after_a_rebase_sends_only_what_is_unread(gate, repo, team, feature):
    repo.write("unread.py", "never_read = 1\n")
    repo.commit()
    team.mate_pushes({"shared.txt": edited(SHARED, 30, "the teammate's line")})
    repo.git("rebase", "-q", "origin/main")
    sent = gate.cured("--push")
    assert "+never_read" in sent
    assert "the author's line" not in sent and "the teammate's line" not in sent


@pytest.mark.parametrize("branch", ["main", "colleague"])
def test_the_cure_during_a_merge_sends_the_resolution_and_not_the_teammates_hunks(
    gate, repo, team, feature, branch
):
    team.mate.git("switch", "-qC", branch)
    team.mate.git("push", "-qu", "origin", branch)
    theirs = edited(SHARED, 30, "the teammate's hunk")
    team.mate_pushes({"shared.txt": edited(theirs, 5, "a rival line"), "theirs.txt": "the teammate's file\n"})
    merge_with_a_conflict(repo, branch)
    repo.write("shared.txt", edited(theirs, 5, "the resolution"))
    repo.git("add", "shared.txt")
    sent = gate.cured("--staged")
    assert "+the resolution" in sent
    assert "the teammate's hunk" not in sent and "the teammate's file" not in sent


@needs_sandbox
@pytest.mark.parametrize(("theirs", "code"), [("harmless.txt", 0), ("breaking.txt", 1)])
def test_after_a_rebase_the_checks_run_again_and_no_model_is_asked(gate, model, repo, team, theirs, code):
    check = "test ! -f stats.py || test ! -f breaking.txt"
    team.mate_pushes({".codex-workflow.toml": f'[checks]\ntogether = "{check}"\n'})
    repo.git("switch", "-qc", "feature", "--no-track", "origin/main")
    repo.write("stats.py", CURE)
    assert [each["status"] for each in gate.passes()["checks"]] == ["passed"]
    repo.commit()
    team.mate_pushes({theirs: "theirs\n"})
    repo.git("rebase", "-q", "origin/main")
    assert gate.run_cure("--push") == code
    assert (gate.verify("--push"), len(model.requests)) == (code, 1)


@pytest.mark.parametrize("rest", ["unstaged", "deleted"])
@pytest.mark.parametrize("words", [["stats.py"], ["--staged", "stats.py"]], ids=" ".join)
def test_naming_one_path_of_a_passed_change_does_not_pass_that_part(gate, command, repo, words, rest):
    repo.write("stats.py", BUG)
    guard = repo.write("guard.py", "refuses_empty_lists = True\n")
    gate.passes()
    repo.git("add", "stats.py")
    if rest == "deleted":
        guard.unlink()
    gate.answer = objection()  # Only a pass that no Reviewer gave could let the part through.
    command("review", *words)
    assert gate.verify("--staged") == 1


@needs_sh
def test_a_push_is_checked_although_an_earlier_line_of_the_hook_has_read_its_input(gate, env, repo, team):
    def push():
        return subprocess.run(["git", "push"], cwd=repo.path, env=env, capture_output=True).returncode

    verify = f"{shlex.quote(sys.executable)} -m codex_workflow verify --push"
    repo.write(".git/hooks/pre-push", f"#!/bin/sh\ncat > /dev/null\nexec {verify}\n").chmod(0o755)
    repo.write("stats.py", CURE)
    repo.commit()
    assert push() != 0
    gate.passes("--commit", "HEAD")
    assert push() == 0


def test_with_empty_input_only_what_a_bare_push_would_send_is_checked(command, repo, team):
    repo.git("switch", "-qc", "private")
    repo.write("private.py", "never_pushed = 1\n")
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.write("stats.py", CURE)
    assert command("verify", "--push").returncode == 0
    repo.commit()
    refusal = command("verify", "--push")
    assert refusal.returncode == 1
    assert "stats.py" in refusal.stdout and "private.py" not in refusal.stdout


def test_a_change_cannot_exclude_its_own_files_with_settings_that_it_has_git_ignore(gate, model, repo):
    repo.write(".gitignore", ".codex-workflow.toml\n")
    repo.write(".codex-workflow.toml", 'exclude = ["stats.py"]\n')
    repo.write("stats.py", BUG)
    assert "stats.py" in reviewed(gate.view("review"))
    assert "+def mean" in model.requests[-1].prompt


def test_a_commit_from_a_worktree_is_read_after_its_branch_is_merged_deleted_and_pushed(
    gate, model, repo, team, tmp_path
):
    model.enqueue(plan_answer(criteria=[]))
    gate.view("plan", "Add a mean function.")
    repo.git("worktree", "add", "-q", "-b", "side", str(tmp_path / "side"))
    (tree := Repo(tmp_path / "side")).write("early.py", "made_in_a_worktree = 1\n")
    tree.commit()
    repo.git("merge", "-q", "side")
    repo.git("worktree", "remove", str(tree.path))
    repo.git("branch", "-qd", "side")
    repo.git("push", "-q")
    repo.write("late.py", "y = 1\n")
    assert reviewed(gate.passes()) == ["early.py", "late.py"]
    assert "+made_in_a_worktree" in model.requests[-1].prompt


def test_commits_that_are_left_out_as_the_bases_are_named(gate, model, repo, team):
    model.enqueue(plan_answer(criteria=[]))
    gate.view("plan", "Add a mean function.")
    team.mate.write("theirs.py", "x = 1\n")
    team.mate.commit("Speed up the importer")
    team.mate.git("push", "-q")
    repo.git("pull", "-q", "--ff-only")
    repo.write("stats.py", CURE)
    view = gate.passes()
    assert reviewed(view) == ["stats.py"]
    assert "Speed up the importer" in "\n".join(view["notices"])


def test_a_request_about_another_worktree_does_not_get_this_ones_pass(gate, bridge, repo, tmp_path):
    repo.write("stats.py", CURE)
    ours = {"sessionId": "agent", "workflowId": gate.agent_asks(bridge)["id"]}
    repo.git("worktree", "add", "-q", "-b", "side", str(tmp_path / "side"))
    (tree := Repo((tmp_path / "side").resolve())).write("other.py", "never_read = 1\n")
    with pytest.raises(Refused) as refusal:
        bridge.call("workflow/review", **ours, cwd=str(tree.path), implementationSummary="Done.")
    assert refusal.value.kind == "wrong_phase"


def test_empty_files_that_a_hosts_sandbox_leaves_during_a_review_have_no_effect(gate, model, repo):
    def answer(request):
        for name in PLACEHOLDERS:
            repo.write(name, "")
        return PASS

    model.script = answer
    repo.write("stats.py", CURE)
    assert (gate.view("review")["outcome"], gate.verify()) == ("passed", 0)
    repo.write(".mcp.json", '{"mcpServers": {}}\n')
    assert gate.verify() == 1


def test_a_pass_holds_when_the_empty_files_of_a_hosts_sandbox_go_away(gate, repo):
    placeholders = [repo.write(name, "") for name in PLACEHOLDERS]
    repo.write("stats.py", CURE)
    gate.passes()
    for file in placeholders:
        file.unlink()
    assert gate.verify() == 0


@pytest.mark.parametrize("kind", [pytest.param("link", marks=needs_links), "source with a NUL"])
def test_a_merge_that_drops_their_side_of_a_file_that_git_cannot_merge_has_not_passed(gate, repo, kind):
    def commit(text):
        if kind == "link":
            (repo.path / "app.py").unlink(missing_ok=True)
            (repo.path / "app.py").symlink_to(text)
        else:
            repo.write("app.py", f"{SHARED}{text}\n# \0\n")
        repo.commit()

    commit("first")
    repo.git("switch", "-qc", "theirs")
    commit("their_fix")
    repo.git("switch", "-q", "main")
    commit("ours")
    repo.git("merge", "-s", "ours", "--no-commit", "theirs")
    assert gate.verify("--staged") == 1
    repo.commit()
    assert gate.verify("--commit", "HEAD~1 theirs..HEAD") == 1


def test_a_file_that_quotes_a_conflict_marker_keeps_its_pass_over_a_clean_merge(gate, repo):
    quoted = 'MARKER = "<<<<<<< these two sides conflict"'
    repo.write("shared.txt", edited(SHARED, 0, quoted))
    repo.commit()
    repo.write("shared.txt", edited(OURS, 0, quoted))
    gate.passes()
    repo.write("shared.txt", edited(edited(SHARED, 0, quoted), 30, "theirs"))
    repo.commit()
    repo.write("shared.txt", edited(edited(OURS, 0, quoted), 30, "theirs"))
    assert gate.verify() == 0


@pytest.mark.parametrize("subject", [[], ["--staged"], ["--commit", "HEAD"]], ids=str)
def test_verify_reads_the_projects_settings_before_any_review_has_stored_them(gate, repo, subject):
    gate.configure('exclude = ["vendor/"]\n')
    repo.write("vendor/lib.py", "x = 1\n")
    repo.write("app.py", "y = 1\n")
    repo.git("add", "-A")
    if "--commit" in subject:
        repo.commit()
    sent = gate.cured(*subject)
    assert "+y = 1" in sent
    assert "+x = 1" not in sent


def test_two_passes_on_one_file_survive_its_rename_on_the_base(gate, repo, team, feature):
    repo.write("shared.txt", edited(OURS, 20, "the author's second line"))
    gate.passes()
    repo.commit()
    team.mate.git("mv", "shared.txt", "renamed.txt")
    team.mate.commit()
    team.mate_pushes({"other.txt": "other\n"})
    repo.git("rebase", "-q", "origin/main")
    assert gate.verify("--push") == 0


@needs_sh
@pytest.mark.parametrize("taken", ["-a", "one.py"])
def test_the_commit_hooks_cure_works_although_git_has_dropped_the_commits_index(
    gate, command, env, repo, taken
):
    def commit():
        words = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-m", "Work", taken]
        return subprocess.run(words, cwd=repo.path, env=env, capture_output=True, text=True)

    for text in ("x = 1\n", "x = 2\n"):
        repo.commit()
        repo.write("one.py", text)
        repo.write("two.py", text)
    verify = f"{shlex.quote(sys.executable)} -m codex_workflow verify --staged"
    repo.write(".git/hooks/pre-commit", f"#!/bin/sh\nexec {verify}\n").chmod(0o755)
    refusal = commit().stderr
    assert ("Stage exactly" in refusal) == (taken == "one.py")
    if taken == "one.py":
        repo.git("add", "one.py")
    assert command(*re.search(r"Run +codex-workflow (.*)", refusal)[1].split()).returncode == 0
    assert commit().returncode == 0
