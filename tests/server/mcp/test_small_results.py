"""What each MCP result costs the host."""

import json

import pytest

from codex_workflow.testing.answers import finding, met, reply_answer, resolved, review_answer, statuses
from codex_workflow.testing.replies import Hold
from tests.support.planned_task import BUGGY, FIXED, MEAN, MEDIAN, NO_CONFLICTS, planning

pytestmark = pytest.mark.memory_codex

PLAN = "Step. " * 620


@pytest.fixture
def tool(bridge, model):
    """The content of a result, and the size of the whole."""
    bridge.call("initialize", protocolVersion="2025-11-25", capabilities={})

    def call(name, *replies, **arguments):
        model.enqueue(*replies)
        result = bridge.call("tools/call", name=f"codex_workflow_{name}", arguments=arguments)
        return result["structuredContent"], len(json.dumps(result))

    return call


def test_each_result_holds_what_the_next_step_needs(tool, model, repo):
    view, _ = tool("start", planning(MEAN, MEDIAN, planMarkdown=PLAN), cwd=str(repo.path), task="Statistics")
    assert (view["planMarkdown"], len(view["criteria"])) == (PLAN, 2)
    ours = {"workflowId": view["id"]}
    repo.write("stats.py", BUGGY)
    nine = [finding(title=f"Fault {n}", body=f"Body {n}.", file="stats.py", line=2) for n in range(9)]
    objection = review_answer(
        findings=nine, testGaps=["No test."], criteria=met("C1") + statuses("unmet", "C2")
    )
    view, _ = tool("review", objection, NO_CONFLICTS, **ours, implementationSummary="Done")
    assert [len(view["findings"]), *(c["id"] for c in view["criteria"])] == [9, "C2"]
    assert [json.dumps(view).count(text) for text in ("Body 8.", "No test.", "Step.")] == [1, 1, 0]

    view, size = tool("ask", reply_answer("Because."), **ours, question="Why?")
    assert view["answer"] == "Because." and "findings" not in view

    repo.write("stats.py", FIXED)
    for number in range(300):
        repo.write(f"a/rather/long/path/to/some/pictures/of/things/{number}.png", f"\0{number}")
    all_fixed = resolved(*(f"F{n}" for n in range(1, 10)))
    held = Hold(review_answer(summary="Long. " * 500, earlierFindings=all_fixed, criteria=met("C1", "C2")))
    view, size = tool("review", held, **ours, implementationSummary="Done", waitSeconds=0)
    assert (view["processState"], size <= 1000) == ("running", True)
    held.release()
    view, size = tool("status", **ours, waitSeconds=200)
    assert (view["outcome"], "300 files not read" in view["next"], size <= 1000) == ("passed", True, True)
    assert tool("status", **ours, detail="full")[0]["planMarkdown"] == PLAN


def test_a_pass_names_its_first_test_gaps(tool, repo):
    repo.write("stats.py", FIXED)
    answer = review_answer(summary="Long. " * 500, testGaps=[f"Gap {n}. " * 200 for n in range(20)])
    view, size = tool("review_only", answer, cwd=str(repo.path), implementationSummary=".")
    gaps = view["latestReview"]["testGaps"]
    assert (view["phase"], [gap[:6] for gap in gaps]) == ("passed", ["Gap 0.", "Gap 1.", "Gap 2.", "And 17"])
    assert size <= 2000


def test_a_cancel_is_small(fixing, tool):
    view, size = tool("cancel", workflowId=fixing.workflow_id)
    assert (view["phase"], size <= 1000) == ("cancelled", True)


def test_the_tools_are_small_and_their_titles_distinct(tool, bridge):
    tools = bridge.call("tools/list")["tools"]
    assert len(json.dumps(tools)) < 8000
    assert len({each["annotations"]["title"] for each in tools}) == len(tools)


@pytest.mark.parametrize("detail", ["brief", "full"])
def test_a_cursor_keeps_the_detail_of_its_first_page(tool, repo, detail):
    repo.write("stats.py", BUGGY)
    many = [finding(title=f"Fault {n}", body="x" * 3000) for n in range(20)]
    key = tool("review_only", review_answer(findings=many), cwd=str(repo.path), implementationSummary=".")[0][
        "id"
    ]
    pages = [tool("status", workflowId=key, detail=detail)[0]]
    while cursor := pages[-1].get("cursor"):
        pages.append(tool("status", cursor=cursor)[0])
    assert len(pages) > 1 and {"usage" in page for page in pages} == {detail == "full"}
    assert [f["id"] for page in pages for f in page.get("findings", ())] == [f"F{n}" for n in range(1, 21)]
