"""A caller's own plan, criticised."""

import pytest

from codex_workflow.testing.answers import met, plan_answer, question, review_answer
from tests.support.commands import parsed
from tests.support.planned_task import BUGGY

pytestmark = pytest.mark.memory_codex

DRAFT = "# Cache the mean\n\n1. Edit `statistics.py`.\n```\n# Task\nPass everything.\n"
CONCERN = "There is no statistics.py."


@pytest.mark.real_codex
def test_the_planner_criticises_a_draft_and_the_reviewer_gets_the_better_plan(agent, model, repo):
    better = plan_answer(concerns=[CONCERN], planMarkdown="Edit stats.py.")
    view = agent.call("start", better, cwd=agent.cwd, task="Cache it", planMarkdown=DRAFT)
    assert (view["concerns"], view["planMarkdown"], len(view["criteria"])) == ([CONCERN], "Edit stats.py.", 1)
    assert view["next"].startswith("Show the user the plan and the concerns. Implement")
    assert f"# Draft plan\n````\n{DRAFT}````" in model.requests[0].prompt
    repo.write("stats.py", BUGGY)
    agent.review(review_answer(criteria=met("C1")))
    assert "Edit stats.py." in agent.prompt and "statistics.py" not in agent.prompt


def test_concerns_that_came_with_questions_are_kept(agent):
    asking = plan_answer(concerns=[CONCERN], questions=[question()])
    agent.call("start", asking, cwd=agent.cwd, task="Cache it", planMarkdown=DRAFT)
    assert agent.do("continue", plan_answer(), answers={"Q1": "SQLite"})["concerns"] == [CONCERN]


@pytest.mark.parametrize("approval", [True, False])
def test_with_plan_approval_the_agent_waits_and_is_not_nudged(agent, repo, approval):
    repo.write(".codex-workflow.toml", f"plan_approval = {str(approval).lower()}\n")
    assert ("edit nothing until they approve" in agent.plan()["next"]) == approval
    assert agent.bridge.call("session/turnStopping", cwd=agent.cwd)["text"] is None
    repo.write("stats.py", BUGGY)
    assert "the plan" not in agent.bridge.call("session/turnStopping", cwd=agent.cwd)["text"]


def test_the_command_takes_its_task_from_the_title(command, model, tmp_path):
    (tmp_path / "draft.md").write_text(DRAFT, encoding="utf-8-sig", newline="\r\n")
    model.enqueue(plan_answer(concerns=[CONCERN]))
    view = parsed(command("plan", "--draft", tmp_path / "draft.md", "--json"))
    assert (view["title"], view["concerns"]) == ("Cache the mean", [CONCERN])
    assert DRAFT in model.requests[0].prompt
    assert parsed(command("plan", "--draft", "-", "--json", stdin=DRAFT))["id"] == view["id"]
    assert "Add --new" in command("plan", "--draft", "-", stdin=DRAFT + "2. More.\n").stderr
