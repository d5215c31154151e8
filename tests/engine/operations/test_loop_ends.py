"""Findings keep their identity, disputes get settled, and a person is asked when they cannot be."""

import pytest

from codex_workflow.testing.answers import finding, met, resolved, review_answer, statuses
from codex_workflow.testing.model import HttpError, StreamError
from tests.support.commands import NO_CONFLICTS

pytestmark = pytest.mark.memory_codex

CODE = "def mean(xs):\n    return sum(xs) / len(xs)\n"
BLOCKER = finding(file="stats.py", line=2)


def test_a_new_low_remark_every_round_never_blocks(agent, repo):
    for number in range(5):
        repo.write("a.py", f"x = {number}\n")
        view = agent.review(
            review_answer(findings=[finding(severity="low", blocking=True, title=f"Nit {number}")])
        )
        assert view["phase"] == "waiting_review_decision"
        if number < 4:
            assert agent.do("decide", decision="fix")["phase"] == "fixing"
    assert agent.do("decide", decision="accept")["phase"] == "passed"


def test_the_cycle_limit_asks_a_person(agent, repo, command):
    for number, phase in enumerate(["fixing", "fixing", "blocked"]):
        repo.write("a.py", f"x = {number}\n")
        view = agent.review(review_answer(findings=[finding()]))
        assert (view["phase"], [f["id"] for f in view["findings"]]) == (phase, ["F1"])
    for decision in ("accept", "fix"):
        assert agent.refused(agent.do, "decide", decision=decision).kind == "wrong_phase"
    assert agent.refused(agent.review).kind == "wrong_phase"
    command("decide", view["id"], "fix")
    repo.write("a.py", "x = 9\n")
    assert agent.review(review_answer(earlierFindings=resolved("F1")))["phase"] == "passed"


def test_a_waiver_follows_its_code_across_a_restart(agent, repo, command):
    repo.write("stats.py", CODE)
    view = agent.review(review_answer(findings=[BLOCKER, finding(title="Unrelated")]))
    command("waive", view["id"], "F1", "--note", "Callers never pass an empty list")
    agent.restart()
    repo.write("stats.py", "# moved\n" * 10 + CODE)
    again = BLOCKER | {"line": 12, "title": "Crashes on empty input", "body": "In other words."}
    view = agent.review(review_answer(findings=[again], earlierFindings=resolved("F2")))
    assert [(f["id"], f["status"], f["line"]) for f in view["findings"]] == [
        ("F1", "waived", 12),
        ("F2", "resolved", None),
    ]
    assert view["phase"] == "passed" and "F1 waived" in view["next"]
    assert "Waived by a person. Callers never pass an empty list" in agent.prompt


def test_a_dispute_upheld_twice_goes_to_a_person_with_both_sides(agent, env, repo):
    env["CODEX_WORKFLOW_MAX_REVIEW_CYCLES"] = "10"
    repo.write("stats.py", CODE)
    agent.review(review_answer(findings=[BLOCKER]))
    for reason, reply, phase in [
        ("Never empty", "main() passes []", "fixing"),
        ("Dead code", "It is not", "blocked"),
    ]:
        insists = review_answer(
            verdict="changes_requested", earlierFindings=statuses("open", "F1", note=reply)
        )
        view = agent.review(insists, disputes=[{"id": "F1", "reason": reason}])
        assert view["phase"] == phase and f"F1: {reason}" in agent.prompt
    assert view["findings"][0]["disputes"] == [
        {"reason": "Never empty", "reply": "main() passes []", "upheld": True},
        {"reason": "Dead code", "reply": "It is not", "upheld": True},
    ]


def test_a_criterion_can_be_disputed(agent, repo):
    agent.plan()
    repo.write("stats.py", CODE)
    agent.review(review_answer(criteria=statuses("unmet", "C1")))
    view = agent.review(review_answer(criteria=met("C1")), disputes=[{"id": "C1", "reason": "See line 2"}])
    assert (view["phase"], view["criteria"][0]["disputes"][0]["upheld"]) == ("passed", False)


def test_repeats_cost_nothing_and_the_second_blocks(agent, model, repo):
    repo.write("stats.py", CODE)
    agent.review(review_answer(findings=[BLOCKER]))
    assert [(v["phase"], v["reviewCycles"]) for v in (agent.review(), agent.review())] == [
        ("fixing", 1),
        ("blocked", 1),
    ]
    # Nor does a new workflow get the agent a second opinion.
    assert agent.review_only()["phase"] == "blocked"
    assert agent.refused(agent.review_only, newReviewRound=True).kind == "wrong_phase"
    assert agent.review_only(sessionId="another")["phase"] == "blocked"
    repo.write("stats.py", CODE + "\n")
    assert agent.refused(agent.review_only).kind == "wrong_phase"
    assert len(model.requests) == 1


def test_repeats_do_not_block_work_that_has_only_notes(agent, repo):
    repo.write("stats.py", CODE)
    agent.review(review_answer(findings=[finding(severity="low")]))
    assert {agent.review()["phase"] for _ in range(3)} == {"waiting_review_decision"}


