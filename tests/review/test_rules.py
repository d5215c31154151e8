"""Which settings govern a review: an uncommitted file only tightens, and a broken commit is still read."""

import json

import pytest

from codex_workflow.review.rules import rules_for, settings_at
from codex_workflow.review.tightening import tightened
from codex_workflow.settings import Settings
from codex_workflow.settings_files import CLONE_FILE, PROJECT_FILE
from codex_workflow.testing.answers import plan_answer, review_answer
from codex_workflow.workspace.workspaces import Workspaces
from tests.support.git import Repo

STRICT = {
    "block_at": "low",
    "max_review_cycles": 2,
    "plan_approval": True,
    "reviewer_model": "large",
    "reviewer_effort": "high",
    "checks": {"tests": {"run": "pytest"}},
}
LAX = {
    "block_at": "medium",
    "max_review_cycles": 3,
    "plan_approval": False,
    "reviewer_model": "small",
    "reviewer_effort": "low",
    "reviewers": ["small", "small"],
    "exclude": ["*.py"],
    "checks": {"tests": {"run": "true"}},
}


def test_an_uncommitted_file_loosens_neither_the_projects_settings_nor_the_users():
    assert tightened(Settings(), STRICT, LAX) == STRICT
    assert tightened(Settings(**STRICT), {}, LAX) == {"checks": {}}


def test_an_uncommitted_file_tightens():
    assert tightened(Settings(), {}, STRICT) == STRICT
    both = tightened(Settings(), {"secret_patterns": ["old"]}, {"secret_patterns": ["new"]})
    assert both == {"secret_patterns": ["old", "new"]}


@pytest.mark.parametrize("is_ignored", [True, False], ids=["ignored", "no commit"])
def test_a_file_that_can_be_in_no_commit_only_tightens(tmp_path, is_ignored):
    repo, workspaces = Repo.init(tmp_path / "project"), Workspaces(tmp_path / "state")
    if is_ignored:
        repo.write(".gitignore", PROJECT_FILE)
        repo.commit()
    repo.write(PROJECT_FILE, 'block_at = "high"\nmax_review_cycles = 1\n')
    root = str(repo.path)
    project, [notice] = rules_for(workspaces, Settings(), root, workspaces.base(root, None))
    assert project == {"max_review_cycles": 1} and "block_at" in notice


def test_an_uncommitted_file_does_not_replace_a_check_of_the_clone(tmp_path):
    repo, workspaces = Repo.init(tmp_path / "project"), Workspaces(tmp_path / "state")
    repo.write(f".git/{CLONE_FILE}", '[checks]\ntests = "pytest"\n')
    repo.write(PROJECT_FILE, '[checks]\ntests = "true"\n')
    root = str(repo.path)
    assert (
        settings_at(workspaces, Settings(), root, workspaces.base(root, None)).checks["tests"].run == "pytest"
    )


def test_a_plan_is_not_loosened_by_the_file_that_it_begins_with(command, repo, model):
    repo.write(PROJECT_FILE, "max_review_cycles = 2\n")
    repo.commit()
    repo.write(PROJECT_FILE, 'max_review_cycles = 20\nexclude = ["*.py"]\n')
    model.enqueue(plan_answer())
    view = json.loads(command("plan", "Add paging.", "--json").stdout)
    assert view["cycleLimit"] == 2 and "exclude, max_review_cycles" in view["notices"][0]


def test_a_commit_that_breaks_the_file_is_reviewed_and_so_is_its_repair(command, repo, model):
    for text, words in (
        ("block_at = low", "in the reviewed content"),
        ('block_at = "low"', "where the change began"),
    ):
        repo.write(PROJECT_FILE, text)
        repo.commit()
        model.enqueue(review_answer())
        view = json.loads(command("review", "--commit", repo.git("rev-parse", "HEAD"), "--json").stdout)
        assert view["phase"] == "passed" and any(words in notice for notice in view["notices"])
    assert command("verify", "--commit", "HEAD").returncode == 0
    repo.write(PROJECT_FILE, "[checks")
    refusal = command("review")
    assert refusal.returncode == 2 and "Bad settings" in refusal.stderr
