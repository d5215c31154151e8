"""Over MCP, arguments work as agents and hosts really send them. The native face stays strict."""

import json

import pytest

from codex_workflow.server.mcp.arguments import tool_arguments
from codex_workflow.testing.answers import finding, review_answer
from codex_workflow.testing.client import Refused
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import ContinueParams, ReviewOnlyParams, ReviewParams

pytestmark = pytest.mark.memory_codex

REPORT = {"implementationSummary": "Done."}
REQUIRED = {
    ReviewOnlyParams: {"cwd": "/project", **REPORT},
    ReviewParams: {"workflowId": "w", **REPORT},
    ContinueParams: {"workflowId": "w"},
}
DISPUTE = {"id": "F1", "reason": "It is guarded."}


def test_a_review_takes_filled_and_retyped_arguments_over_mcp_only(bridge, model, repo):
    repo.write("a.py", "x = 1\n")
    repo.write("b.py", "y = 1\n")
    model.enqueue(review_answer(findings=[finding(file="a.py", line=1, severity="low")]))
    sent = {"cwd": str(repo.path), **REPORT, "base": "", "staged": None, "paths": "a.py", "sessionId": 7}
    sent |= {"waitSeconds": "200", "newReviewRound": "false", "changedFiles": '["a.py"]'}
    with pytest.raises(Refused, match="Invalid params"):
        bridge.call("workflow/reviewOnly", **sent)
    bridge.call("initialize", protocolVersion="2025-11-25")
    view = bridge.call("tools/call", name="codex_workflow_review_only", arguments=sent)["structuredContent"]
    assert view["error"] is None
    whole = json.dumps({"sessionId": "7", "workflowId": "", "cursor": "", "detail": "full"})
    again = bridge.call("tools/call", name="codex_workflow_status", arguments=whole)["structuredContent"]
    assert (again["id"], again["sessionId"], again["coverage"]["reviewed"]) == (view["id"], "7", ["a.py"])


@pytest.mark.parametrize("filler", ["", " ", None, [], {}, [""]], ids=repr)
@pytest.mark.parametrize("params", [ReviewOnlyParams, ReviewParams])
def test_a_blank_optional_argument_is_left_out(params, filler):
    filled = {field.alias: filler for field in params.model_fields.values()} | REQUIRED[params]
    assert tool_arguments(params, filled) == params.model_validate(REQUIRED[params])


@pytest.mark.parametrize(
    ("params", "name", "sent", "meant"),
    [
        (ReviewOnlyParams, "waitSeconds", "0", 0),
        (ReviewOnlyParams, "waitSeconds", 0, 0),
        (ReviewOnlyParams, "waitSeconds", "null", None),
        (ReviewOnlyParams, "staged", "True", True),
        (ReviewOnlyParams, "commit", 1234567, "1234567"),
        (ReviewOnlyParams, "base", "null", "null"),
        (ReviewOnlyParams, "task", '["a"]', '["a"]'),
        (ReviewOnlyParams, "paths", "[id].tsx", ["[id].tsx"]),
        (ReviewOnlyParams, "paths", "1.10", ["1.10"]),
        (ReviewOnlyParams, "paths", '["a", "", 2024]', ["a", "2024"]),
        (ReviewParams, "disputes", json.dumps([DISPUTE]), [DISPUTE]),
        (ReviewParams, "disputes", [json.dumps(DISPUTE)], [DISPUTE]),
        (ReviewParams, "disputes", json.dumps(DISPUTE), [DISPUTE]),
        (ReviewParams, "disputes", DISPUTE, [DISPUTE]),
        (ReviewParams, "disputes", [{"id": "", "reason": ""}], []),
        (
            ContinueParams,
            "answers",
            '{"Q1": 8080, "Q2": [1], "Q3": ""}',
            {"Q1": "8080", "Q2": ["1"], "Q3": ""},
        ),
    ],
)
def test_a_value_of_another_type_is_read_as_it_was_meant(params, name, sent, meant):
    required = REQUIRED[params]
    assert tool_arguments(params, required | {name: sent}) == params.model_validate(required | {name: meant})


@pytest.mark.parametrize(
    ("name", "sent"),
    [
        ("cwd", ""),
        ("staged", "maybe"),
        ("waitSeconds", "soon"),
        ("base", 1.10),
        ("base", False),
        ("path", "a.py"),
    ],
)
def test_what_has_no_one_meaning_is_still_refused(name, sent):
    with pytest.raises(WorkflowError, match=f"Invalid params: {name}"):
        tool_arguments(ReviewOnlyParams, REQUIRED[ReviewOnlyParams] | {name: sent})
