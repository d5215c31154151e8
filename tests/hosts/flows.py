"""What an agent does in any host. The test plays its model, and edits the files on its behalf."""

import time
from contextlib import suppress

import psutil

from codex_workflow.testing.answers import finding, met, plan_answer, resolved, review_answer
from codex_workflow.testing.model import Hold
from tests.hosts.agent_model import GIVE_UP_SECONDS

NUDGE = "your work has no passing review"
PLAN = {"task": "Add a mean function", "planMarkdown": "Put mean() in stats.py."}


def loop_with_an_early_stop(step, agent, model, repo, **start):
    """Plan, stop unreviewed, be nudged, fail a review, fix and pass. Returns the whole view."""
    model.enqueue(
        plan_answer(),
        review_answer(findings=[finding(file="stats.py", line=1)], criteria=met("C1")),
        {"conflicts": []},
        review_answer(earlierFindings=resolved("F1"), criteria=met("C1")),
    )
    step.call("start", task=PLAN["task"], **start)
    step = agent.next()
    assert step.result["phase"] == "executing"
    ours = {"workflowId": step.result["id"]}
    repo.write("stats.py", "broken\n")
    step.say()

    step = agent.next()
    assert NUDGE in step.news and "codex_workflow_review" in step.news
    step.call("review", **ours, implementationSummary="Added mean")
    step = agent.next()
    assert step.result["phase"] == "fixing"
    repo.write("stats.py", "fixed\n")
    step.call("review", **ours, implementationSummary="Fixed F1")
    step = agent.next()
    assert step.result["phase"] == "passed"
    step.call("status", detail="full")
    step = agent.next()
    assert (step.result["root"], step.result["reviewCycles"]) == (str(repo.path), 2)
    step.say()
    return step.result


def submit_held(step, model, repo, workflow_id, **review):
    """Edit and submit. The Reviewer answers when the returned hold is released."""
    hold = Hold(review_answer(**review))
    model.enqueue(hold)
    repo.write("stats.py", "done\n")
    step.call("submit", workflowId=workflow_id, implementationSummary="Added mean")
    assert hold.arrived.wait(GIVE_UP_SECONDS)
    return hold


def assert_ends(host, agent):
    """The host exits by itself, without asking its model anything more."""
    assert host.wait(GIVE_UP_SECONDS) == 0
    assert agent.steps.empty()


def kill_tree(process):
    if process.poll() is None:
        for member in (*psutil.Process(process.pid).children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                member.kill()


def children_running(host, word):
    children = psutil.Process(host.pid).children(recursive=True)
    mine = (p for p in psutil.process_iter(["cmdline"]) if p in children)
    return [process for process in mine if word in (process.info["cmdline"] or ())]


def eventually(observe):
    """The first true value, for what a host does in the background and announces to nobody."""
    give_up = time.monotonic() + GIVE_UP_SECONDS
    while not (value := observe()):
        assert time.monotonic() < give_up
    return value
