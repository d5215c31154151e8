"""The real DeepSeek Harness, with the plugin as `install` leaves it."""

import json
import os
import shlex
import sys
import tempfile
from pathlib import Path

import codex_cli_bin
import psutil
import pytest

from codex_workflow.testing.answers import finding, plan_answer, review_answer
from codex_workflow.testing.client import Client
from codex_workflow.testing.model import Commentary, Hold
from tests.hosts.agent_model import GIVE_UP_SECONDS
from tests.hosts.flows import (
    NUDGE,
    PLAN,
    assert_ends,
    children_running,
    eventually,
    kill_tree,
    loop_with_an_early_stop,
    submit_held,
)
from tests.support.git import Repo
from tests.support.hosts import find_host


@pytest.fixture
def dsh(install, launch):
    program = find_host("dsh")
    install("dsh")
    return lambda *args, **options: launch(program, *args, **options)


class Editor(Client):
    """Drives several sessions of one dsh, over the Agent Client Protocol."""

    def open(self, repo):
        return self.call("session/new", cwd=str(repo.path), mcpServers=[])["sessionId"]

    def prompt(self, session):
        return self.begin("session/prompt", sessionId=session, prompt=[{"type": "text", "text": "go"}])

    def wait_for_update(self, **fields):
        while not fields.items() <= self.notification("session/update")["update"].items():
            pass


@pytest.fixture
def editor(install, host_env, repo):
    program = find_host("dsh")
    install("dsh")
    with Editor(host_env, (program, "acp"), cwd=repo.path.parent) as client:
        client.call("initialize", protocolVersion=1, clientCapabilities={})
        yield client
        kill_tree(client.process)


def bridge_of(host):
    [process] = children_running(host, "serve")
    return process


def test_the_host_led_loop_passes_after_a_nudge(dsh, agent, model, repo):
    repo.write(".codex-workflow.toml", 'auto_trigger = "always"\n')
    host = dsh("headless", "go")
    step = agent.next()
    ours = {name: tool["input_schema"] for name, tool in step.tools.items() if "codex_workflow" in name}
    assert len(ours) == 9
    assert not any({"sessionId", "cwd"} & schema["properties"].keys() for schema in ours.values())
    assert "before any change to behaviour" in step.everything
    bridge = bridge_of(host)

    view = loop_with_an_early_stop(step, agent, model, repo)

    assert not view["sessionId"].startswith("workspace:")
    assert_ends(host, agent)
    assert not psutil.wait_procs([bridge], GIVE_UP_SECONDS)[1]


@pytest.fixture
def state(env):
    """Not in /tmp, of which dsh's sandbox has its own."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        env["CODEX_WORKFLOW_HOME"] = folder
        yield shlex.quote(folder)


def test_the_agents_commit_passes_the_hook_once_it_is_reviewed(state, dsh, agent, model, repo, host_env):
    """dsh's sandbox, in which the state folder is read-only, takes bubblewrap. Codex brings one."""
    host_env["PATH"] += os.pathsep + str(Path(codex_cli_bin.__file__).with_name("codex-resources"))
    verify = f"CODEX_WORKFLOW_HOME={state} {shlex.quote(sys.executable)} -m codex_workflow verify --staged"
    repo.write(".git/hooks/pre-commit", f"#!/bin/sh\n{verify}\n").chmod(0o755)
    repo.write("stats.py", "done\n")
    commit = "git add -A && git -c user.name=Agent -c user.email=agent@example.com commit -m Mean"
    model.enqueue(review_answer())
    host = dsh("headless", "go")
    agent.next().use("bash", command=commit, description="Commit")
    step = agent.next()
    assert "no passing review" in step.news
    step.call("review_only", implementationSummary="Added mean")
    agent.next().use("bash", command=f"touch {state}/x; {commit}", description="Commit")
    step = agent.next()
    assert "Read-only file system" in step.news and "This content passed review" in step.news
    step.say()
    assert_ends(host, agent)
    assert "Mean" in repo.git("log", "-1", "--format=%s")


def test_a_dispatched_plan_is_submitted_and_its_verdict_wakes_once(dsh, agent, model, repo, bridge, command):
    host = dsh("headless", "wait")
    step = agent.next()
    sent = bridge.call("workflow/dispatch", cwd=str(repo.path), **PLAN)
    eventually(lambda: not json.loads(command("queue", "--json").stdout)["messages"])
    step.say()
    step = agent.next()
    assert PLAN["planMarkdown"] in step.news

    submit_held(step, model, repo, sent["id"]).release()

    step = agent.next()  # had submit not ended the turn, this would be the request with its result alone
    assert "phase: passed" in step.news and NUDGE not in step.history
    assert step.history.count("phase: passed") == step.history.count("sent you a plan") == 1
    step.say()
    assert_ends(host, agent)
    assert bridge.call("workflow/outcome", workflowId=sent["id"])["submissionState"] == "delivered"


