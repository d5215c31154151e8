"""What a host gets from `serve` alone, and from the JavaScript client that our plugins share."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codex_workflow.hosts import javascript
from codex_workflow.testing.answers import plan_answer
from codex_workflow.testing.client import SERVE, Refused
from codex_workflow.testing.model import Hold
from codex_workflow_protocol.envelope import parse
from tests.support.hosts import missing

pytestmark = pytest.mark.memory_codex

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}}


def test_our_commands_are_prompts(bridge):
    assert "prompts" in bridge.call("initialize", **HELLO)["capabilities"]
    listed = {prompt["name"]: prompt["arguments"] for prompt in bridge.call("prompts/list")["prompts"]}
    assert listed.keys() == {"plan", "review", "amend", "ask", "status"} and listed["status"] == []

    def text(**more):
        [message] = bridge.call("prompts/get", name="plan", **more)["messages"]
        return message["content"]["text"]

    assert text().startswith("Call codex_workflow_start") and "$ARGUMENTS" not in text()
    assert text(arguments={listed["plan"][0]["name"]: "Add mean"}) == f"{text()}\n\nAdd mean"
    for wrong in ({"name": "nothing"}, {"name": "plan", "arguments": ["x"]}):
        with pytest.raises(Refused) as refused:
            bridge.call("prompts/get", **wrong)
        assert refused.value.kind == "invalid_params"


@pytest.mark.parametrize("flag", ["--no-prompts", "--dispatcher"])
def test_a_host_that_has_no_use_for_prompts_gets_none(spawn, flag):
    assert "prompts" not in spawn(flag).call("initialize", **HELLO)["capabilities"]


def test_geminis_own_argument_and_half_an_emoji_do_not_fail_a_call(bridge, model, repo):
    bridge.call("initialize", **HELLO)
    model.enqueue(plan_answer())
    arguments = {"cwd": str(repo.path), "task": "Add 😀 and \ud83d", "wait_for_previous": True}
    result = bridge.call("tools/call", name="codex_workflow_start", arguments=arguments)
    assert result["structuredContent"]["phase"] == "executing"
    assert "Add 😀 and \ufffd" in model.requests[0].prompt


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(["\\", "ud83d", "\ud83d", "\ude00", "\ud7ff", '"', "é"])).map("".join))
def test_only_half_a_character_is_replaced(text):
    call = parse(json.dumps({"jsonrpc": "2.0", "method": text}).encode())
    assert call.method == text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def test_a_call_waits_as_long_as_the_host_allows(spawn, model, repo):
    host = spawn("--wait", "0")
    host.call("initialize", **HELLO)
    model.enqueue(Hold(plan_answer()))
    result = host.call(
        "tools/call", name="codex_workflow_start", arguments={"cwd": str(repo.path), "task": "Add"}
    )
    assert result["structuredContent"]["processState"] == "running"


INTERRUPTING_HOST = """
const [client, command, ...args] = JSON.parse(process.argv[1])
const { Bridge } = await import(client)
const bridge = new Bridge({ command, args }, { started() {}, notified() {}, exited() {} })
const turn = new AbortController()
const during = bridge.call('workflow/status', { sessionId: 's', waitSeconds: 600 }, turn.signal)
turn.abort({ kind: 'user' })
const after = bridge.call('workflow/status', { sessionId: 's' }, turn.signal)
for (const { reason } of await Promise.allSettled([during, after])) console.log(String(reason))
await bridge.close()
"""


def test_an_interrupted_call_fails_in_plain_words(env):
    """dsh aborts a call with a plain object, and shows its agent whatever the call then throws."""
    node = shutil.which("node") or missing("node is not installed")
    client = Path(javascript.__file__).with_name("bridge.mjs").as_uri()
    argv = (node, "--input-type=module", "-e", INTERRUPTING_HOST, json.dumps([client, *SERVE]))
    said = subprocess.run(argv, env=env, capture_output=True, text=True, check=True).stdout
    assert said.count("Error: The call was interrupted.") == 2
