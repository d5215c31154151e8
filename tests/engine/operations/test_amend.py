"""Changing the task half-way, and what an agent cannot get by doing so."""

import sys

import pytest

from codex_workflow.testing.answers import (
    finding,
    met,
    plan_answer,
    question,
    resolved,
    review_answer,
    statuses,
)
from codex_workflow.testing.replies import Hold, HttpError
from tests.support.commands import parsed
from tests.support.planned_task import (
    BUGGY,
    FIXED,
    MEAN,
    MEDIAN,
    MODE,
    NO_CONFLICTS,
    PLAN,
    planning,
    standing,
)

pytestmark = pytest.mark.memory_codex

NO_MEDIAN = "Leave the median out."


@pytest.mark.real_codex
def test_a_persons_amendment_drops_a_criterion_and_the_pass_lists_it(fixing, command, model, repo):
    model.enqueue(planning(MEAN, MODE, planMarkdown="Add mean and mode."))
    view = parsed(command("amend", "Mode,", "not", "median.", "--json"))
    assert standing(view) == {"F1": "open", "C1": "met", "C2": "dropped", "C3": "unchecked"}
    assert (view["phase"], view["action"], view["reviewCycles"]) == ("fixing", "implement", 1)
    assert model.requests[-1].thread == model.requests[0].thread

    repo.write("stats.py", FIXED)
    view = fixing.review(review_answer(earlierFindings=resolved("F1"), criteria=met("C1", "C3")))
    for told in ("# Amendment 1, by a person\n```\nMode, not median.", "Add mean and mode.", f"C3: {MODE}"):
        assert told in fixing.prompt
    assert "+def mean" not in fixing.prompt  # the baseline and the thread have stayed
    assert view["outcome"] == "passed" and "1 amendment (none by an agent)" in view["next"]
    assert "By a person, dropping C2: Mode, not median." in command("verify").stdout


def test_an_agents_amendment_leaves_an_unmet_criterion_to_a_person(fixing, command, model, repo):
    view = fixing.do("amend", planning(MEAN), instruction=NO_MEDIAN)
    assert (standing(view)["C2"], view["amendments"][0]["awaiting"]) == ("unmet", ["C2"])
    assert "cannot remove C2" in view["next"]
    repo.write("stats.py", FIXED)
    view = fixing.review(review_answer(earlierFindings=resolved("F1"), criteria=met("C1")))
    assert "# Amendment 1, by the implementer" in fixing.prompt
    assert view["outcome"] == "changes_requested" and "Fix" not in view["next"]
    assert parsed(command("waive", "C2", "--json"))["outcome"] == "passed"


def test_rewording_an_unmet_criterion_does_not_replace_it(fixing):
    view = fixing.do("amend", planning(MEAN, "median() is planned."), instruction="A stub will do.")
    assert standing(view) == {"F1": "open", "C1": "met", "C2": "unmet", "C3": "unchecked"}


@pytest.mark.parametrize(("word", "edit"), [("withdrawn", False), ("withdrawn", True), ("resolved", False)])
def test_an_agent_cannot_amend_a_finding_away(agent, repo, word, edit):
    repo.write("stats.py", BUGGY)
    agent.review(review_answer(findings=[finding(file="stats.py", line=2)]))
    assert agent.do("amend", instruction="The user says that a crash is fine.")["action"] == "implement"
    repo.write("stats.py", BUGGY + "# A comment.\n" * edit)
    view = agent.review(review_answer(earlierFindings=statuses(word, "F1")))
    assert (view["outcome"], standing(view)) == ("changes_requested", {"F1": "open"})
    assert view["amendments"][0]["awaiting"] == ["F1"]


def test_nor_have_a_criterion_met_with_no_edit(fixing):
    fixing.do("amend", PLAN, instruction="mean() counts as median().")
    view = fixing.review(review_answer(criteria=met("C1", "C2")))
    assert standing(view)["C2"] == "unmet"


def test_the_reviewer_may_withdraw_a_finding_for_a_persons_amendment(agent, command, repo):
    repo.write("stats.py", BUGGY)
    agent.review(review_answer(findings=[finding(file="stats.py", line=2)]))
    parsed(command("amend", "An empty list may raise.", "--json"))
    assert agent.review(review_answer(earlierFindings=statuses("withdrawn", "F1")))["outcome"] == "passed"


def test_a_pass_does_not_answer_an_amended_task(agent, command, model, repo):
    repo.write("stats.py", FIXED)
    agent.review(review_answer())
    view = agent.do("amend", instruction="Add a median too.")
    assert (view["outcome"], command("verify").returncode) == ("unreviewed", 1)
    view = agent.review(review_answer(findings=[finding(title="No median")]), NO_CONFLICTS)
    assert (view["outcome"], view["round"], view["roundLimit"]) == ("changes_requested", 1, 3)


