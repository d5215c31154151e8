"""A blocker, its rounds and its waiver belong to its line, whichever workflow meets that line."""

from contextlib import suppress

import pytest

from codex_workflow.testing.answers import finding, review_answer, statuses
from codex_workflow.testing.client import Refused
from tests.support.faces import BUG, CURE, FIXED, numbered, objection

pytestmark = pytest.mark.memory_codex

TITLE = finding()["title"]


@pytest.fixture
def blocked(gate, bridge, model, repo):
    """An agent's loop on the branch `feature` has used its only round. Gives its id."""
    gate.configure("max_review_cycles = 1\n")
    repo.git("switch", "-qc", "feature")
    repo.write("stats.py", BUG)
    model.enqueue(objection())
    view = gate.agent_asks(bridge)
    assert view["outcome"] == "blocked"
    return view["id"]


def standing(view):
    return {each["title"]: each["status"] for each in view["findings"]}


@pytest.mark.real_codex
def test_a_later_blocker_on_a_staged_line_outweighs_the_pass_of_the_index(gate, repo):
    repo.write("stats.py", BUG)
    repo.git("add", "stats.py")
    gate.passes("--staged")
    repo.write("other.py", "x = 1\n")
    gate.objects(objection())
    assert gate.verify("--staged") == 1


def test_a_blocker_on_an_unpushed_commit_is_not_carried_out_by_an_unrelated_pass(gate, command, repo, team):
    repo.write("stats.py", BUG)
    gate.passes()
    repo.commit()
    gate.objects(objection(), "--commit", "HEAD", "--again")
    repo.write("other.py", "x = 1\n")
    command("review")
    repo.commit()
    assert gate.verify("--push") == 1


@pytest.mark.parametrize("again", [{"reportOnly": True}, {}], ids=["as a report", "as a loop"])
def test_asking_again_does_not_have_a_reports_blocker_forgotten(gate, bridge, model, repo, again):
    repo.write("stats.py", BUG)
    model.enqueue(objection())
    gate.agent_asks(bridge, reportOnly=True)
    view = gate.agent_asks(bridge, newReviewRound=True, **again)
    assert (view["outcome"], standing(view)) == ("changes_requested", {TITLE: "open"})
    assert TITLE in model.requests[-1].prompt
    assert gate.verify() == 1


def test_the_reviewer_can_withdraw_a_reports_blocker(gate, bridge, model, repo):
    repo.write("stats.py", BUG)
    model.enqueue(objection())
    gate.agent_asks(bridge, reportOnly=True)
    gate.answer = review_answer(
        earlierFindings=statuses("withdrawn", "F1", note="No caller has an empty list.")
    )
    view = gate.agent_asks(bridge, reportOnly=True, newReviewRound=True)
    assert (view["outcome"], standing(view)) == ("passed", {TITLE: "withdrawn"})
    assert gate.verify() == 0


@pytest.mark.parametrize("subject", [{}, {"base": "main"}, {"commit": "main..feature"}], ids=str)
def test_a_blocked_agent_gets_no_rounds_by_committing(gate, bridge, model, repo, blocked, subject):
    repo.commit()
    repo.write("stats.py", BUG + "ATTEMPT = 2\n")
    with suppress(Refused):  # A refusal leaves it just as blocked.
        assert gate.agent_asks(bridge, **subject)["outcome"] == "blocked"
    assert len(model.requests) == 1
    assert bridge.call("workflow/status", sessionId="agent", workflowId=blocked)["phase"] == "blocked"


def test_another_session_is_blocked_by_the_same_line(gate, bridge, model, repo, blocked):
    repo.write("stats.py", BUG + "ATTEMPT = 2\n")
    view = gate.agent_asks(bridge, session="another")
    assert (view["outcome"], len(model.requests)) == ("blocked", 1)
    assert standing(view) == {TITLE: "open"}


def test_a_bare_accept_on_another_branch_has_nothing_to_accept(gate, command, repo):
    repo.git("switch", "-qc", "risky")
    repo.write("stats.py", BUG)
    repo.commit()
    gate.objects(objection(), "--commit", "main..risky")
    repo.git("switch", "-qc", "other", "main")
    assert command("decide", "accept").returncode == 2
    assert gate.verify("--commit", "main..risky") == 1


def test_a_bare_waive_after_a_report_is_about_the_finding_that_is_shown(gate, command, repo):
    repo.write("stats.py", BUG)
    gate.objects(objection())
    repo.write("other.py", "limit = -1\n")
    another = finding(title="The limit is negative", body="Nothing fits.", file="other.py", line=1)
    report = gate.objects(review_answer(findings=[another]), "--report", "other.py")
    shown = gate.view("show")["workflow"]
    assert shown["id"] == report["id"]
    [key] = [each["id"] for each in shown["findings"] if each["title"] == another["title"]]
    command("waive", key)
    assert standing(gate.view("show", report["id"])["workflow"])[another["title"]] == "waived"
    assert gate.verify() == 1


