"""Who gets a dispatched plan, and how."""

import pytest

from codex_workflow.testing.answers import finding, review_answer
from codex_workflow.testing.client import Refused
from tests.support.git import Repo
from tests.support.host_flows import PLAN

pytestmark = pytest.mark.memory_codex


@pytest.fixture
def dispatch(bridge, repo):
    return lambda **more: bridge.call("workflow/dispatch", **{"cwd": str(repo.path), **PLAN, **more})


def attach(client, session, repo):
    client.call("session/attach", sessionId=session, cwd=str(repo.path))


def refusal(call, *args, **params):
    with pytest.raises(Refused) as refused:
        call(*args, **params)
    return refused.value.kind, str(refused.value)


def test_the_receiver_is_the_named_session_or_the_only_one(bridge, spawn, dispatch, repo, tmp_path):
    attach(bridge, "elsewhere", Repo.create(tmp_path / "other"))
    kind, message = refusal(dispatch)
    assert kind == "no_session" and "elsewhere in" in message
    assert refusal(dispatch, sessionId="elsewhere")[0] == "no_session"

    host = spawn()
    attach(bridge, "one", repo)
    attach(host, "two", repo)
    kind, message = refusal(dispatch)
    assert kind == "ambiguous_session" and "one in" in message and "two in" in message
    assert "elsewhere" not in message and bridge.call("workflow/list")["workflows"] == []

    sent = dispatch(sessionId="two")
    assert (sent["sessionId"], sent["origin"], sent["phase"]) == ("two", "codex_bridge", "executing")
    assert host.notification("session/message")["workflowId"] == sent["id"]
    assert refusal(dispatch, sessionId="two")[0] == "busy"

    host.process.kill()
    host.process.wait()
    assert dispatch(cwd=str(repo.write("src/a.py", "").parent))["sessionId"] == "one"


def test_a_request_id_names_one_plan(bridge, dispatch, repo):
    attach(bridge, "one", repo)
    sent = dispatch(requestId="r")
    bridge.call("session/detach", sessionId="one")
    again = dispatch(requestId="r")
    assert (again["id"], again["revision"]) == (sent["id"], sent["revision"])
    assert refusal(dispatch, requestId="r", planMarkdown="Another plan.")[0] == "request_conflict"
    assert len(bridge.call("workflow/list")["workflows"]) == 1


def test_a_dispatched_plan_is_reviewed_only_by_submit(bridge, dispatch, model, repo):
    attach(bridge, "one", repo)
    report = {"workflowId": dispatch()["id"], "implementationSummary": "Done"}
    repo.write("stats.py", "done\n")
    assert refusal(bridge.call, "workflow/review", sessionId="one", **report)[0] == "wrong_entry"
    assert refusal(bridge.call, "workflow/review", sessionId="two", **report)[0] == "not_found"
    assert model.requests == []


def test_a_plain_mcp_host_gets_its_plan_and_verdict_through_status(bridge, spawn, dispatch, model, repo):
    host = spawn()
    host.call("initialize", protocolVersion="2025-11-25", capabilities={})

    def begin(tool, **arguments):
        return host.begin("tools/call", name=f"codex_workflow_{tool}", arguments=arguments)

    assert host.result(begin("status", cwd=str(repo.path)))["isError"]  # no workflow yet, but now it is live
    waiting = begin("status", cwd=str(repo.path), waitSeconds=600)
    sent = dispatch()
    view = host.result(waiting)["structuredContent"]
    assert (view["id"], view["planMarkdown"]) == (sent["id"], PLAN["planMarkdown"])
    assert "codex_workflow_submit" in view["next"]

    repo.write("stats.py", "broken\n")
    model.enqueue(review_answer(findings=[finding()]), {"conflicts": []})
    host.result(begin("submit", workflowId=sent["id"], implementationSummary="Done"))
    view = host.result(begin("status", workflowId=sent["id"], waitSeconds=600))["structuredContent"]
    assert (view["phase"], view["findings"][0]["id"]) == ("fixing", "F1")
    assert (
        bridge.call("workflow/outcome", workflowId=sent["id"], waitSeconds=0)["submissionState"]
        == "delivered"
    )
