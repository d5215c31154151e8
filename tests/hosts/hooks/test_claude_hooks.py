"""What Claude Code's hooks allow and offer, at the edges that a real session seldom reaches."""

import json
import os
import subprocess
import sys

import pytest

from codex_workflow.testing.answers import plan_answer, review_answer
from tests.support.agent_model import GIVE_UP_SECONDS
from tests.support.host_flows import PLAN

pytestmark = pytest.mark.memory_codex


@pytest.fixture
def hook(env, repo):
    """Returns what the hook answered. Only a listener may load anything slow."""

    def run(name, session, **fields):
        done = subprocess.run(
            (sys.executable, "-X", "importtime", "-m", "codex_workflow", "hook", name),
            input=json.dumps({"session_id": session, "cwd": str(repo.path), **fields}),
            env=env | {"CLAUDE_CODE_SESSION_ATTENDED": "1", "CLAUDE_PID": str(os.getpid())},
            capture_output=True,
            text=True,
            check=True,
            timeout=GIVE_UP_SECONDS,
        )
        assert "codex-workflow hook:" not in done.stderr
        assert not {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()} & {
            "trio",
            "pydantic",
        }
        return json.loads(done.stdout)["hookSpecificOutput"] if done.stdout else {}

    return run


@pytest.fixture
def allows(hook):
    def ask(session, tool, **arguments):
        name = f"mcp__plugin_codex-workflow_codex__codex_workflow_{tool}"
        return "permissionDecision" in hook("pre-tool-use", session, tool_name=name, tool_input=arguments)

    return ask


def test_an_approval_and_an_offer_go_with_their_workflow(hook, allows, bridge, model, repo):
    assert not allows("old", "resume") and not hook("session-start", "old")
    model.enqueue(plan_answer())
    ours = {
        "workflowId": bridge.call("workflow/start", sessionId="old", cwd=str(repo.path), task="Add")["id"]
    }
    assert allows("old", "review", **ours) and allows("old", "status")
    assert not (allows("old", "start", **ours) or allows("old", "review_only"))
    assert not (allows("new", "resume", **ours) or hook("session-start", "new"))

    hook("session-end", "old")
    hook("listen", "old", hook_event_name="Stop")  # a `/clear` that was typed ahead has overtaken it

    assert ours["workflowId"] in hook("session-start", "new")["additionalContext"]
    assert allows("new", "resume", **ours)
    assert not hook("session-start", "old")  # as on `--continue`
    assert not (allows("new", "resume", **ours) or hook("session-start", "new"))


def test_a_dispatched_plan_is_approved_only_by_its_first_submission(allows, bridge, model, repo):
    bridge.call("session/attach", sessionId="s", cwd=str(repo.path))
    ours = {"workflowId": bridge.call("workflow/dispatch", cwd=str(repo.path), **PLAN)["id"]}
    assert not (allows("s", "submit", **ours) or allows("s", "resume"))
    repo.write("stats.py", "done\n")
    model.enqueue(review_answer())
    bridge.call("workflow/submit", sessionId="s", **ours, implementationSummary="Done", waitSeconds=600)
    assert allows("s", "submit", **ours)
