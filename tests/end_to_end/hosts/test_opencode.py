"""What the OpenCode plugin adds to the loop that every host has."""

import psutil

from codex_workflow.testing.answers import plan_answer
from tests.support.host_flows import NUDGE, PLAN, eventually, submit_held


def test_a_session_is_woken_by_a_plan_and_by_its_verdict(installed, agent_model, model, repo, bridge):
    host = installed("opencode")
    host.begin("Hello", model={"providerID": "anthropic", "modelID": "claude-haiku-4-5"})
    agent_model.next().say()
    host.finish()

    sent = bridge.call("workflow/dispatch", cwd=str(repo.path), **PLAN)
    step = agent_model.next()
    assert sent["sessionId"] == host.session and PLAN["planMarkdown"] in step.news
    assert step.body["model"] == "claude-haiku-4-5"
    hold = submit_held(step, model, repo, sent["id"])
    step = agent_model.next()
    assert "you will be woken" in step.result["next"]
    step.say()
    host.finish()
    hold.release()
    step = agent_model.next()
    assert "phase: passed" in step.news
    step.say()


def test_a_plan_is_kept_through_an_interruption_and_a_new_session(installed, agent_model, model, repo):
    host = installed("opencode")
    model.enqueue(plan_answer())
    host.begin("Add a mean function")
    agent_model.next().call("start", cwd=str(repo.path), task=PLAN["task"])
    ours = {"workflowId": agent_model.next().result["id"]}
    repo.write("stats.py", "done\n")
    host.request(f"/session/{host.session}/abort", {})
    host.finish()

    host.begin('/codex-plan Go on with "mean"')
    step = agent_model.next()
    assert "Call codex_workflow_start for this project" in step.news and 'Go on with "mean"' in step.news
    assert (
        f"codex_workflow_resume with workflowId {ours['workflowId']}" in step.news and NUDGE not in step.news
    )
    step.call("resume", **ours)
    assert agent_model.next().result["phase"] == "executing"


def plan_in(host, agent_model, model, repo):
    """Returns the agent's step once it has a plan."""
    model.enqueue(plan_answer())
    host.begin("Add a mean function")
    agent_model.next().call("start", cwd=str(repo.path), task=PLAN["task"])
    return agent_model.next()


def test_the_plan_of_a_terminated_opencode_is_offered(installed, agent_model, model, repo, bridge):
    host = installed("opencode")
    ours = plan_in(host, agent_model, model, repo).result["id"]
    host.process.terminate()
    host.process.wait()
    eventually(lambda: not bridge.call("session/list")["sessions"])

    host.start()
    host.begin("Go on")
    step = agent_model.next()
    assert f"codex_workflow_resume with workflowId {ours}" in step.news
    step.call("resume", workflowId=ours)
    assert agent_model.next().result["phase"] == "executing"


def test_the_tools_come_back_with_the_nudge_after_their_server_died(installed, agent_model, model, repo):
    host = installed("opencode")
    step = plan_in(host, agent_model, model, repo)
    ours = step.result["id"]
    [server] = (
        each for each in psutil.Process(host.process.pid).children(True) if "--wakes" in each.cmdline()
    )
    server.kill()
    eventually(lambda: host.request("/mcp")["codex-workflow"]["status"] == "failed")
    repo.write("stats.py", "done\n")
    step.say()
    step = agent_model.next()
    assert NUDGE in step.news
    step.call("status", workflowId=ours)
    assert agent_model.next().result["phase"] == "executing"


def test_opencode_run_is_told_to_wait_for_a_submitted_review(installed, launch, agent_model, model, repo):
    variables = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}
    model.enqueue(plan_answer())
    launch(installed("opencode").program, "run", "Add a mean function", more_env=variables)
    agent_model.next().call("start", cwd=str(repo.path), task=PLAN["task"])
    step = agent_model.next()
    hold = submit_held(step, model, repo, step.result["id"])
    advice = agent_model.next().result["next"]
    assert "Call codex_workflow_status" in advice and "End your turn" not in advice
    hold.release()
