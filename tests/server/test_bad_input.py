"""Bad input gets an error that names its cause. The server stays up, and nothing stored changes."""

import json
import stat
from pathlib import Path

import psutil
import pytest

from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.client import Refused
from codex_workflow_protocol.framing import MAX_FRAME_BYTES
from tests.support.limits import needs_modes

pytestmark = pytest.mark.memory_codex


def request(method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": 7, "method": method, "params": params}).encode()


def refusal(client, method, **params):
    with pytest.raises(Refused) as caught:
        client.call(method, **params)
    return caught.value


def test_each_bad_message_is_named_and_changes_nothing(bridge, model, repo, tmp_path):
    repo.write("a.py", "x = 1\n")
    model.enqueue(review_answer())
    before = bridge.call("workflow/reviewOnly", cwd=str(repo.path), implementationSummary="x")
    ours, start = {"workflowId": before["id"]}, {"cwd": str(repo.path), "task": "t"}
    cases = [
        (b'{"jsonrpc": "2.0", "id": 1,', -32700, "EOF"),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "\xff\xfe"}', -32700, "not UTF-8"),
        (b'{"jsonrpc": "2.0", "id": NaN, "method": "ping"}', -32700, "Parse error"),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "\\udc80"}', -32601, "\ufffd"),
        (b"[" * 100_000, -32700, "recursion limit"),
        (b'"' + b"x" * MAX_FRAME_BYTES + b'"', -32600, "16,777,216 bytes"),
        (b'{"id": 7, "method": "ping"}', -32600, "jsonrpc"),
        (b'{"jsonrpc": "2.0", "id": true, "method": "ping"}', -32600, "`id`"),
        (b'{"jsonrpc": "2.0", "id": 1e999, "method": "ping"}', -32600, "`id`"),
        (b'{"jsonrpc": "2.0", "id": 7, "method": "ping", "params": 3}', -32600, "`params`"),
        (json.dumps([1] * 1001).encode(), -32600, "1000 messages"),
        (request("workflow/nothing"), -32601, "workflow/nothing"),
        (request("workflow/waive", **ours, ids=["F1"]), -32601, "workflow/waive"),
        (request("workflow/start", task="t"), -32602, "cwd: Field required"),
        (request("workflow/start", **start | {"task": 5}), -32602, "task: Input should be a valid string"),
        (request("workflow/start", **start | {"task": " \n"}), -32602, "task"),
        (request("workflow/start", **start | {"task": "x" * 100_001}), -32602, "at most 100000"),
        (request("workflow/start", **start, waitSeconds="5"), -32602, "waitSeconds"),
        (request("workflow/start", **start, planner_model="m"), -32602, "planner_model"),
        (request("workflow/start", **start | {"cwd": str(tmp_path / "gone")}), -32602, "gone"),
        (request("workflow/start", **start | {"cwd": "relative"}), -32602, "absolute"),
        (request("workflow/start", **start | {"cwd": "/a\0b"}), -32602, "cwd"),
        (request("workflow/start", **start, plannerEffort="extreme"), 1000, "extreme"),
        (request("workflow/decide", **ours, decision="maybe"), -32602, "'waive' or 'trust'"),
        (request("workflow/cancel", **ours), 1000, "passed"),
        (request("workflow/resume", **ours), 1000, "Nothing is waiting"),
        (request("workflow/status", workflowId="nobody"), 1000, "no such workflow"),
        (
            request(
                "workflow/review", **ours, implementationSummary="x", disputes=[{"id": "F9", "reason": "r"}]
            ),
            -32602,
            "F9",
        ),
        (
            request("workflow/reviewOnly", cwd=str(repo.path), implementationSummary="x", base="--all"),
            -32602,
            "--all",
        ),
    ]
    for line, code, words in cases:
        bridge.write(line)
        error = bridge.read()["error"]
        assert (error["code"], words in error["message"]) == (code, True), (line[:100], error)
        assert error["data"]["kind"]
    assert bridge.call("workflow/status", **ours) == before
    assert len(bridge.call("workflow/list")["workflows"]) == len(model.requests) == 1


def test_a_line_written_the_windows_way_is_read(bridge):
    bridge.write(b"\xef\xbb\xbf" + request("workflow/list") + b"\r\n\r")
    assert bridge.result(7) == {"workflows": []}


def test_no_git(env, spawn, repo, tmp_path):
    env["PATH"] = str(tmp_path / "empty")
    bridge = spawn()
    error = refusal(bridge, "workflow/start", cwd=str(repo.path), task="t")
    assert (error.kind, "git" in str(error)) == ("git_unavailable", True)
    assert bridge.call("workflow/list") == {"workflows": []}


@pytest.mark.real_codex
def test_no_login(env, spawn, model, repo):
    config = Path(env["CODEX_HOME"], "config.toml")
    config.write_text(
        config.read_text().replace('name = "scripted"', 'name = "scripted"\nrequires_openai_auth = true')
    )
    repo.write("a.py", "x = 1\n")
    bridge = spawn()
    for method, params in [("start", {"task": "t"}), ("reviewOnly", {"implementationSummary": "x"})]:
        error = refusal(bridge, f"workflow/{method}", cwd=str(repo.path), **params)
        assert (error.kind, "codex-workflow login" in str(error)) == ("not_logged_in", True)
    assert bridge.call("workflow/list") == {"workflows": []} and not model.requests


def test_bad_settings_are_reported_by_each_call(env, spawn):
    env["CODEX_WORKFLOW_MAX_REVIEW_CYCLE"] = "5"
    bridge = spawn()
    assert bridge.call("initialize", protocolVersion="2025-11-25")["instructions"]
    for _ in range(2):
        error = refusal(bridge, "workflow/list")
        assert (error.kind, "max_review_cycles" in str(error)) == ("invalid_settings", True)


def test_starting_only_answers(env, bridge):
    bridge.call("initialize", protocolVersion="2025-11-25")
    assert len(bridge.call("tools/list")["tools"]) == 11
    assert not Path(env["CODEX_WORKFLOW_HOME"]).exists()
    assert not psutil.Process(bridge.process.pid).children()


@needs_modes
def test_state_is_private(env, bridge):
    bridge.call("workflow/list")
    state = Path(env["CODEX_WORKFLOW_HOME"])
    assert stat.S_IMODE(state.stat().st_mode) == 0o700
    assert {stat.S_IMODE(file.stat().st_mode) for file in state.glob("store.*")} == {0o600}


def test_requests_piped_in_are_answered_before_exit(command):
    done = command("serve", stdin=request("workflow/list").decode())
    assert (done.returncode, json.loads(done.stdout)["result"]) == (0, {"workflows": []})
