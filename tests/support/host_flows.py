"""What an agent does in any host. The test plays its model, and edits the files on its behalf."""

import time
from contextlib import suppress

import psutil

from codex_workflow.testing.answers import finding, met, plan_answer, resolved, review_answer, statuses
from codex_workflow.testing.model import Hold
from tests.support.agent_model import GIVE_UP_SECONDS

COMMIT = "git add -A && git -c user.name=Agent -c user.email=agent@example.com commit -m Mean"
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


def edit_and_be_nudged(agent, repo):
    """Under `review_before_stop`, with no workflow: edit, stop, be nudged, and stop again."""
    step = agent.next()
    repo.write("stats.py", "edited\n")
    step.say()
    step = agent.next()
    assert NUDGE in step.news and "codex_workflow_review_only" in step.news
    step.say()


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


def plan_in_three_parts(step, agent, model, repo, commit, **start):
    """`commit` has the agent run a commit in its shell, where our pre-commit hook is installed."""
    model.enqueue(plan_answer(criteria=[{"id": f"C{n}", "text": f"Step {n}.", "part": n} for n in (1, 2, 3)]))
    step.call("start", task=PLAN["task"], **start)
    step = agent.next()
    assert "3 parts" in step.result["next"]
    ours, before = {"workflowId": step.result["id"]}, repo.git("rev-parse", "HEAD")
    for part in (1, 2, 3):
        repo.write(f"part_{part}.py", f"step = {part}\n")
        commit(step)
        step = agent.next()
        assert "codex-workflow review" in step.news, "the hook should refuse a part that has not passed"
        criteria = [statuses("met" if n <= part else "later", f"C{n}")[0] for n in (1, 2, 3)]
        model.enqueue(review_answer(criteria=criteria))
        step.call("review", **ours, implementationSummary=f"Part {part}", partial=part < 3)
        step = agent.next()
        assert step.result["phase"] == ("part_passed" if part < 3 else "passed")
        assert f"step = {part - 1}" not in model.requests[-1].prompt
        commit(step)
        step = agent.next()
        assert repo.git("rev-list", "--count", f"{before}..") == str(part), step.news
    step.say()


def fail_a_review(step, agent, model, repo, **start):
    """Leaves an amended plan with an open finding. Returns the next step, and the workflow's id."""
    model.enqueue(plan_answer(), plan_answer(planMarkdown=PLAN["planMarkdown"]))
    model.enqueue(
        review_answer(findings=[finding(file="stats.py", line=1)], criteria=met("C1")), {"conflicts": []}
    )
    step.call("start", task=PLAN["task"], **start)
    step = agent.next()
    ours = {"workflowId": step.result["id"]}
    step.call("amend", **ours, instruction="Take floats too.")
    step = agent.next()
    repo.write("stats.py", "broken\n")
    step.call("review", **ours, implementationSummary="Added mean")
    step = agent.next()
    assert step.result["phase"] == "fixing"
    return step, ours["workflowId"]


def assert_has_recap(step, workflow_id):
    texts = step.history.split(f"codex-workflow {workflow_id}, in ")[1:]
    recap = next((text for text in reversed(texts) if "this work is unfinished" in text), "")
    for words in (PLAN["task"], PLAN["planMarkdown"], "Take floats too.", "Empty input crashes"):
        assert words in recap


def fix_and_pass(step, agent, model, repo, workflow_id):
    repo.write("stats.py", "fixed\n")
    model.enqueue(review_answer(earlierFindings=resolved("F1"), criteria=met("C1")))
    step.call("review", workflowId=workflow_id, implementationSummary="Fixed F1")
    step = agent.next()
    assert step.result["phase"] == "passed"
    step.say()
