"""Plan, question, blocker, fix and pass: over stdio, on the real Codex, from each kind of client."""

import json
from functools import partial

import mcp
import pytest

from codex_workflow.testing.answers import finding, met, plan_answer, question, resolved, review_answer
from codex_workflow.testing.client import SERVE
from tests.support.commands import BUGGY, FIXED
from tests.support.limits import ACCESS


async def run_the_loop(call, model, repo):
    model.enqueue(
        plan_answer(questions=[question(question="What is the mean of nothing?")]),
        plan_answer(planMarkdown="Add mean() to stats.py."),
        review_answer(findings=[finding(file="stats.py", line=2)], criteria=met("C1")),
        {"conflicts": []},
        review_answer(earlierFindings=resolved("F1"), criteria=met("C1")),
    )
    view = await call("start", cwd=str(repo.path), task="Add a mean function")
    assert (view["phase"], view["questions"][0]["id"]) == ("waiting_input", "Q1")
    ours = {"workflowId": view["id"]}

    view = await call("continue", **ours, answers={"Q1": "Zero"})
    assert (view["phase"], view["planMarkdown"]) == ("executing", "Add mean() to stats.py.")

    repo.write("stats.py", BUGGY)
    view = await call("review", **ours, implementationSummary="Added mean")
    assert [(f["id"], f["blocking"], f["line"]) for f in view["findings"]] == [("F1", True, 2)]
    assert view["phase"] == "fixing"
    assert "F1" in view["next"]

    repo.write("stats.py", FIXED)
    view = await call("review", **ours, implementationSummary="Handled the empty list")
    assert (view["phase"], view["stale"]) == ("passed", False)
    view = await call("status", **ours, detail="full")
    assert (view["reviewCycles"], view["findings"][0]["status"]) == (2, "resolved")
    assert view["coverage"] == {"reviewed": ["stats.py"], "omitted": []}

    asked, answered, first, _, second = model.requests
    assert [r.kind for r in model.requests] == ["plan", "plan", "review", "alignment", "review"]
    assert asked.thread == answered.thread != first.thread == second.thread
    assert "Zero" in answered.prompt and "Zero" in first.prompt
    assert "+def mean(values):" in first.prompt and "Add mean() to stats.py." in first.prompt
    assert "+def mean(values):" not in second.prompt and "Add mean() to stats.py." not in second.prompt
    stages = view["usage"]["stages"]
    assert {stage: usage["turns"] for stage, usage in stages.items()} == {
        "planner": 2,
        "reviewer": 2,
        "alignment": 1,
    }
    assert view["usage"]["complete"] and view["usage"]["totalTokens"] > stages["reviewer"]["totalTokens"] > 0


async def test_native_client(bridge, model, repo):
    async def call(name, **params):
        return bridge.call(f"workflow/{name}", **params)

    await run_the_loop(call, model, repo)


@pytest.mark.parametrize("mode", ["2026-07-28", "auto", "legacy"])
async def test_official_mcp_client(env, model, repo, mode):
    server = mcp.StdioServerParameters(command=SERVE[0], args=list(SERVE[1:]), env=env)
    progress = []

    async def note(step, total, message):
        progress.append((step, message))

    async def call(client, name, **params):
        result = await client.call_tool(f"codex_workflow_{name}", params, progress_callback=note)
        assert not result.is_error, result
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    async with mcp.Client(server, mode=mode) as client:
        assert len((await client.list_tools()).tools) == 11
        await run_the_loop(partial(call, client), model, repo)
    assert (2, "Reviewing 1 file.") in progress


async def test_a_subject_over_mcp(env, model, repo):
    repo.write("stats.py", BUGGY)
    repo.write("other.py", FIXED)
    repo.commit()
    model.enqueue(review_answer())
    async with mcp.Client(mcp.StdioServerParameters(command=SERVE[0], args=[*SERVE[1:]], env=env)) as client:
        subject = {"cwd": str(repo.path), "commit": "HEAD", "paths": ["stats.py"]}
        await client.call_tool("codex_workflow_review_only", subject | {"implementationSummary": "."})
        result = await client.call_tool("codex_workflow_status", {"cwd": str(repo.path), "detail": "full"})
    view = result.structured_content
    assert (view["phase"], view["coverage"]["reviewed"], view["access"]) == ("passed", ["stats.py"], ACCESS)