RECORDER = """
import { appendFileSync } from 'node:fs'
export function apply(ctx, { file }) {
  ctx.on('session/event', ({ header }, { type, data }) => {
    appendFileSync(file, JSON.stringify([`${header.origin ?? 'main'} ${type}`, data]) + '\\n')
  })
}
"""


def test_a_reviewer_shows_as_a_child_conversation(dsh, agent, model, repo, tmp_path):
    plugin, patch, log = tmp_path / "recorder.mjs", tmp_path / "patch.yml", tmp_path / "events"
    plugin.write_text(RECORDER)
    patch.write_text(
        json.dumps([{"insert": [{"id": "r", "name": str(plugin), "config": {"file": str(log)}}]}])
    )
    repo.write("stats.py", "done\n")
    note = finding(severity="low", title="In __init__", body="See `a_b` and ![x](y.png).")
    model.enqueue([Commentary("Checking *args."), review_answer(summary="Fine.", findings=[note])])
    host = dsh("headless", "--patch", patch, "go")
    agent.next().call("review_only", implementationSummary="Added mean")
    agent.next().say()
    assert_ends(host, agent)

    events = dict(map(json.loads, log.read_text("utf-8").splitlines()))
    assert "Codex Reviewer" in json.dumps([data for name, data in events.items() if name.startswith("main ")])
    [block] = events["subagent assistant/message"]["message"]["content"]
    activity, result = block["text"].split("\n---\n\n")
    assert activity == "- Reviewing 1 file.\n- Checking \\*args.\n"
    assert result.startswith("Fine.\n\nF1")
    assert result.endswith("In \\_\\_init\\_\\_  \nSee `a_b` and !\u200b[x](y.png).")


def test_a_killed_bridge_is_restarted_and_finishes_the_submission(editor, agent, model, repo, bridge):
    editor.open(repo)
    sent = bridge.call("workflow/dispatch", cwd=str(repo.path), **PLAN)
    submit_held(agent.next(), model, repo, sent["id"])
    editor.wait_for_update(status="completed")
    model.enqueue(review_answer())

    bridge_of(editor.process).kill()

    step = agent.next()
    assert "phase: passed" in step.news and step.history.count("sent you a plan") == 1
    step.say()


def test_stopping_a_turn_stops_the_planner(editor, agent, model, repo):
    hold = Hold()
    model.enqueue(hold, plan_answer())
    session = editor.open(repo)
    prompt = editor.prompt(session)
    agent.next().call("start", task=PLAN["task"])
    assert hold.arrived.wait(GIVE_UP_SECONDS)

    editor.notify("session/cancel", sessionId=session)

    assert hold.closed.wait(GIVE_UP_SECONDS)
    assert editor.result(prompt)["stopReason"] == "cancelled"
    editor.prompt(session)
    agent.next().call("resume")
    assert agent.next().result["phase"] == "executing"


def test_two_sessions_in_different_folders_do_not_mix(editor, agent, model, repo, bridge, tmp_path):
    other = Repo.create(tmp_path / "other project")
    first, second = editor.open(repo), editor.open(other)
    model.enqueue(plan_answer())
    prompt = editor.prompt(first)
    agent.next().call("start", task=PLAN["task"], sessionId=second, cwd=str(other.path))
    step = agent.next()
    mine = step.result
    assert mine["root"] == str(repo.path)
    step.say()
    editor.result(prompt)
    repo.write("stats.py", "unreviewed\n")

    sent = bridge.call("workflow/dispatch", cwd=str(other.path), **PLAN)

    step = agent.next()
    assert sent["id"] in step.news and mine["id"] not in step.history
    assert sent["sessionId"] != mine["sessionId"]
    step.call("status", workflowId=mine["id"])
    step = agent.next()
    assert step.result["error"]["kind"] == "not_found"
    step.call("status")
    assert agent.next().result["id"] == sent["id"]


def test_a_bridge_that_cannot_start_does_not_trap_the_agent(dsh, agent, home, tmp_path):
    patch = home / ".dsh" / "cordis.patch.yml"
    row = json.loads(patch.read_text().removeprefix("- "))
    row["insert"][0]["config"]["command"] = str(tmp_path / "gone")
    patch.write_text(json.dumps([row]))
    host = dsh("headless", "go")
    agent.next().say()
    assert_ends(host, agent)
