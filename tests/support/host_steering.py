"""One sitting in which a person steers by their host's own means. The test plays the agent's model."""

from codex_workflow.testing.answers import finding, met, plan_answer, reply_answer, review_answer, statuses
from tests.support.host_flows import NUDGE, PLAN


def step_with(agent, words):
    """The agent ends each turn until it is told this."""
    while words not in (step := agent.next()).news:
        step.say()
    return step


def result_of(agent):
    """A slow call may become a task, whose result comes in a later turn."""
    return step_with(agent, '{"')


def revisions(bridge):
    return [workflow["revision"] for workflow in bridge.call("workflow/list")["workflows"]]


def steer(person, agent, model, repo, bridge, **folder):
    """Returns the agent's step that has the pass."""
    repo.write(".codex-workflow.toml", "max_review_cycles = 2\n")
    repo.commit()
    flawed = review_answer(findings=[finding(file="stats.py", line=1)])

    # A report, which ends with no nudge.
    repo.write("stats.py", "draft\n")
    model.enqueue(flawed)
    person.invoke("review", "the error handling")
    step = step_with(agent, "the error handling")
    assert "`reportOnly`" in step.news
    report = {"reportOnly": True, "focus": "the error handling", "implementationSummary": "Begun"}
    person.ready(step).call("review_only", **folder, **report)
    step = result_of(agent)
    assert step.result["phase"] == "reported" and "the error handling" in model.requests[-1].prompt
    step.say()
    person.wait_until_idle()

    # A draft is criticised.
    model.enqueue(plan_answer(concerns=["It forgets the empty list."], planMarkdown="The better plan."))
    person.invoke("plan", PLAN["task"])
    step = step_with(agent, PLAN["task"])
    assert "`planMarkdown`" in step.news and NUDGE not in step.history
    step.call("start", **folder, **PLAN)
    step = result_of(agent)
    assert PLAN["planMarkdown"] in model.requests[-1].prompt
    assert step.result["concerns"] == ["It forgets the empty list."]
    ours = {"workflowId": step.result["id"]}
    step.say()

    # The plan survives into a conversation that knows nothing of it.
    person.begin_afresh("Go on with it")
    step = step_with(agent, "Go on with it")
    assert "The better plan." not in step.history
    assert f"codex_workflow_resume with workflowId {ours['workflowId']}" in step.history
    person.ready(step).call("resume", **ours)
    step = result_of(agent)
    assert step.result["planMarkdown"] == "The better plan."

    repo.write("stats.py", "broken\n")
    model.enqueue(flawed | {"criteria": met("C1")}, {"conflicts": []})
    step.call("review", **ours, implementationSummary="Added mean")
    step = result_of(agent)
    assert step.result["phase"] == "fixing"
    step.say()

    # A finding is asked about.
    model.enqueue(reply_answer("Line 1 indexes it."))
    person.invoke("ask", "Why is F1 a bug?")
    step_with(agent, "Why is F1 a bug?").call("ask", **ours, question="Why is F1 a bug?")
    step = result_of(agent)
    assert step.result["answer"] == "Line 1 indexes it."
    step.say()

    # The task is amended.
    model.enqueue(plan_answer(planMarkdown="The plan, with a median."))
    person.invoke("amend", "Add a median too")
    step_with(agent, "Add a median too").call("amend", **ours, instruction="Add a median too")
    step = result_of(agent)
    assert step.result["planMarkdown"] == "The plan, with a median."

    repo.write("stats.py", "still broken\n")
    still_open = {"earlierFindings": statuses("open", "F1"), "criteria": met("C1")}
    model.enqueue(review_answer(verdict="changes_requested", **still_open))
    step.call("review", **ours, implementationSummary="Added median")
    step = result_of(agent)
    assert step.result["phase"] == "blocked" and "Add a median too" in model.requests[-1].prompt

    # Only the person's yes accepts it.
    before = revisions(bridge)
    step.call("decide", **ours, decision="accept")
    assert "F1 (high) stats.py:1: Empty input crashes" in person.decide(False)
    step = result_of(agent)
    assert "did not confirm" in step.news and revisions(bridge) == before
    step.call("decide", **ours, decision="accept")
    person.decide(True)
    step = result_of(agent)
    assert step.result["phase"] == "passed" and "F1 waived by a person" in step.result["next"]
    return step
