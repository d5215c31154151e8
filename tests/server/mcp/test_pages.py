"""A cursor holds for as long as what it pages through does."""

import pytest

from codex_workflow.testing.answers import finding, met, plan_answer, review_answer
from codex_workflow.testing.client import SERVE, Client
from codex_workflow.testing.model import Hold

pytestmark = pytest.mark.memory_codex

LONG = "A line of a long text.\n" * 1500


def verdict(body=LONG):
    return review_answer(criteria=met("C1"), findings=[finding(severity="low", body=body)])


@pytest.fixture
def tool(bridge, model, repo):
    """Calls a tool on a planned workflow that is ready for review."""
    model.enqueue(plan_answer(planMarkdown=LONG))
    key = bridge.call("workflow/start", cwd=str(repo.path), task="Add mean")["id"]
    repo.write("stats.py", "x = 1\n")
    bridge.call("initialize", protocolVersion="2025-11-25")

    def call(name, **arguments):
        arguments |= {"workflowId": key} | ({} if name == "status" else {"implementationSummary": "Done."})
        result = bridge.call("tools/call", name=f"codex_workflow_{name}", arguments=arguments)
        return result["structuredContent"]

    return call


def pages_from(tool, first):
    pages = [first]
    while cursor := pages[-1]["cursor"]:
        pages.append(tool("status", cursor=cursor))
        assert pages[-1]["error"] is None
    assert len(pages) > 1
    return pages


def test_every_page_of_a_submitted_verdict_can_be_read_until_there_is_another(tool, model, repo):
    model.enqueue(verdict())
    first = tool("submit", waitSeconds=200)
    pages = pages_from(tool, first)
    assert [page["submissionState"] for page in pages[:2]] == ["applied", "delivered"]
    assert "".join(found["body"] for page in pages for found in page["findings"]).strip() == LONG.strip()

    repo.write("stats.py", "x = 2\n")
    model.enqueue(review_answer(criteria=met("C1"), summary="Another verdict."))
    assert tool("review", waitSeconds=200)["latestReview"]["summary"] == "Another verdict."
    assert "cursor" in tool("status", cursor=first["cursor"])["error"]["message"]


def test_a_plan_can_be_read_on_while_a_review_begins(tool, model):
    first = tool("status", detail="full")
    model.enqueue(hold := Hold(verdict()))
    tool("submit")
    assert "".join(page["planMarkdown"] for page in pages_from(tool, first)).strip() == LONG.strip()
    hold.release()


def test_a_dispatcher_reads_on_with_a_tool_that_it_has(bridge, env, repo):
    bridge.call("session/attach", sessionId="agent", cwd=str(repo.path))
    with Client(env, (*SERVE, "--dispatcher"), repo.path) as dispatcher:
        dispatcher.call("initialize", protocolVersion="2025-11-25")

        def tool(name, **arguments):
            result = dispatcher.call("tools/call", name=f"codex_workflow_{name}", arguments=arguments)
            return result["structuredContent"]

        sent = tool("dispatch", cwd=str(repo.path), task="Add mean", planMarkdown=LONG)
        assert "planMarkdown" not in sent
        ours = {"workflowId": sent["id"], "waitSeconds": 0}
        first = tool("outcome", detail="full", **ours)
        assert "call codex_workflow_outcome with `cursor`" in first["next"]
        pages = pages_from(lambda _, cursor: tool("outcome", cursor=cursor, **ours), first)
    assert "".join(page["planMarkdown"] for page in pages).strip() == LONG.strip()
