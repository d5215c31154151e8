"""`review` finds its base, a pass names what it does not cover, and `status` says what to do next."""

import json
import shlex

import pytest

from codex_workflow.testing.answers import plan_answer
from tests.support.faces import BUG, CURE, FIXED, PASS, objection, reviewed
from tests.support.git import Repo

pytestmark = pytest.mark.memory_codex


def commit(repo, name, message=None):
    repo.write(name, f"{name[0]} = 1\n")
    return repo.commit(message or f"Add {name}")


@pytest.fixture
def review(command, model):
    def run(*answers, flags=(), **options):
        model.enqueue(*answers)
        return json.loads(command("review", "--json", *flags, **options).stdout)

    return run


@pytest.fixture
def status(command):
    """The rows of `status`, by their labels."""

    def rows():
        done = command("status")
        assert done.returncode == 0, done.stderr
        return {row[:10].strip(): row[10:] for row in done.stdout.splitlines()}

    return rows


@pytest.mark.real_codex
def test_with_nothing_uncommitted_the_branch_is_reviewed_pushed_or_not(review, team, repo, model):
    team.mate_pushes({"theirs.py": "t = 1\n"})
    repo.git("switch", "-qc", "topic", "origin/main")  # the local main lags
    commit(repo, "a.py")
    repo.git("push", "-qu", "origin", "topic")
    commit(repo, "b.py")
    first = review(PASS)
    assert reviewed(first) == ["a.py", "b.py"]
    assert review()["id"] == first["id"] and len(model.requests) == 1


def test_on_a_main_branch_the_base_is_its_upstream(review, team, repo):
    assert review()["error"]["kind"] == "nothing_to_review"
    commit(repo, "a.py")
    assert reviewed(review(PASS)) == ["a.py"]


def test_the_remotes_default_branch_is_a_base_whatever_its_name(review, repo, tmp_path):
    repo.git("branch", "-m", "stable")
    repo.git("clone", "-q", ".", str(tmp_path / "clone"))
    (clone := Repo(tmp_path / "clone")).git("switch", "-qc", "topic")
    clone.git("branch", "-D", "stable")
    commit(clone, "a.py")
    assert "give origin/stable" in review(flags=["--base", "stable"], cwd=clone.path)["error"]["message"]
    assert "--base origin/stable" in review(flags=["origin/stable"], cwd=clone.path)["error"]["message"]
    assert reviewed(review(PASS, cwd=clone.path)) == ["a.py"]


def test_in_a_clone_of_one_topic_the_base_is_its_upstream(review, status, repo, tmp_path):
    assert "no base" in status()["Commits"]
    repo.git("branch", "topic")
    repo.git("clone", "-q", "--single-branch", "-b", "topic", ".", str(tmp_path / "clone"))
    commit(clone := Repo(tmp_path / "clone"), "a.py")
    assert reviewed(review(PASS, cwd=clone.path)) == ["a.py"]


def test_a_pass_of_a_typo_names_the_unread_commits_and_the_next_review_reads_only_those(review, repo, model):
    repo.git("switch", "-qc", "topic")
    repo.write("read.py", "r = 1\n")
    review(PASS)
    repo.commit("Was reviewed")
    commit(repo, "unread.py", "Never reviewed")
    repo.write("typo.py", "t = 1\n")
    (notice,) = review(PASS)["notices"]
    assert "1 commit of this branch" in notice and "Never reviewed" in notice and "--base main" in notice
    repo.commit("Typo")
    view = review(PASS)
    assert (view["outcome"], view["notices"]) == ("passed", [])
    assert "unread.py" in model.requests[-1].prompt and "typo.py" not in model.requests[-1].prompt


def test_an_unfinished_loop_goes_on_although_its_work_is_committed(review, repo):
    repo.git("switch", "-qc", "topic")
    commit(repo, "earlier.py")
    repo.write("stats.py", BUG)
    first = review(objection())
    repo.write("stats.py", CURE)
    repo.commit()
    assert review(FIXED)["id"] == first["id"]


