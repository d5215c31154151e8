"""MCP's tasks extension, on the wire."""

import pytest

from codex_workflow.testing.answers import plan_answer, review_answer
from codex_workflow.testing.client import Refused
from codex_workflow.testing.model import Hold
from tests.support.agent_model import GIVE_UP_SECONDS
from tests.support.host_flows import eventually

pytestmark = pytest.mark.memory_codex

TASKS = {"io.modelcontextprotocol/tasks": {}}


@pytest.fixture
def ask(bridge):
    def call(method, extensions=TASKS, **params):
        meta = {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {"extensions": extensions},
        }
        return bridge.call(method, _meta=meta, **params)

    return call


def tool(name, repo, **arguments):
    return {"name": f"codex_workflow_{name}", "arguments": {"cwd": str(repo.path), **arguments}}


def test_a_slow_review_is_a_task_whose_pass_is_checked_on_each_fetch(ask, model, repo):
    assert ask("server/discover")["capabilities"]["extensions"] == TASKS
    hold = Hold(review_answer())
    model.enqueue(hold)
    repo.write("stats.py", "done\n")

    created = ask("tools/call", **tool("review_only", repo, implementationSummary="Done"))

    assert (created["resultType"], created["status"]) == ("task", "working")
    ours = {"taskId": created["taskId"]}
    assert ask("tasks/update", **ours, inputResponses={})["resultType"] == "complete"
    assert (task := ask("tasks/get", **ours))["status"] == "working" and "result" not in task
    hold.release()
    eventually(lambda: ask("tasks/get", **ours)["status"] != "working")
    task = ask("tasks/get", **ours)
    view = task["result"]["structuredContent"]
    assert (task["resultType"], task["status"]) == ("complete", "completed")
    assert (view["phase"], view["stale"]) == ("passed", False)
    repo.write("stats.py", "edited\n")
    assert ask("tasks/get", **ours)["result"]["structuredContent"]["stale"]


def test_cancelling_a_task_parks_its_run(ask, model, repo):
    hold = Hold()
    model.enqueue(hold, plan_answer())
    ours = {"taskId": ask("tools/call", **tool("start", repo, task="Add mean"))["taskId"]}
    assert hold.arrived.wait(GIVE_UP_SECONDS)

    ask("tasks/cancel", **ours)

    assert hold.closed.wait(GIVE_UP_SECONDS)
    assert ask("tasks/get", **ours)["status"] == "cancelled"
    resumed = ask("tools/call", extensions={}, **tool("resume", repo))
    assert resumed["structuredContent"]["phase"] == "executing"


def test_only_a_request_that_declares_the_extension_meets_a_task(ask, model, repo):
    model.enqueue(Hold())
    result = ask("tools/call", extensions={}, **tool("start", repo, task="Add mean", waitSeconds=2.5))
    assert (result["resultType"], result["structuredContent"]["processState"]) == ("complete", "running")
    for extensions, code in (({}, -32021), (TASKS, -32602)):
        with pytest.raises(Refused) as refused:
            ask("tasks/get", extensions=extensions, taskId="unknown")
        assert refused.value.code == code
