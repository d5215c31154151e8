"""What each subject shows the Reviewer, what its pass covers, and when that goes stale."""

import json

import pytest

from codex_workflow.testing.answers import finding, resolved, review_answer
from codex_workflow.testing.model import Shell
from tests.support.git import Repo
from tests.support.limits import WINDOWS, needs_git_sh, needs_sandbox
from tests.support.looking import cat

pytestmark = pytest.mark.memory_codex

PASS = review_answer()
OBJECTION = review_answer(findings=[finding(file="a.py", line=1)])
FIXED = review_answer(earlierFindings=resolved("F1"))


def reviewed(view):
    return view["coverage"]["reviewed"]


def everything_in(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()
    }


@pytest.mark.real_codex
def test_the_index_is_reviewed_without_what_is_not_staged(agent, model, repo, command):
    repo.write("a.py", "staged\n")
    repo.git("add", "a.py")
    repo.write("a.py", "only saved\n")
    repo.write("b.py", "untracked\n")
    view = agent.review(cat("a.py", "b.py"), PASS, staged=True)
    assert (reviewed(view), view["stale"], view["subject"]) == (["a.py"], False, "the staged changes")
    sent = json.dumps(model.requests[-1].body)
    assert "+staged" in sent and "only saved" not in sent and "untracked" not in sent
    assert [command("verify", *flag).returncode for flag in (["--staged"], [])] == [0, 1]
    repo.write("a.py", "saved again\n")
    assert not agent.do("status")["stale"]
    repo.git("add", "b.py")
    assert agent.do("status")["movedFiles"] == ["b.py"]


def test_staging_part_of_a_pass_sends_only_the_difference(agent, model, repo, command):
    repo.write("a.py", "kept\n")
    repo.write("b.py", "left out\n")
    first = agent.review(PASS)
    repo.git("add", "a.py")
    refusal = command("verify", "--staged")
    assert refusal.returncode == 1 and "review --staged" in refusal.stdout
    assert agent.review_only(PASS, staged=True)["id"] == first["id"]
    assert "-left out" in agent.prompt and "kept" not in agent.prompt
    assert command("verify", "--staged").returncode == 0


def test_staging_all_of_a_pass_asks_no_model(agent, model, repo):
    repo.write("a.py", "x\n")
    agent.review(PASS)
    repo.git("add", "-A")
    assert agent.review_only(staged=True)["phase"] == "passed" and len(model.requests) == 1


def test_the_index_of_a_plan_is_compared_with_what_was_committed(agent, repo, command, model):
    repo.write("notes.txt", "dirty before the plan\n")
    agent.plan(criteria=[])
    repo.write("a.py", "x\n")
    repo.git("add", "a.py")
    model.enqueue(PASS)
    assert reviewed(json.loads(command("review", "--staged", "--json").stdout)) == ["a.py"]
    repo.write("b.py", "not staged\n")
    assert reviewed(agent.review(PASS)) == ["a.py", "b.py"]


@pytest.mark.real_codex
def test_a_past_commit_is_reviewed_with_its_message_and_nothing_of_the_users_changes(agent, model, repo):
    repo.write("a.py", "then\n")
    past = repo.commit("Add a\n\nBecause ``` it is needed.")
    repo.write("a.py", "later\n")
    repo.commit("A later message")
    repo.write("a.py", "uncommitted\n")
    before = everything_in(repo.path)
    view = agent.review(cat("a.py") if WINDOWS else Shell("cat a.py; git diff"), PASS, commit=past[:8])
    assert everything_in(repo.path) == before
    assert (reviewed(view), view["stale"]) == (["a.py"], False)
    assert view["latestReview"]["fingerprint"] == repo.git("rev-parse", f"{past}^{{tree}}")
    assert "````\nAdd a\n\nBecause ``` it is needed.\n````" in agent.prompt
    assert model.requests[-1].tool_outputs[-1].count("then") == (1 if WINDOWS else 2)
    assert "later" not in agent.prompt and "uncommitted" not in agent.prompt