def test_a_stored_pass_is_for_the_same_question_only(agent, model, repo):
    repo.write("stats.py", CODE)
    first = agent.review(review_answer())
    assert [agent.review_only() for _ in range(3)] == [first] * 3
    other = agent.review_only(sessionId="another")
    assert (other["phase"], other["reviewCycles"], len(model.requests)) == ("passed", 0, 1) and other[
        "notices"
    ]
    for asked, change in enumerate(
        [{"task": "Be fast"}, {"reviewerEffort": "low"}, {"newReviewRound": True}], 2
    ):
        agent.review_only(review_answer(), sessionId=f"s{asked}", **change)
        assert len(model.requests) == asked


@pytest.mark.real_codex
def test_a_later_round_extends_the_thread_with_only_what_changed(agent, model, repo):
    lines = [f"value_{number} = compute({number}, 'padding padding')\n" for number in range(800)]
    repo.write("big.py", "".join(lines))
    agent.review(review_answer(findings=[finding(file="big.py", line=401)]))
    lines[400] = "fixed = True\n"
    repo.write("big.py", "".join(lines))
    agent.review(review_answer(earlierFindings=resolved("F1")))
    first, second = model.requests
    assert second.body["input"][: len(first.body["input"])] == first.body["input"]
    assert second.size - first.size < 4000 < 32_000 < len(first.prompt)
    assert "+fixed = True" in second.prompt and "F1 (high) big.py:401" in second.prompt


def test_a_place_is_marked_and_never_dropped(agent, repo):
    repo.write("stats.py", CODE)
    places = [
        (str(repo.path / "stats.py"), 2, "in_change"),
        ("README.md", 1, "outside_change"),
        ("stats.py", 99, "not_found"),
        ("../../etc/passwd", 1, "not_found"),
        (None, None, None),
    ]
    view = agent.review(review_answer(findings=[finding(file=file, line=line) for file, line, _ in places]))
    assert [(f["place"], f["blocking"]) for f in view["findings"]] == [(place, True) for *_, place in places]
    assert view["findings"][0]["file"] == "stats.py"


@pytest.mark.real_codex
def test_authority_demotes_and_withdraws_in_plain_view(agent, model, repo):
    agent.plan()
    repo.write("stats.py", CODE)
    findings = [
        finding(severity="medium", blocking=True, title="Split it"),
        finding(title="Add a module"),
        BLOCKER,
    ]
    conflicts = {"conflicts": [{"id": key, "reason": "No new modules"} for key in ("F1", "F2", "F3", "C1")]}
    view = agent.review(review_answer(findings=findings, criteria=met("C1")), conflicts, HttpError(400))
    assert (view["phase"], view["reviewCycles"], view["continuation"]["available"]) == ("executing", 0, True)

    rulings = [
        {"id": "F2", "ruling": "withdrawn", "evidence": "The task rules it out"},
        {"id": "F3", "ruling": "upheld", "evidence": "mean([]) fails at line 2"},
    ]
    view = agent.do("resume", {"rulings": rulings})
    demoted, withdrawn, upheld = view["findings"]
    assert (demoted["status"], demoted["blocking"], demoted["demoted"]) == ("open", False, "No new modules")
    assert withdrawn["status"] == "withdrawn" and "The task rules it out" in withdrawn["note"]
    assert (upheld["status"], upheld["blocking"]) == ("open", True) and "mean([])" in upheld["note"]
    assert [r.kind for r in model.requests] == [
        "plan",
        "review",
        "alignment",
        "reconciliation",
        "reconciliation",
    ]
    alignment = model.requests[2]
    assert alignment.body["reasoning"]["effort"] == "low" and "sum(xs)" not in alignment.prompt
    assert (view["reviewCycles"], view["usage"]["stages"]["reviewer"]["turns"]) == (1, 1)


def test_status_does_not_wait_on_a_workflow_that_has_ended(agent, repo):
    repo.write("stats.py", CODE)
    view = agent.review(review_answer())
    assert agent.call("status", cwd=agent.cwd, waitSeconds=604_800) == view


@pytest.mark.real_codex
def test_a_thread_that_outgrows_the_context_is_replaced_and_briefed_again(agent, model, repo):
    agent.plan(planMarkdown="Step 1: write mean().")
    repo.write("stats.py", CODE)
    agent.review(review_answer(findings=[BLOCKER], criteria=met("C1")), NO_CONFLICTS)
    repo.write("stats.py", CODE + "# fixed\n")
    fixed = review_answer(earlierFindings=resolved("F1"), criteria=met("C1"))
    view = agent.review(StreamError("context_length_exceeded"), fixed)
    assert view["phase"] == "passed" and "outgrew" in view["notices"][0]
    assert (
        "Step 1" not in model.requests[-2].prompt and model.requests[-2].thread != model.requests[-1].thread
    )
    assert all(text in agent.prompt for text in ("Step 1", "C1: The change", BLOCKER["body"], "+# fixed"))
