"""What MCP results cost the host's context, in bytes as they are sent. One run is enough."""

from codex_workflow.testing.answers import finding, met, plan_answer, resolved, review_answer
from codex_workflow.testing.model import Hold
from codex_workflow_protocol.envelope import encode
from tests.bench.lab import HELLO
from tests.bench.measuring import expect
from tests.bench.rows import row

_PLAN = "Raise the limit, and test its edges.\n" * 100  # 3.7 kB
_BODY = "A request of exactly the limit is refused, although the task allows it. " * 3


def results(lab, runs):
    client = lab.bridge()
    client.call("initialize", **HELLO)

    def call(name, outcome, *replies, **arguments):
        lab.model.enqueue(*replies)
        result = client.call("tools/call", name=f"codex_workflow_{name}", arguments=arguments)
        expect(result["structuredContent"].get("outcome") == outcome, result)
        return result

    def planned():
        task = {"cwd": str(lab.repo.path), "task": "Raise the limit."}
        started = call("start", "planned", plan_answer(planMarkdown=_PLAN), **task)
        return {"workflowId": started["structuredContent"]["id"]}

    work = {"implementationSummary": "Done."}
    ours = planned()
    lab.change()
    nine = [finding(title=f"Limit {n} is off by one", body=_BODY, file="app.py", line=1) for n in range(9)]
    objection = review_answer(findings=nine, criteria=met("C1"))
    failing = call("review", "changes_requested", objection, {"conflicts": []}, **ours, **work)
    expect(len(failing["structuredContent"]["findings"]) == 9, failing)
    lab.change()
    held = Hold(review_answer(earlierFindings=resolved(*(f"F{n}" for n in range(1, 10))), criteria=met("C1")))
    running = call("review", "running", held, **ours, **work, waitSeconds=0)
    held.release()
    passed = call("status", "passed", **ours, waitSeconds=600)
    cancelled = call("cancel", "cancelled", **planned())
    for what, result, limit in [
        ("a pass", passed, 1000),
        ("a cancel", cancelled, 1000),
        ("a review that is still running", running, 1000),
        ("a round with nine findings, and a 3.7 kB plan", failing, None),
        ("`tools/list`", client.call("tools/list"), None),
    ]:
        yield row(f"MCP result: {what}", len(encode(result)), "bytes", at_most=limit)
    tools = client.call("tools/list")["tools"]
    told = sum(len(tool["description"].encode()) + len(encode(tool["inputSchema"])) for tool in tools)
    yield row("The tools' descriptions and schemas in that", told, "bytes", at_most=8000)
