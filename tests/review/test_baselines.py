"""What comes from the base is not the author's, and what the author made never passes for the base's."""

import json
import re

import pytest

from tests.support.faces import BUG, CURE, FACES, FIXED, PASS, numbered, objection, reviewed, through
from tests.support.git import Repo

pytestmark = pytest.mark.memory_codex

THEIRS = {f"theirs/{n}.py": f"teammate = {n}\n" for n in range(24)}


@through("agent")
@pytest.mark.parametrize("how", ["rebase", "merge"])
@pytest.mark.parametrize("base", [{}, {"base": "main"}], ids=["no base", "base"])
def test_after_taking_in_the_base_only_the_authors_change_is_sent(face, repo, team, how, base):
    team.mate_pushes({"shared.txt": numbered("shared")})
    repo.git("switch", "-qc", "feature", "origin/main")
    repo.write("stats.py", BUG)
    repo.write("shared.txt", "the author's first line\n" + numbered("shared"))
    first = face.review(objection(), **base)
    assert reviewed(first) == ["shared.txt", "stats.py"]
    repo.commit("The author's message")
    team.mate.git("commit", "--allow-empty", "-m", "A teammate's message")
    team.mate_pushes(THEIRS | {"shared.txt": numbered("shared") + "teammate = 'last line'\n"})
    repo.git(how, "-q", "origin/main")
    repo.write("stats.py", CURE)
    view = face.review(FIXED)
    assert (view["id"], view["outcome"], reviewed(view)) == (first["id"], "passed", reviewed(first))
    assert "theirs/23.py" in face.prompt and "teammate" not in face.prompt and "first line" not in face.prompt
    assert ("The author's message" in face.prompt) == bool(base)


@pytest.mark.real_codex
@through("agent")
def test_a_teammates_commits_made_in_the_same_clone_are_still_the_bases(face, repo):
    repo.git("switch", "-qc", "feature")
    repo.write("stats.py", CURE)
    repo.commit()
    first = face.review(PASS, base="main")
    repo.git("switch", "-q", "main")
    repo.write("theirs.py", "teammate = 1\n")
    repo.commit()
    repo.git("rebase", "-q", "main", "feature")
    view = face.review(base="main")
    assert (view["id"], view["outcome"], reviewed(view)) == (first["id"], "passed", ["stats.py"])
    assert view["latestReview"]["by"] == "code"


@through("agent")
def test_how_a_conflict_was_resolved_is_the_authors(face, repo, team):
    repo.git("switch", "-qc", "feature")
    repo.write("README.md", "the author's\n")
    repo.commit()
    face.review(objection("README.md", 1), base="main")
    team.mate_pushes({"README.md": "the teammate's\n", "theirs.py": "x = 1\n"})
    with pytest.raises(AssertionError):
        repo.git("merge", "-q", "origin/main")
    repo.write("README.md", "the resolution\n")
    assert reviewed(face.review(FIXED)) == ["README.md"]  # before the merge is even committed
    assert "-the author's\n-=======\n-the teammate's\n->>>>>>>\n1 +the resolution" in face.prompt


@through("agent")
def test_the_authors_commits_are_reviewed_although_they_have_reached_the_base(face, repo, team):
    team.mate_pushes({"shared.txt": numbered("shared")})
    repo.git("pull", "-q", "--ff-only")
    face.plan()
    repo.write("shared.txt", "pushed unread\n" + numbered("shared"))
    repo.commit()
    repo.git("push", "-q")
    team.mate_pushes({"shared.txt": "pushed unread\n" + numbered("shared") + "teammate = 1\n"} | THEIRS)
    repo.git("pull", "-q", "--ff-only")
    assert reviewed(face.review(PASS)) == ["shared.txt"]
    assert "+pushed unread" in face.prompt and "teammate" not in face.prompt


@through("agent")
def test_a_side_branch_that_was_merged_and_pushed_stays_the_authors(face, repo, team):
    face.plan()
    repo.git("switch", "-qc", "side")
    repo.write("early.py", "x = 1\n")
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "side")
    repo.git("push", "-q")
    repo.write("late.py", "y = 1\n")
    assert reviewed(face.review(PASS)) == ["early.py", "late.py"]


@through(*FACES)
def test_a_commit_made_before_branching_stays_the_authors(face, repo):
    face.plan()
    repo.write("early.py", "x = 1\n")
    repo.commit()
    repo.git("switch", "-qc", "feature")
    repo.write("late.py", "y = 1\n")
    assert reviewed(face.review(PASS)) == ["early.py", "late.py"]


def test_a_blobless_clone_is_told_what_to_fetch(command, model, repo, team, tmp_path):
    repo.git("switch", "-qc", "feature")
    repo.write("README.md", "changed\n")
    repo.commit()
    repo.git("push", "-q", "origin", "feature")
    Repo(tmp_path / "origin.git").git("config", "uploadpack.allowFilter", "true")
    origin, clone = (tmp_path / "origin.git").as_uri(), Repo(tmp_path / "clone")
    repo.git("clone", "-q", "--filter=blob:none", "--branch=feature", origin, str(clone.path))
    refusal = command("review", "--base", "origin/main", cwd=clone.path)
    clone.git(*re.search("`git (.*)`", refusal.stderr)[1].split())
    model.enqueue(PASS)
    assert command("review", "--base", "origin/main", cwd=clone.path).returncode == 0


