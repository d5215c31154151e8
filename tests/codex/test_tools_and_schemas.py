"""What the service gets: one schema for a thread, and Codex's own tools if it rejects ours."""

import json

from codex_workflow.testing.answers import finding, plan_answer, reply_answer, resolved, review_answer
from codex_workflow.testing.model import HttpError

REJECTION = HttpError(400, "Invalid schema for function 'exec' in tools[0].")


def has_own_tools(request):
    return "apply_patch" in json.dumps(request.body)


def test_a_question_keeps_the_schema_of_its_thread_and_changes_nothing_else(agent, repo, model):
    agent.plan()
    assert agent.do("ask", plan_answer(answer="Because."), question="Why?")["answer"] == "Because."
    repo.write("a.py", "x = 1\n")
    agent.review(review_answer(findings=[finding()]), {"conflicts": []})
    relenting = review_answer(earlierFindings=resolved("F1"), answer="I was wrong.")
    view = agent.do("ask", review_answer(), relenting, question="Sure?")
    assert (view["answer"], view["findings"][0]["status"]) == ("I was wrong.", "open")
    assert agent.do("ask", reply_answer("Yes."), question="Really?")["answer"] == "Yes."
    assert len({(request.thread, json.dumps(request.schema)) for request in model.requests}) == 3


def test_if_the_service_rejects_our_tools_the_review_goes_on_with_those_of_codex(agent, repo, model):
    model.script = lambda request: review_answer() if has_own_tools(request) else REJECTION
    repo.write("a.py", "x = 1\n")
    view = agent.review()
    assert view["outcome"] == "passed" and "Codex's own were used" in " ".join(view["notices"])
    assert [*map(has_own_tools, model.requests)] == [False, True]
    assert "Runs bare JavaScript" not in json.dumps(model.requests[1].body)
    assert "+x = 1" in "".join(model.requests[1].prompts)


def test_it_goes_on_only_once_and_only_for_tools(agent, repo, model):
    repo.write("a.py", "x = 1\n")
    assert agent.review(HttpError(400, "Bad temperature."))["error"]["kind"] == "model_error"
    assert len(model.requests) == 1
    assert "Invalid schema" in agent.review_only(REJECTION, REJECTION)["error"]["message"]
    assert len(model.requests) == 3
