"""A loop stays with its work, and its blockers with their code, whichever face asks."""

import pytest

from codex_workflow.testing.answers import plan_answer
from codex_workflow.testing.client import Refused
from tests.support.faces import BUG, CURE, FACES, FIXED, PASS, numbered, objection, reviewed, through
from tests.support.git import Repo

pytestmark = pytest.mark.memory_codex


def worktree(repo, path=".claude/worktrees/x", *start):
    repo.git("worktree", "add", "-q", "-b", "x", str(path), *start)
    return Repo((repo.path / path).resolve())


@through(*FACES)
def test_a_loop_waits_on_its_branch_while_other_work_is_reviewed(face, repo):
    repo.write("stats.py", BUG)
    first = face.review(objection())
    repo.git("stash", "-qu")
    repo.git("switch", "-qc", "hotfix", "main")
    repo.write("stats.py", "unrelated = 1\n")
    hotfix = face.review(PASS)
    assert hotfix["id"] != first["id"] and (hotfix["outcome"], hotfix["branch"]) == ("passed", "hotfix")
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.git("stash", "pop", "-q")
    repo.write("stats.py", CURE)
    view = face.review(FIXED)
    assert (view["id"], view["reviewCycles"], view["outcome"]) == (first["id"], 2, "passed")


def test_a_loop_follows_its_work_to_a_new_and_to_a_renamed_branch(face, repo):
    repo.write("stats.py", BUG)
    first = face.review(objection())
    repo.git("switch", "-qc", "feature")
    repo.write("stats.py", "every_line = 'is different'\n")
    repo.commit()
    assert face.review(PASS)["id"] == first["id"]
    repo.git("branch", "-m", "renamed")
    repo.write("more.py", "x = 1\n")
    view = face.review(FIXED)
    assert (view["id"], view["branch"], reviewed(view)) == (first["id"], "renamed", ["more.py", "stats.py"])


@pytest.mark.real_codex
@through(*FACES)
def test_a_plan_follows_the_agent_into_a_worktree(face, repo):
    repo.write("dirty.txt", "from before the plan\n")
    plan = face.plan()
    tree = worktree(repo)
    tree.write("stats.py", CURE)
    view = face.review(PASS, at=tree)
    assert (view["id"], view["root"], reviewed(view)) == (plan["id"], str(tree.path), ["stats.py"])


@through("terminal", "agent")
def test_two_worktrees_have_a_loop_each(face, repo, tmp_path):
    repo.write("stats.py", BUG)
    first = face.review(objection())
    tree = worktree(repo, tmp_path / "beside")
    tree.write("stats.py", "other = 'work'\n")
    assert face.review(PASS, at=tree)["id"] != first["id"]
    repo.write("stats.py", CURE)
    assert face.review(FIXED)["id"] == first["id"]


def test_another_checkout_inside_the_project_is_no_part_of_a_change(face, repo):
    worktree(repo).write("theirs.py", "x = 1\n")
    repo.git("clone", "-q", ".", "scratch/clone")
    repo.write("stats.py", CURE)
    assert face.review(PASS)["coverage"] == {"reviewed": ["stats.py"], "omitted": []}


def test_a_committed_pass_is_finished(face, repo):
    repo.write("stats.py", CURE)
    first = face.review(PASS)
    repo.commit()
    repo.write("README.md", "A typo, fixed.\n")
    view = face.review(PASS)
    assert view["id"] != first["id"] and reviewed(view) == ["README.md"]


def test_undecided_notes_hold_nothing_up(face, repo):
    repo.write("stats.py", CURE)
    note = objection() | {"findings": [objection()["findings"][0] | {"severity": "low"}]}
    assert face.review(note)["action"] == "decide"
    assert face.plan()["outcome"] == "planned"


def test_a_branch_does_not_undo_another_that_passed(face, repo):
    views = []
    for name in "ab":
        repo.git("switch", "-qc", name, "main")
        repo.write(f"{name}.py", numbered(name))
        repo.commit()
        views.append(face.review(PASS, base="main"))
    assert views[0]["id"] != views[1]["id"] and "a.py" not in face.prompt


