"""A review for the user to read, and a review with a focus."""

from codex_workflow.testing.answers import finding, met, resolved, review_answer
from codex_workflow.testing.replies import HttpError
from tests.cli.kit import objection, parsed
from tests.steering.kit import BUGGY, FIXED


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
