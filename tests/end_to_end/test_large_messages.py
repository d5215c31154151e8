"""What Codex writes, and what a caller reads, when it is huge or noisy."""

import json

import pytest

from codex_workflow.testing.answers import finding, review_answer
from tests.support.memory_work import PASS


async def test_a_huge_line_split_inside_a_character_among_noise_arrives_intact(codex, work):
    summary = "审查\u2028" * 560_000  # 5 MB

    async def answer(turn):
        item = {
            "type": "agentMessage",
            "id": "big",
            "text": json.dumps(PASS | {"summary": summary}, ensure_ascii=False),
        }
        params = {"threadId": turn.thread.id, "turnId": turn.id, "item": item}
        line = json.dumps({"method": "item/completed", "params": params}, ensure_ascii=False).encode()
        data = b"Update available!\r\n\r\n" + line + b"\r\n"
        for start in range(0, len(data), 65_536):  # which no character's length divides
            turn.process.write(data[start : start + 65_536])

    codex.enqueue(answer)
    view = await work.call("review")
    assert view["phase"] == "passed"
    assert work.row()[0]["rounds"][0]["summary"] == summary


@pytest.mark.memory_codex
def test_two_hundred_long_findings_come_in_bounded_pages(bridges, model):
    findings = [finding(title=f"Defect {n}", body=f"{n} " * 600) for n in range(200)]
    model.enqueue(review_answer(findings=findings))
    bridge = bridges.spawn()
    client = {"name": "test", "version": "1"}
    bridge.call("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)

    def tool(name, **arguments):
        result = bridge.call("tools/call", name=f"codex_workflow_{name}", arguments=arguments)
        assert len(json.dumps(result, separators=(",", ":"))) < 40_000
        return result["structuredContent"]

    pages = [tool("review_only", **bridges.request)]
    assert pages[0]["latestReview"]["verdict"] == "changes_requested"
    while cursor := pages[-1].get("cursor"):
        pages.append(tool("status", cursor=cursor))
    read = [entry["body"] for page in pages for entry in page.get("findings", ())]
    assert read == [entry["body"] for entry in findings]