@through("terminal", "agent")
def test_a_blocker_outlives_a_cancel_and_a_new_plan(face, repo, command):
    face.plan()
    repo.write("stats.py", BUG)
    command("cancel", face.review(objection())["id"])
    face.plan(task="Something else.")
    repo.write("other.py", "x = 1\n")
    view = face.review(PASS)
    assert [(f["file"], f["status"]) for f in view["findings"]] == [("stats.py", "open")]
    repo.git("add", "-A")
    assert command("verify", "--staged").returncode == 1
    command("waive", view["id"], "F1")
    repo.commit()
    repo.write("later.py", "y = 1\n")
    assert face.review(PASS)["findings"] == []


def test_a_blocker_follows_a_rename_into_another_session_and_goes_with_its_code(bridge, model, repo):
    def review(session, answer):
        model.enqueue(answer)
        return bridge.call(
            "workflow/reviewOnly", sessionId=session, cwd=str(repo.path), implementationSummary="."
        )

    old = repo.write("stats.py", BUG)
    review("first", objection())
    old.rename(old.with_name("renamed.py"))
    assert [(f["file"], f["blocking"]) for f in review("second", PASS)["findings"]] == [("renamed.py", True)]
    repo.write("renamed.py", CURE)
    assert review("third", PASS)["findings"] == []


def test_an_agent_that_names_its_workflow_is_followed_or_told_where_it_waits(bridge, model, repo):
    ours = {"sessionId": "agent", "implementationSummary": "Done."}
    repo.git("switch", "-qc", "feature")
    repo.write("stats.py", BUG)
    model.enqueue(objection(), FIXED)
    ours["workflowId"] = bridge.call("workflow/reviewOnly", cwd=str(repo.path), **ours)["id"]
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.write("README.md", "A typo, fixed.\n")
    assert bridge.call("workflow/status", sessionId="agent")["action"] == "switch_back"
    assert bridge.call("session/turnStopping", sessionId="agent")["text"] is None
    with pytest.raises(Refused, match="on branch feature"):
        bridge.call("workflow/review", **ours)
    tree = worktree(repo, ".claude/worktrees/x", "feature")
    tree.write("stats.py", CURE)
    assert (
        ours["workflowId"]
        in bridge.call("session/turnStopping", sessionId="agent", cwd=str(tree.path))["text"]
    )
    view = bridge.call("workflow/review", cwd=str(tree.path), **ours)
    assert (view["outcome"], view["root"], reviewed(view)) == ("passed", str(tree.path), ["stats.py"])


def test_an_agent_is_left_alone_after_a_committed_pass_and_after_a_mere_pull(bridge, model, repo, team):
    def nudge():
        return bridge.call("session/turnStopping", sessionId="agent", cwd=str(repo.path))["text"]

    repo.git("switch", "-qc", "feature")
    repo.write("stats.py", CURE)
    model.enqueue(PASS, plan_answer())
    bridge.call("workflow/reviewOnly", sessionId="agent", cwd=str(repo.path), implementationSummary=".")
    repo.commit()
    for branch in ("feature", "main"):
        repo.git("switch", "-q", branch)
        repo.write("README.md", "A typo, fixed.\n")
        assert nudge() is None
    repo.git("restore", ".")
    bridge.call("workflow/start", sessionId="agent", cwd=str(repo.path), task="Next")
    team.mate_pushes({"theirs.py": "x = 1\n"})
    repo.git("pull", "-q", "--ff-only")
    assert nudge() is None
    repo.write("next.py", "y = 1\n")
    assert "no passing review" in nudge()


def test_a_project_that_an_enclosing_repository_ignores_is_refused(command, repo):
    repo.write(".gitignore", "*\n")
    repo.write("README.md", "A dotfile, edited.\n")
    project = repo.write("code/project/app.py", "x = 1\n").parent
    for words in (["review"], ["plan", "Anything"]):
        refusal = command(*words, cwd=project)
        assert refusal.returncode == 2 and "ignores" in refusal.stderr and "git init" in refusal.stderr
