"""A review for the user to read, and a review with a focus."""

import pytest

from codex_workflow.testing.answers import finding, met, resolved, review_answer
from codex_workflow.testing.replies import HttpError
from tests.support.commands import objection, parsed
from tests.support.planned_task import BUGGY, FIXED

pytestmark = pytest.mark.memory_codex


@pytest.mark.real_codex
def test_a_report_asks_for_nothing_and_its_blocker_stays_with_the_code(agent, repo):
    repo.write("stats.py", BUGGY)
    view = agent.review_only(objection(), reportOnly=True)
    assert (view["phase"], view["outcome"], view["action"]) == ("reported", "changes_requested", "report")
    assert "fix" not in view["next"].lower()
    assert agent.bridge.call("session/turnStopping", cwd=agent.cwd)["text"] is None
    assert agent.bridge.call("workflow/list", active=True)["workflows"] == []
    assert "only a report" in str(agent.refused(agent.review))
    repo.write("other.py", FIXED)
    assert agent.review_only(review_answer())["counts"]["blocking"] == 1


def test_the_same_report_again_and_the_loop_after_it_cost_nothing(agent, model, repo):
    repo.write("stats.py", BUGGY)
    agent.review_only(objection(), reportOnly=True)
    assert agent.review_only(reportOnly=True)["phase"] == "reported"
    view = agent.review_only()
    assert (view["phase"], len(view["findings"]), len(model.requests)) == ("fixing", 1, 1)


@pytest.mark.parametrize("is_rebased", [False, True])
def test_a_report_that_reuses_a_pass_has_its_minor_findings(agent, model, repo, is_rebased):
    lines = "".join(f"x{n} = {n}\n" for n in range(20))
    repo.write("stats.py", lines)
    repo.commit()
    repo.write("stats.py", lines + "y = 1\n")
    agent.review_only(
        review_answer(findings=[finding(severity="low", file="stats.py", line=21)], verdict="pass")
    )
    agent.do("decide", decision="accept")
    if is_rebased:
        repo.write("stats.py", "import os\n" + lines)
        repo.commit()
        repo.write("stats.py", "import os\n" + lines + "y = 1\n")
    view = agent.review_only(reportOnly=True)
    assert [(each["status"], each["line"]) for each in view["findings"]] == [("open", 21 + is_rebased)]
    assert (view["outcome"], len(model.requests)) == ("passed", 1)


def test_a_report_leaves_the_loop_alone(agent, repo):
    planned = agent.plan()["id"]
    repo.write("stats.py", BUGGY)
    assert agent.review_only(objection(), reportOnly=True)["id"] != planned
    agent.workflow_id = planned
    assert (
        agent.review(review_answer(criteria=met("C1"), earlierFindings=resolved("F1")))["outcome"] == "passed"
    )


def test_a_report_that_failed_is_finished_by_the_same_request(agent, repo):
    repo.write("stats.py", BUGGY)
    first = agent.review_only(HttpError(400), reportOnly=True)
    assert agent.review_only(objection(), reportOnly=True)["id"] == first["id"]


def test_the_command_gates_and_a_clean_report_is_a_pass(command, model, repo):
    repo.write("stats.py", BUGGY)
    model.enqueue(objection(), review_answer(findings=[finding(severity="low")], verdict="pass"))
    parsed(command("review", "--report", "--json"), 1)
    assert parsed(command("verify", "--json"), 1)["state"] == "blocking"
    repo.write("stats.py", FIXED)
    view = parsed(command("review", "--report", "--json"))
    assert (view["phase"], view["counts"]["open"]) == ("passed", 1)
    assert parsed(command("show", "--json"))["workflow"]["id"] == view["id"]
    assert command("verify").returncode == 0


def test_a_report_reads_the_change_although_a_check_fails(agent, env, repo):
    env["CODEX_WORKFLOW_CHECKS"] = '{tests = "git diff --quiet HEAD"}'
    env["CODEX_WORKFLOW_CHECKS_WITHOUT_SANDBOX"] = "run"
    repo.write("stats.py", FIXED)
    repo.commit()
    repo.write("stats.py", BUGGY)
    view = agent.review_only(objection(), reportOnly=True)
    assert [(f["kind"], f["status"]) for f in view["findings"]] == [("check", "open"), ("defect", "open")]


def test_a_report_on_a_branch_leaves_out_what_the_local_base_lacks(command, model, repo, tmp_path):
    repo.git("init", "-q", "--bare", str(tmp_path / "origin"))
    repo.git("remote", "add", "origin", str(tmp_path / "origin"))
    repo.write("theirs.py", FIXED)
    repo.commit()
    repo.git("push", "-qu", "origin", "main")
    repo.git("reset", "-q", "--hard", "HEAD~")
    repo.git("switch", "-qc", "topic", "--no-track", "origin/main")
    repo.write("stats.py", BUGGY)
    repo.commit()
    model.enqueue(review_answer())
    view = parsed(command("review", "--report", "--base", "main", "--json"))
    assert (view["branch"], view["coverage"]["reviewed"]) == ("topic", ["stats.py"])


def test_a_focus_is_a_new_question_once(agent, model, repo):
    repo.write("stats.py", FIXED)
    agent.review_only(review_answer())
    assert agent.review_only(review_answer(), focus="Rounding")["focus"] == "Rounding"
    assert "still report every defect\n```\nRounding\n```" in agent.prompt
    agent.review_only(focus="Rounding")
    agent.review_only()
    assert len(model.requests) == 2
    agent.review_only(review_answer(), focus="Overflow", reportOnly=True)
    assert len(model.requests) == 3
