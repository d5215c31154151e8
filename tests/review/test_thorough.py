"""Several Reviewers, one ledger."""

import pytest

from codex_workflow.review.instructions import prompt_file
from codex_workflow.testing.answers import finding, review_answer
from codex_workflow.testing.model import HttpError, Shell
from tests.support.limits import needs_sandbox

pytestmark = pytest.mark.memory_codex

CODE = "".join(f"line_{n} = {n}\n" for n in range(40))
CRASH = finding(
    file="a.py", line=2, title="Empty input crashes mean", body="An empty list raises ZeroDivisionError."
)
SAME = finding(
    file="b/a.py", line=3, title="mean crashes for an empty list", body="It raises ZeroDivisionError."
)
LEAK = finding(file="a.py", line=30, title="The file is never closed", body="A handle leaks on every call.")


def panel(model, first, second, *rulings):
    def answer(request):
        if request.kind == "verification":
            return {"rulings": list(rulings)}
        return second if request.prompt.endswith(prompt_file("method-inputs")) else first

    model.script = answer


def ruling(key, verdict, evidence="Line 31 closes it.", same_as=None):
    return {"id": key, "ruling": verdict, "evidence": evidence, "sameAs": same_as}


@pytest.fixture(autouse=True)
def change(repo):
    repo.write("a.py", CODE)


def test_what_both_raise_is_one_finding_and_needs_no_verifying(agent, model):
    panel(model, review_answer(findings=[CRASH]), review_answer(findings=[SAME]))
    view = agent.review_only(thorough=True)
    assert [(f["id"], f["file"], f["status"]) for f in view["findings"]] == [("F1", "a.py", "open")]
    assert len({request.thread for request in model.requests}) == len(model.requests) == 2


@pytest.mark.parametrize(
    ("rulings", "statuses"),
    [
        ([ruling("R1", "withdrawn")], ["withdrawn"]),
        ([ruling("R1", "withdrawn", " ")], ["open"]),
        ([ruling("R1", "withdrawn"), ruling("R1", "upheld")], ["open"]),
        ([ruling("R1", "upheld")], ["open"]),
        ([], ["open"]),
    ],
)
def test_a_lone_blocker_stands_unless_it_is_refuted_with_evidence(rulings, statuses, agent, model):
    panel(model, review_answer(), review_answer(findings=[LEAK]), *rulings)
    view = agent.review_only(thorough=True)
    assert [f["status"] for f in view["findings"]] == statuses
    assert view["outcome"] == ("passed" if statuses == ["withdrawn"] else "changes_requested")
    assert LEAK["body"] in model.requests[-1].prompt and view["usage"]["stages"]["verification"]["turns"] == 1


def test_the_verifying_turn_joins_duplicates_and_cannot_refute_what_both_raised(agent, model):
    reworded = finding(file="a.py", line=38, title="Descriptors run out", body="Nothing releases them.")
    rulings = ruling("R1", "withdrawn"), ruling("R2", "upheld"), ruling("R3", "upheld", same_as="R2")
    panel(model, review_answer(findings=[CRASH, LEAK]), review_answer(findings=[SAME, reworded]), *rulings)
    first, second = agent.review_only(thorough=True)["findings"]
    assert (first["status"], second["status"]) == ("open", "open") and "Descriptors run out" in second["body"]


def test_one_failed_reviewer_means_no_verdict_and_resume_repeats_only_it(agent, model):
    panel(model, review_answer(), HttpError(400))
    view = agent.review_only(thorough=True)
    assert (view["outcome"], view["latestReview"], len(model.requests)) == ("error", None, 2)
    panel(model, HttpError(400), review_answer())
    assert agent.do("resume")["outcome"] == "passed" and len(model.requests) == 3


@pytest.mark.real_codex
def test_an_ordinary_pass_does_not_answer_a_thorough_request(agent, model, env):
    env["CODEX_WORKFLOW_REVIEWERS"] = '["gpt-5.5", "gpt-6-sol", "gpt-6.2-sol"]'
    model.script = lambda request: review_answer()
    agent.review_only()
    for _ in range(2):
        assert agent.review_only(thorough=True)["outcome"] == "passed"
    assert sorted(request.body["model"] for request in model.requests[1:]) == [
        "gpt-5.5",
        "gpt-6-sol",
        "gpt-6.2-sol",
    ]
    assert all("+line_39" in request.prompt for request in model.requests)


@pytest.mark.real_codex
@needs_sandbox
def test_each_reviewer_has_a_temporary_folder_of_its_own(agent, model):
    probe = Shell('mkdir "$TMPDIR/probe" && echo made')
    model.script = lambda request: review_answer() if request.tool_outputs else probe
    assert agent.review_only(thorough=True)["outcome"] == "passed"
    outputs = [output for request in model.requests for output in request.tool_outputs]
    assert len(outputs) == 2 and all(output.endswith("made\n") for output in outputs)
