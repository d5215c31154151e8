"""What a later round is sent, and what no shortcut on the way to it may pass."""

import pytest

from codex_workflow.testing.answers import finding, resolved, review_answer, statuses
from codex_workflow.testing.model import Hold, HttpError, quota_spent

pytestmark = pytest.mark.memory_codex

PASS = review_answer()
OBJECTION = review_answer(findings=[finding(file="a.py", line=1)])


@pytest.mark.real_codex
def test_a_waiver_passes_nothing_that_has_moved(agent, repo, command):
    repo.write("a.py", "reviewed\n")
    view = agent.review(OBJECTION)
    repo.write("a.py", "never read\n")
    command("waive", view["id"], "F1")
    view = agent.do("status")
    assert (view["phase"], view["counts"]["waived"]) == ("fixing", 1)


def test_verify_refuses_while_a_second_look_is_unfinished(agent, repo, command):
    repo.write("a.py", "x\n")
    agent.review(PASS)
    hold = Hold(PASS)
    assert agent.review(hold, newReviewRound=True, waitSeconds=0)["processState"] == "running"
    refusal = command("verify")
    assert refusal.returncode == 1 and "unfinished" in refusal.stdout
    hold.release()
    assert agent.do("status", waitSeconds=600)["phase"] == "passed" and command("verify").returncode == 0


@pytest.mark.real_codex
def test_cancelling_a_second_look_that_found_a_blocker_brings_no_pass_back(agent, repo, command):
    repo.write("a.py", "x\n")
    agent.review_only(PASS, task="Add x.")
    assert (
        agent.review(OBJECTION, quota_spent(4_000_000_000), newReviewRound=True)["processState"] == "waiting"
    )
    agent.do("cancel")
    assert command("verify").returncode == 1
    assert agent.review_only(OBJECTION)["outcome"] == "changes_requested"


def test_a_failed_second_review_leaves_no_fresh_pass(agent, repo):
    repo.write("a.py", "x\n")
    agent.review(PASS)
    for number, failure in enumerate((HttpError(400), review_answer(verdict="cannot_review"))):
        repo.write("a.py", f"edit {number}\n")
        view = agent.review(failure)
        assert view["error"] and view["stale"]


def test_after_a_persons_verdict_the_reviewer_is_sent_all_that_it_has_not_read(agent, repo, command):
    repo.write("a.py", "".join(f"line {n}\n" for n in range(20)))
    view = agent.review(OBJECTION)
    repo.write("b.py", "".join(f"unread {n}\n" for n in range(20)))
    agent.review(review_answer(verdict="cannot_review"))
    command("respond", view["id"], "changes_requested", "--summary", "No.", "--finding", "b.py:1: Wrong")
    repo.write("c.py", "new\n")
    agent.review(review_answer(earlierFindings=resolved("F1", "F2")))
    assert (
        "the whole change" in agent.prompt and "+line 0\n" in agent.prompt and "+unread 0\n" in agent.prompt
    )


def test_a_finding_follows_its_file_to_a_new_name(agent, repo):
    old = repo.write("a.py", "".join(f"line {n}\n" for n in range(20)))
    agent.review(OBJECTION)
    old.rename(old.with_name("moved.py"))
    [found] = agent.review(review_answer(earlierFindings=statuses("open", "F1")))["findings"]
    assert (found["file"], found["place"]) == ("moved.py", "in_change") and "moved.py:1" in agent.prompt


def test_a_file_that_has_become_readable_is_sent_whole(agent, env, repo):
    repo.write("a.py", "x\n")
    repo.write("b.py", "".join(f"line {n}\n" for n in range(20)))
    env["CODEX_WORKFLOW_EXCLUDE"] = "b.py"
    assert agent.review(OBJECTION)["coverage"]["reviewed"] == ["a.py"]
    del env["CODEX_WORKFLOW_EXCLUDE"]
    agent.restart()
    repo.write("b.py", "".join(f"line {n}\n" for n in range(21)))
    view = agent.review(review_answer(earlierFindings=resolved("F1")))
    assert view["coverage"]["reviewed"] == ["a.py", "b.py"] and "+line 0\n" in agent.prompt


def test_a_reopened_pass_has_a_full_allowance_of_cycles(agent, repo):
    for number, answer in enumerate((OBJECTION, PASS, review_answer(earlierFindings=resolved("F1")))):
        repo.write("a.py", f"{number}\n")
        view = agent.review(answer)
    assert (view["phase"], view["reviewCycles"], view["cycleLimit"]) == ("passed", 3, 3)
    repo.write("a.py", "later\n")
    view = agent.review(OBJECTION)
    assert (view["phase"], view["cycleLimit"]) == ("fixing", 6)
