import json

import pytest

from codex_workflow.server.mcp.calls import tool_result
from codex_workflow.testing.answers import finding, review_answer
from codex_workflow.workflow.view import Liveness, usage_of, view_of
from codex_workflow_protocol.envelope import encode
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.paging import page
from codex_workflow_protocol.views import Coverage
from tests.support.workflow_loop import new_workflow, play_round


def view_with(text):
    record = play_round(new_workflow(text), review_answer(findings=[finding(body=text), finding(title=text)]))
    coverage = Coverage(reviewed=tuple(f"src/file{n}.py" for n in range(5000)), omitted=())
    return view_of(
        record.with_task(plan_markdown=text).with_verdict(coverage=coverage),
        Liveness(),
        usage_of([], False),
        False,
    )


@pytest.mark.parametrize(
    "text", ["x" * 200_000, '"\\\0' * 20_000, "😀界" * 30_000], ids=["plain", "escaped", "wide"]
)
def test_pages_are_bounded_and_lose_nothing(text):
    view = view_with(text)
    pages = [page(view)]
    while pages[-1]["cursor"]:
        pages.append(page(view, pages[-1]["cursor"]))
    assert max(len(encode(tool_result(one))) for one in pages) < 40_000
    assert json.loads(tool_result(pages[0])["content"][0]["text"]) == pages[0]
    findings = [found for one in pages for found in one["findings"]]
    assert "".join(one["planMarkdown"] for one in pages) == text
    assert "".join(found["body"] for found in findings if found["id"] == "F1") == text
    assert "".join(found["title"] for found in findings if found["id"] == "F2") == text
    assert "".join(criterion["text"] for one in pages for criterion in one["criteria"]) == text
    assert tuple(path for one in pages for path in one["coverage"]["reviewed"]) == view.coverage.reviewed


def test_a_cursor_is_for_one_verdict():
    view = view_with("x")
    cursor = page(view)["cursor"]
    assert page(view.but(revision=view.revision + 1), cursor)["coverage"] == page(view, cursor)["coverage"]
    for change in (
        {"id": "another"},
        {"review_cycles": view.review_cycles + 1},
        {"latest_review": view.latest_review.but(fingerprint="other content")},
        {"findings": (view.findings[0].but(status="waived"), *view.findings[1:])},
    ):
        with pytest.raises(WorkflowError, match="cursor"):
            page(view.but(**change), cursor)