@pytest.mark.parametrize("more", [[], ["--again"]], ids=["with more work", "read again"])
def test_a_waiver_holds_after_a_commit(gate, command, repo, more):
    repo.git("switch", "-qc", "feature")
    repo.write("stats.py", BUG)
    gate.answer = objection()
    command("review")
    assert command("waive", "F1").returncode == 0
    repo.commit()
    if not more:
        repo.write("stats.py", BUG + "LIMIT = 1\n")
        repo.commit()
    assert gate.view("review", "--base", "main", *more)["outcome"] == "passed"
    assert gate.verify("--commit", "main..feature") == 0


def test_a_waiver_can_be_taken_back_and_given_again(gate, command, model, repo):
    repo.write("stats.py", BUG)
    gate.objects(objection())
    assert (command("waive", "F1").returncode, gate.verify()) == (0, 0)
    undone = command("waive", "--undo", "F1")
    assert (undone.returncode, gate.verify()) == (0, 1), undone.stderr
    assert (command("waive", "F1").returncode, gate.verify()) == (0, 0)
    assert len(model.requests) == 1


def test_a_later_pass_does_not_settle_a_blocker_whose_fix_is_undone(gate, model, repo):
    repo.write("stats.py", BUG)
    gate.passes()
    gate.objects(objection(), "--again")
    repo.write("stats.py", CURE)
    model.enqueue(FIXED)
    gate.passes()
    repo.write("other.py", "x = 1\n")
    gate.passes()
    repo.write("stats.py", BUG)
    assert gate.verify() == 1


def test_one_waiver_settles_a_finding_that_a_report_and_a_loop_both_made(gate, command, repo):
    repo.write("stats.py", BUG)
    gate.objects(objection(), "--report")
    repo.write("other.py", "x = 1\n")
    gate.objects(objection())
    assert (command("waive", "F1").returncode, gate.verify()) == (0, 0)


@pytest.mark.parametrize(
    "files",
    [{"stats.py": BUG[:-1] + "  # fine\n"}, {"mean.py": BUG}, {"kept.py": numbered("kept") + BUG}],
    ids=["commented", "renamed", "moved"],
)
def test_a_blocker_follows_its_line(gate, bridge, repo, blocked, files):
    (repo.path / "stats.py").unlink()
    for name, text in files.items():
        repo.write(name, text)
    assert standing(gate.agent_asks(bridge, session="second"))[TITLE] == "open"
    assert gate.verify() == 1


def test_a_blocker_on_a_removal_outlasts_the_rest_of_its_change(gate, bridge, model, repo):
    repo.write("act.py", "def act(user):\n    check(user)\n    run(user)\n")
    gate.configure("max_review_cycles = 1\n")
    repo.write("act.py", "def act(user):\n    run(user)\n")
    other = repo.write("other.py", "x = 1\n")
    model.enqueue(objection("act.py", 2))
    gate.agent_asks(bridge)
    other.unlink()
    assert standing(gate.agent_asks(bridge, session="second"))[TITLE] == "open"
    assert gate.verify() == 1


def test_a_blocker_stands_in_a_range_whose_base_has_most_of_the_blocked_work(gate, model, repo):
    gate.configure("max_review_cycles = 1\n")
    repo.write("stats.py", numbered("# line") + BUG)
    gate.objects(objection(line=32))
    repo.write("stats.py", numbered("# line"))
    repo.commit()
    repo.write("stats.py", numbered("# line") + BUG)
    repo.commit()
    assert standing(gate.view("review", "--commit", "HEAD"))[TITLE] == "open"
    assert gate.verify("--commit", "HEAD") == 1


@pytest.mark.parametrize("name", ["stats.py", "mean.py"])
def test_a_resolved_blocker_returns_with_its_line(gate, bridge, model, repo, name):
    repo.write("stats.py", BUG)
    gate.objects(objection())
    repo.write("stats.py", CURE)
    model.enqueue(FIXED)
    gate.passes()
    (repo.path / "stats.py").unlink()
    repo.write(name, BUG)
    gate.agent_asks(bridge, session="second")
    assert gate.verify() == 1


def test_committing_everything_does_not_hide_an_open_blocker(gate, repo):
    repo.write("stats.py", BUG)
    gate.passes()
    repo.commit()
    assert gate.verify() == 0
    gate.objects(objection(), "--commit", "HEAD", "--again")
    assert gate.verify() == 1


@pytest.mark.parametrize("name", ["app.py", ".env"])
def test_a_refusal_names_a_flag_that_another_review_would_only_repeat(gate, command, repo, name):
    repo.write(name, "TOKEN = 'ghp_" + "1eB7xQp0Lk9ZsW3vYt6RnM2cHd8JfA4uGi5o'\n")
    repo.git("add", "-f", name)
    view = gate.view("review", "--staged")
    refusal = gate.view("verify", "--staged")
    assert (refusal["state"], refusal["cure"]) == ("blocking", f"codex-workflow show {view['id']}")
    assert refusal["blockers"] == [f"{name} {view['findings'][0]['title']}"]


def test_a_committed_blocker_follows_a_file_that_has_grown_and_is_then_renamed(gate, repo):
    repo.write("stats.py", "x = 1\nbug()\n")
    gate.objects(objection())
    gate.view("cancel")
    repo.write("stats.py", "x = 1\nbug()\n" + numbered("more"))
    repo.commit()
    repo.git("mv", "stats.py", "moved.py")
    assert standing(gate.view("review")) == {TITLE: "open"}