@pytest.mark.parametrize(
    ("branch", "base"),
    [("feature", "origin/main"), ("feature", "HEAD~2"), ("main", "HEAD~2"), ("main", "v1")],
)
def test_in_a_fresh_clone_all_since_the_base_is_reviewed(command, model, repo, team, tmp_path, branch, base):
    repo.git("tag", "v1")
    repo.git("switch", "-qC", branch)
    for name in "ab":
        repo.write(f"{name}.py", f"{name} = 1\n")
        repo.commit()
    repo.git("push", "-q", "--tags", "origin", branch)
    clone = Repo(tmp_path / "clone")
    repo.git("clone", "-q", f"--branch={branch}", str(tmp_path / "origin.git"), str(clone.path))
    for name in "cd":
        clone.write(f"{name}.py", f"{name} = 1\n")
        model.enqueue(PASS)
        view = json.loads(command("review", "--json", "--base", base, cwd=clone.path).stdout)
        assert reviewed(view)[:3] == ["a.py", "b.py", "c.py"]


@through("agent")
@pytest.mark.parametrize("how", ["rebase", "merge"])
@pytest.mark.parametrize("was_pushed", [False, True], ids=["first push", "later push"])
def test_pushing_the_branch_does_not_make_the_bases_commits_the_authors(face, repo, team, how, was_pushed):
    repo.git("switch", "-qc", "feature")
    face.plan()
    repo.write("early.py", "x = 1\n")
    repo.commit()
    if was_pushed:
        repo.git("push", "-qu", "origin", "feature")
    team.mate_pushes({"theirs.py": "teammate = 1\n"})
    repo.git(how, "-q", "origin/main")
    repo.git("push", "-qfu", "origin", "feature")
    repo.write("late.py", "y = 1\n")
    view = face.review(PASS)
    assert reviewed(view) == ["early.py", "late.py"]
    theirs = team.mate.git("log", "-1", "--format=%h (%s)", "--abbrev=7")
    assert view["notices"] == [f"These commits came from the base branch, and are not reviewed: {theirs}."]


@through("agent")
def test_a_pushed_merge_that_drops_the_bases_change_is_reviewed(face, repo, team):
    repo.git("switch", "-qc", "feature")
    face.plan()
    repo.write("early.py", "x = 1\n")
    repo.commit()
    team.mate_pushes({"README.md": "the teammate's\n"})
    repo.git("merge", "-q", "--strategy=ours", "origin/main")
    repo.git("push", "-qu", "origin", "feature")
    assert reviewed(face.review(PASS)) == ["README.md", "early.py"]


@through("agent")
@pytest.mark.parametrize("goes_on", [False, True], ids=["main stops there", "main goes on"])
def test_a_commit_that_was_pushed_before_the_base_had_it_stays_the_authors(face, repo, team, goes_on):
    repo.git("switch", "-qc", "feature")
    face.plan()
    repo.git("switch", "-q", "--detach")  # so that only the push shows who made the commit
    repo.write("early.py", "x = 1\n")
    repo.commit()
    repo.git("switch", "-qC", "feature")
    repo.git("push", "-qu", "origin", "feature")
    team.mate.git("pull", "-q", "--ff-only", "origin", "feature")
    team.mate.git("push", "-q")
    if goes_on:
        team.mate_pushes({"theirs.py": "teammate = 1\n"})
    repo.git("pull", "-q", "--ff-only", "origin", "main")
    repo.write("late.py", "y = 1\n")
    assert reviewed(face.review(PASS)) == ["early.py", "late.py"]


@pytest.mark.parametrize("fetches", [False, True], ids=["as cloned", "fetched after the push"])
def test_what_the_base_had_when_it_was_cloned_is_the_bases(command, model, repo, team, tmp_path, fetches):
    repo.git("push", "-q", "origin", "main:feature")
    team.mate_pushes({"theirs.py": "teammate = 1\n"})
    clone = Repo(tmp_path / "clone")
    repo.git("clone", "-q", "--branch=feature", str(tmp_path / "origin.git"), str(clone.path))
    clone.write("early.py", "x = 1\n")
    model.enqueue(objection("early.py", 1), FIXED)
    command("review", cwd=clone.path)
    clone.commit()
    clone.git("rebase", "-q", "origin/main")
    clone.git("push", "-q")
    if fetches:
        team.mate_pushes({"more.py": "teammate = 2\n"})
        clone.git("fetch", "-q")
    clone.write("early.py", "x = 2\n")
    assert reviewed(json.loads(command("review", "--json", cwd=clone.path).stdout)) == ["early.py"]
