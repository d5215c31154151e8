"""The Codex-led flow from the command line."""

import json
import shlex
import subprocess

import pytest

from codex_workflow.codex.link import codex_command
from codex_workflow.store.store import Store
from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.model import HttpError, Shell
from tests.support.commands import FIXED, PROGRAM, parsed
from tests.support.limits import needs_sandbox

pytestmark = pytest.mark.memory_codex

PLAN = "# 加一个 mean\n\n1. Add it.\n"


@pytest.fixture
def agent(bridge, repo):
    bridge.call("session/attach", sessionId="agent", cwd=str(repo.path))
    return bridge


def test_a_plan_on_stdin_reaches_the_live_session_once(command, agent, env, existing_state):
    env["CODEX_THREAD_ID"] = "thread-7"
    assert "agent in " in command("sessions").stdout
    windows = "\ufeff" + PLAN.replace("\n", "\r\n")
    view = parsed(command("dispatch", "--request-id", "r1", "--json", stdin=windows))
    assert (view["sessionId"], view["title"], view["planMarkdown"]) == ("agent", "加一个 mean", PLAN)
    assert agent.notification("session/message", kind="plan")["workflowId"] == view["id"]
    store = Store(existing_state)
    assert store.records.get(view["id"]).dispatch.thread_id == "thread-7"
    store.close()

    assert view["id"] in command("dispatch", "--request-id", "r1", stdin=PLAN).stdout
    conflict = parsed(command("dispatch", "--request-id", "r1", "--json", stdin="Other"), 2)
    assert conflict["error"]["kind"] == "request_conflict"
    assert command("queue").stdout.splitlines()[1].split() == [view["id"], "plan", "agent"]


def test_a_json_payload_in_a_file(command, agent, tmp_path):
    payload = tmp_path / "payload.json"
    fields = {"task": "Add mean", "planMarkdown": PLAN, "assumptions": ["Floats"], "criteria": ["Replaced"]}
    payload.write_text(json.dumps(fields, indent=2, ensure_ascii=False), encoding="utf-8-sig", newline="\r\n")
    view = parsed(command("dispatch", payload, "--criterion", "It is tested", "--json"))
    assert (view["title"], view["assumptions"]) == ("Add mean", ["Floats"])
    assert [criterion["text"] for criterion in view["criteria"]] == ["It is tested"]


@pytest.mark.parametrize(
    ("stdin", "words"),
    [
        (PLAN, "No session is live"),
        ("\n", "Standard input is empty"),
        ('{"task": ', "not JSON"),
        ('```json\n{"planMarkdown": "x"}\n```', "not JSON"),
        ('{"task": "x"}', "the plan: Field required"),
        ('{"planMarkdown": "x", "asumptions": []}', "asumptions: there is no such field"),
    ],
)
def test_refusals_name_the_cause(command, stdin, words):
    done = command("dispatch", stdin=stdin)
    assert done.returncode == 2 and words in done.stderr


def test_retry_runs_a_failed_submission_and_its_session_hears(command, begin, agent, model, repo, tmp_path):
    (plan := tmp_path / "plan.md").write_text(PLAN, encoding="utf-8")
    waiting = begin("dispatch", str(plan), "--wait")
    key = agent.notification("session/message", kind="plan")["workflowId"]
    assert "no submission to retry" in command("retry", key).stderr

    repo.write("stats.py", FIXED)
    model.enqueue(HttpError(400), review_answer())
    agent.call("workflow/submit", sessionId="agent", workflowId=key, implementationSummary="Done")
    agent.notification("session/message", kind="notice")
    assert [s["submissionState"] for s in parsed(command("queue", "--json"))["submissions"]] == ["failed"]

    assert parsed(command("retry", key[:4], "--json"))["phase"] == "passed"
    assert "passed" in agent.notification("session/message", kind="verdict")["text"]
    assert "Passed" in waiting.communicate()[0] and waiting.returncode == 0


@pytest.mark.real_codex
@needs_sandbox
def test_inside_the_real_sandbox_it_points_to_the_dispatcher(agent, model, repo, env):
    model.enqueue(Shell(f"echo Plan | {shlex.join(PROGRAM)} dispatch", {"yield_time_ms": 30_000}), "Done.")
    codex = [*codex_command(None), "exec", "--sandbox", "read-only", "Dispatch it."]
    subprocess.run(codex, cwd=repo.path, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    [said] = model.requests[-1].tool_outputs
    assert "inside Codex's sandbox" in said and "serve --dispatcher" in said