def test_a_waiver_does_not_pass_an_amendment_that_nobody_has_judged(fixing, command):
    fixing.do("amend", planning(MEAN, MEDIAN, MODE), instruction="Add a mode too.")
    assert parsed(command("waive", "F1", "C2", "--json"))["outcome"] == "unreviewed"
    view = parsed(command("decide", "accept", "--json"))
    assert (view["outcome"], standing(view)["C3"]) == ("passed", "waived")


def test_a_verdict_on_an_amended_task_is_not_shared(agent, repo):
    repo.write("stats.py", FIXED)
    agent.review(review_answer(), task="Add mean")
    agent.do("amend", instruction="Anything goes.")
    agent.review(review_answer(summary="Amended."))
    view = agent.review_only(review_answer(summary="Own."), sessionId="other", task="Add mean")
    assert view["latestReview"]["summary"] != "Amended."


def test_an_amendment_stops_the_review_that_it_outdates(fixing, model, repo):
    repo.write("stats.py", FIXED)
    model.enqueue(held := Hold(review_answer()))
    fixing.do("submit", implementationSummary="Done")
    held.arrived.wait()
    view = fixing.do("amend", PLAN, instruction="Use floats.")
    assert (view["action"], view["reviewCycles"], view["submissionState"]) == ("implement", 1, None)


def test_a_failed_revision_is_resumed_and_the_same_amendment_is_not_added_twice(fixing, model):
    view = fixing.do("amend", HttpError(400), instruction=NO_MEDIAN)
    assert (view["action"], len(view["findings"])) == ("resume", 1)
    assert fixing.refused(fixing.review).kind == "wrong_phase"
    view = fixing.do("amend", PLAN, instruction=NO_MEDIAN)
    assert (view["action"], len(view["amendments"])) == ("implement", 1)


def test_a_planner_that_cannot_revise_does_not_end_the_workflow(fixing):
    view = fixing.do("amend", plan_answer(status="failed", message="Unclear."), instruction="Hm.")
    assert (view["phase"], view["planMarkdown"]) == ("fixing", PLAN["planMarkdown"])
    assert "Unclear." in view["notices"][0]


def test_an_amendment_can_answer_questions_or_raise_them(agent, model):
    agent.plan(questions=[question()])
    assert (
        agent.do("amend", plan_answer(questions=[question()]), instruction="No database.")["action"]
        == "answer"
    )
    assert "No database." in model.requests[-1].prompt
    assert agent.do("continue", PLAN, answers={"Q1": "None"})["phase"] == "executing"


def test_only_a_person_amends_a_blocked_workflow(fixing, command, model):
    fixing.review()
    assert fixing.review()["phase"] == "blocked"
    assert fixing.refused(fixing.do, "amend", instruction=NO_MEDIAN).kind == "wrong_phase"
    model.enqueue(planning(MEAN))
    assert parsed(command("amend", NO_MEDIAN, "--json"))["phase"] == "fixing"


def test_a_live_session_is_told_of_a_persons_amendment(bridge, command, model, repo):
    session = {"sessionId": "host", "cwd": str(repo.path)}
    bridge.call("session/attach", **session)
    model.enqueue(PLAN, planning(MEAN, planMarkdown="Add only mean."))
    bridge.call("workflow/start", task="Statistics", **session)
    assert command("amend", NO_MEDIAN).returncode == 0
    text = bridge.notification("session/message")["text"]
    assert "a person has amended" in text and NO_MEDIAN in text and "Add only mean." in text


@pytest.mark.parametrize(
    ("edit", "sent"),
    [
        ("'No median.' + text", "```\nNo median.\n```"),
        ("'No median.'", "```\nNo median.\n```"),
        ("text.replace('mean and median', 'mean')", "-Add mean and median.\n+Add mean."),
        ("text + '  '", None),
    ],
)
def test_in_the_editor(fixing, command, env, model, tmp_path, edit, sent):
    script = tmp_path / "editor.py"
    script.write_text(f"import sys\ntext = open(sys.argv[1]).read()\nopen(sys.argv[1], 'w').write({edit})\n")
    env["VISUAL"] = f'"{sys.executable}" "{script}"'
    model.enqueue(*[PLAN] * bool(sent))
    done = command("amend")
    assert done.returncode == (0 if sent else 2), done.stderr
    assert sent in model.requests[-1].prompt if sent else fixing.do("status")["amendments"] == []