def test_root_and_merge_commits_and_ranges(agent, repo):
    root = repo.git("rev-parse", "HEAD")
    repo.git("switch", "-qc", "feature")
    for name in ("f1", "f2"):
        repo.write(name, f"{name}\n")
        repo.commit(f"Message of {name}")
    repo.git("switch", "-q", "main")
    repo.write("theirs", "theirs\n")
    repo.commit("Message of theirs")
    assert reviewed(agent.review_only(PASS, commit=root)) == ["README.md"]
    assert reviewed(agent.review_only(PASS, commit="main..feature")) == ["f1", "f2"]
    assert "Message of f1\n\nMessage of f2" in agent.prompt and "theirs" not in agent.prompt
    assert reviewed(agent.review_only(PASS, commit="feature...")) == ["theirs"]
    repo.git("merge", "-q", "--no-edit", "feature")
    assert reviewed(agent.review_only(PASS, commit="HEAD")) == ["f1", "f2"]


def test_commits_named_by_a_branch_follow_it(agent, repo):
    repo.git("switch", "-qc", "feature")
    repo.write("a.py", "bug\n")
    repo.write("b.py", "sound\n")
    repo.commit("The first message")
    first = agent.review(OBJECTION, commit="main..HEAD")
    assert "commit the fix to feature" in first["next"]
    repo.write("a.py", "fix\n")
    assert not agent.do("status")["stale"]
    repo.commit("The second message")
    repo.git("switch", "-q", "main")
    assert agent.do("status")["movedFiles"] == ["a.py"]
    view = agent.review_only(FIXED, commit="main..feature")
    assert (view["id"], view["phase"], view["stale"]) == (first["id"], "passed", False)
    assert (
        "second message" in agent.prompt
        and "first message" not in agent.prompt
        and "sound" not in agent.prompt
    )


def test_reviews_of_commits_leave_the_work_in_progress_alone(agent, repo):
    commits = [repo.write("a.py", f"{n}\n") and repo.commit() for n in range(2)]
    repo.write("a.py", "in progress\n")
    loop = agent.review(OBJECTION)
    ids = {agent.review_only(OBJECTION, commit=commit)["id"] for commit in commits}
    assert len(ids | {loop["id"]}) == 3
    assert loop["id"] in agent.bridge.call("session/turnStopping", cwd=agent.cwd)["text"]
    repo.write("a.py", "fixed\n")
    view = agent.review_only(FIXED)
    assert (view["id"], view["phase"]) == (loop["id"], "passed")


def test_a_commit_of_what_has_passed_asks_no_model(agent, model, repo):
    repo.write("a.py", "x\n")
    agent.review(PASS)
    assert agent.review_only(commit=repo.commit())["phase"] == "passed" and len(model.requests) == 1


def test_a_review_since_a_base_has_the_branchs_messages(agent, repo):
    repo.git("switch", "-qc", "feature")
    repo.write("a.py", "x\n")
    repo.commit("Why a.py exists")
    agent.review(PASS, base="main")
    assert "```\nWhy a.py exists\n```" in agent.prompt


@pytest.mark.real_codex
def test_a_pass_on_some_paths_covers_only_those(agent, model, repo, command):
    for name in ("src/a.py", "src/deep/b.py", "src2/c.py", "d.py"):
        repo.write(name, f"text of {name}\n")
    view = agent.review(cat("d.py"), PASS, cwd=str(repo.path / "src"), paths=["./deep/", "a.py"])
    assert reviewed(view) == ["src/a.py", "src/deep/b.py"] and "text of d.py" not in agent.prompt
    assert [omission["path"] for omission in view["coverage"]["omitted"]] == ["d.py", "src2/c.py"]
    assert "text of d.py" in model.requests[-1].tool_outputs[-1]  # the rest is there to be looked at
    repo.git("add", "-A")
    for flag in ([], ["--staged"]):
        refusal = command("verify", *flag)
        assert refusal.returncode == 1 and "d.py, src2/c.py" in refusal.stdout
    repo.write("d.py", "edited\n")
    assert not agent.do("status")["stale"]
    repo.write("src/deep/new.py", "new\n")
    assert agent.do("status")["movedFiles"] == ["src/deep/new.py"]


