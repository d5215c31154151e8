"""The TypeScript client, the inspector and Codex, each as an MCP host."""

import json
import subprocess

import pytest
from codex_cli_bin import bundled_codex_path

from codex_workflow.testing.answers import plan_answer, review_answer
from codex_workflow.testing.model import Hold, ToolCall
from tests.support.agent_model import GIVE_UP_SECONDS
from tests.support.host_flows import PLAN
from tests.support.hosts import HOSTS, find_host

TYPESCRIPT_HOST = """
import { Client } from '@modelcontextprotocol/client'
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio'
const [server, mode, cwd] = JSON.parse(process.argv[1])
const client = new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode } })
await client.connect(new StdioClientTransport(server))
const { tools } = await client.listTools()
const result = await client.callTool({ name: 'codex_workflow_start', arguments: { cwd, task: 'Add mean' } })
const version = client.getNegotiatedProtocolVersion()
console.log(JSON.stringify([version, tools.length, result.structuredContent.phase]))
await client.close()
"""


@pytest.fixture
def settings(install, home):
    install("cursor")
    return home / ".cursor" / "mcp.json"


def output_of(process):
    output, _ = process.communicate(timeout=GIVE_UP_SECONDS)
    assert process.returncode == 0
    return json.loads(output)


@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_the_typescript_client_lists_and_calls(settings, launch, model, repo, mode, version):
    find_host("mcp-client")
    model.enqueue(plan_answer())
    server = json.loads(settings.read_text())["mcpServers"]["codex-workflow"]
    argv = ("--input-type=module", "-e", TYPESCRIPT_HOST, json.dumps([server, mode, str(repo.path)]))
    assert output_of(launch("node", *argv, cwd=HOSTS, stdout=subprocess.PIPE)) == [version, 11, "executing"]


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_the_strict_inspector_lists_and_calls(settings, launch, model, repo, era):
    def inspect(method, *more):
        server = ("--config", settings, "--server", "codex-workflow", "--protocol-era", era)
        argv = (find_host("mcp-inspector"), "--cli", *server, "--method", method, *more)
        return output_of(launch(*argv, stdout=subprocess.PIPE))

    assert len(inspect("tools/list", "--strict")["tools"]) == 11
    model.enqueue(plan_answer())
    call = ("--tool-name", "codex_workflow_start", "--tool-arg", f"cwd={repo.path}", "task=Add mean")
    assert inspect("tools/call", *call)["structuredContent"]["phase"] == "executing"


@pytest.mark.extended
def test_codex_dispatches_a_plan_and_reads_the_outcome(install, launch, env, model, repo, bridge):
    install("codex")
    bridge.call("session/attach", sessionId="worker", cwd=str(repo.path))
    plan = json.dumps(PLAN | {"cwd": str(repo.path)})
    script = f"""
        const sent = await tools.mcp__codex_workflow__codex_workflow_dispatch({plan})
        store('id', sent.structuredContent.id)
    """
    wait = "text(await tools.mcp__codex_workflow__codex_workflow_outcome({workflowId: load('id')}))"
    waiting = Hold(ToolCall("exec", f'// @exec: {{"yield_time_ms": 120000}}\n{wait}'))
    model.enqueue(ToolCall("exec", f'// @exec: {{"yield_time_ms": 120000}}\n{script}'), waiting)
    codex = launch(
        bundled_codex_path(),
        *("exec", "--sandbox", "read-only", "-c", "mcp_servers.codex-workflow.required=true", "Hand it over"),
        more_env={"CODEX_HOME": env["CODEX_HOME"]},
    )
    assert waiting.arrived.wait(GIVE_UP_SECONDS)
    assert bridge.call("workflow/list")["workflows"], model.requests[-1].tool_outputs

    message = bridge.notification("session/message", kind="plan")
    assert PLAN["planMarkdown"] in message["text"]
    repo.write("stats.py", "done\n")
    model.enqueue(review_answer(), "It passed.")
    waiting.release()
    bridge.call(
        "workflow/submit", sessionId="worker", workflowId=message["workflowId"], implementationSummary="Done"
    )

    assert codex.wait(GIVE_UP_SECONDS) == 0
    assert "The work passed its review" in model.requests[-1].tool_outputs[-1]