def test_following_status_leads_to_a_push_that_the_gate_accepts(status, command, team, repo, model):
    def follow(answer):
        model.enqueue(answer)
        program, *arguments = shlex.split(status()["Next"])
        assert program == "codex-workflow"
        command(*arguments)

    assert status()["Next"] == "Nothing to review."
    repo.git("switch", "-qc", "topic")
    commit(repo, "a.py", "First step")
    assert status()["Branch"] == "topic, 1 commit ahead of origin/main" and "First step" in status()[""]
    repo.write("stats.py", BUG)
    follow(objection())
    assert status()["Files"] == "Blocked. 1 finding to fix." and "show" in status()["Next"]
    repo.write("stats.py", CURE)
    follow(FIXED)
    assert (status()["Files"], status()["Commits"]) == ("Passed.", "Not reviewed.")
    follow(PASS)
    assert status()["Next"] == "Commit."
    repo.commit()
    assert (status()["Commits"], status()["Next"]) == ("Passed.", "Push.")
    assert command("verify", "--push").returncode == 0
    repo.git("update-ref", "refs/remotes/origin/topic", "HEAD")
    assert status()["Next"] == "Nothing to review."


def test_status_sees_an_edit_that_only_the_index_has(status, repo):
    commit(repo, "a.py")
    repo.write("a.py", "a = 2\n")
    repo.git("add", "a.py")
    repo.write("a.py", "a = 1\n")
    assert (status()["Files"], status()["Next"]) == ("Not reviewed.", "codex-workflow review --staged")


def test_status_works_before_any_commit_and_without_git(command, tmp_path):
    for folder in (Repo.init(tmp_path / "new").path, tmp_path / "plain"):
        folder.mkdir(exist_ok=True)
        (folder / "a.py").write_text("a = 1\n")
        found = json.loads(command("status", "--json", cwd=folder).stdout)
        assert (found["base"], found["uncommitted"]["state"]) == (None, "unreviewed")


def test_the_round_limit_stops_an_agent_and_not_a_person_who_has_changed_the_code(review, repo, env, model):
    env["CODEX_WORKFLOW_MAX_REVIEW_CYCLES"] = "1"
    repo.write("stats.py", BUG)
    assert review(objection())["outcome"] == review()["outcome"] == "blocked"
    repo.write("stats.py", BUG + "# still\n")
    env["CLAUDECODE"] = "1"
    assert review()["error"]["kind"] == "wrong_phase" and len(model.requests) == 1
    del env["CLAUDECODE"]
    view = review(PASS)
    assert view["outcome"] == "blocked" and len(model.requests) == 2
    repo.write("stats.py", CURE)
    assert review(FIXED, flags=["--id", view["id"]])["outcome"] == "passed"


def test_reviews_of_head_are_told_apart(command, review, repo):
    for name in ("a.py", "b.py"):
        last = commit(repo, name)
        review(PASS, flags=["--commit", "HEAD"])
    listing = command("workflows").stdout
    assert "Add a.py" in listing and f"{last[:7]} Add b.py" in listing


def test_an_abandoned_plan_is_named_with_the_way_out(command, repo, model):
    model.enqueue(plan_answer(), PASS)
    command("plan", "Add paging")
    repo.write("a.py", "a = 1\n")
    page = command("review").stdout
    assert "Plan for  Add paging" in page and "review --new" in page and "Model     gpt-" in page


def test_a_folder_of_repositories_is_refused_with_their_names(review, tmp_path):
    for name in ("api", "web"):
        Repo.create(tmp_path / "all" / name)
    assert "holds several: api, web" in review(cwd=tmp_path / "all")["error"]["message"]


def test_caches_that_ignore_themselves_are_not_listed_and_other_such_folders_are(review, repo):
    for folder in (".venv", ".pytest_cache", "sub/.ruff_cache", "hidden"):
        repo.write(f"{folder}/.gitignore", "*\n")
        repo.write(f"{folder}/x.py", "x = 1\n")
    repo.write("sub/a.py", "a = 1\n")
    assert [each["path"] for each in review(PASS)["coverage"]["omitted"]] == ["hidden/"]


@pytest.mark.parametrize("branch", ["topic", "develop"])
def test_commits_that_main_has_not_pushed_belong_to_the_branch(review, status, command, team, repo, branch):
    commit(repo, "early.py")
    repo.git("switch", "-qc", branch)
    commit(repo, "late.py")
    assert status()["Commits"] == "Not reviewed."
    assert reviewed(review(PASS)) == ["early.py", "late.py"]
    assert command("verify", "--push").returncode == 0