def test_a_file_that_comes_into_scope_is_sent_whole(agent, repo, command):
    repo.write("a.py", "read already\n")
    repo.write("b.py", "".join(f"line {n}\n" for n in range(20)))
    first = agent.review(PASS, paths=["a.py"])
    repo.write("b.py", "".join(f"line {n}\n" for n in range(21)))
    view = agent.review_only(PASS)
    assert (view["id"], reviewed(view)) == (first["id"], ["a.py", "b.py"])
    assert "+line 0\n" in agent.prompt and "read already" not in agent.prompt
    assert command("verify").returncode == 0


def test_excluded_paths_are_named_not_read_and_make_nothing_stale(agent, repo, command):
    repo.write(".codex-workflow.toml", 'exclude = ["data/", "*.snap"]\n')
    repo.commit()
    repo.write("data/log.txt", "noise\n")
    assert "`exclude`" in str(agent.refused(agent.review))
    repo.write("a.py", "x\n")
    view = agent.review(PASS)
    assert reviewed(view) == ["a.py"] and "noise" not in agent.prompt
    assert "exclude" in view["coverage"]["omitted"][0]["reason"]
    repo.write("data/log.txt", "more noise\n")
    repo.write("b.snap", "noise\n")
    assert not agent.do("status")["stale"] and agent.review()["reviewCycles"] == 1
    assert agent.bridge.call("session/turnStopping", cwd=agent.cwd)["text"] is None
    repo.git("add", "-A")
    assert [command("verify", *flag).returncode for flag in ([], ["--staged"])] == [0, 0]


@pytest.mark.real_codex
@needs_sandbox
def test_paths_in_an_answer_are_the_projects_and_not_the_copys(agent, model, repo):
    def answer(request):
        copy = request.tool_outputs[-1].split()[-1]
        return review_answer(findings=[finding(file=f"{copy}/a.py", line=1, body=f"See {copy}/a.py.")])

    repo.write("a.py", "x\n")
    model.script = answer
    [found] = agent.review(Shell("pwd"))["findings"]
    assert (found["file"], found["place"], found["body"]) == ("a.py", "in_change", f"See {repo.path}/a.py.")


@pytest.mark.parametrize(
    ("params", "kind", "words"),
    [
        ({"commit": "nonsense"}, "invalid_params", "'nonsense' is not a commit"),
        ({"commit": "--output=x"}, "invalid_params", "is not a commit"),
        ({"commit": "main..nonsense"}, "invalid_params", "'nonsense' is not a commit"),
        ({"commit": "HEAD..HEAD"}, "nothing_to_review", "older end first"),
        ({"commit": "HEAD", "staged": True}, "invalid_params", "give a range"),
        ({"commit": "HEAD", "base": "main"}, "invalid_params", "give a range"),
        ({"staged": True}, "nothing_to_review", "git add"),
        ({"paths": ["a.py", "typo.py"]}, "invalid_params", "no typo.py"),
        ({"paths": ["README.md"]}, "nothing_to_review", "among those paths"),
        ({"paths": ["../elsewhere"]}, "invalid_params", "outside the project"),
        ({"paths": [".git/config"]}, "invalid_params", "no .git/config"),
    ],
)
def test_a_subject_that_cannot_be_reviewed_is_refused_with_the_cause(agent, model, repo, params, kind, words):
    repo.write("a.py", "x\n")
    refusal = agent.refused(agent.review, **params)
    assert (refusal.kind, model.requests) == (kind, []) and words in str(refusal)


@needs_git_sh
def test_the_oldest_commit_of_a_shallow_clone_is_not_taken_for_a_root(agent, repo, tmp_path):
    repo.write("a.py", "x\n")
    repo.commit()
    repo.git("clone", "-q", "--depth=1", repo.path.as_uri(), str(clone := tmp_path / "clone"))
    assert "--deepen" in str(agent.refused(agent.review, cwd=str(clone), commit="HEAD"))
    Repo(clone).git("fetch", "-q", "--deepen=1")
    assert reviewed(agent.review(PASS, cwd=str(clone), commit="HEAD")) == ["a.py"]
