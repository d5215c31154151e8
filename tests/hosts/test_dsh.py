"""The real DeepSeek Harness, with the plugin as `install` leaves it."""

import json
import os
import shlex
import socket
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import codex_cli_bin
import psutil
import pytest

from codex_workflow.testing.answers import finding, met, plan_answer, reply_answer, review_answer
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
from tests.hosts.steering import steer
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

    def prompt(self, session, text="go"):
        return self.begin("session/prompt", sessionId=session, prompt=[{"type": "text", "text": text}])

    def wait_for_update(self, **fields):
        while not fields.items() <= self.notification("session/update")["update"].items():
            pass


@pytest.fixture
def open_editor(install, host_env, repo):
    program = find_host("dsh")
    install("dsh")

    def start(*args):
        client = stack.enter_context(Editor(host_env, (program, "acp", *args), cwd=repo.path.parent))
        stack.callback(kill_tree, client.process)
        client.call("initialize", protocolVersion=1, clientCapabilities={})
        return client

    with ExitStack() as stack:
        yield start


@pytest.fixture
def editor(open_editor):
    return open_editor()


def patch_adding(plugin, folder, **config):
    patch = folder / "patch.yml"
    patch.write_text(json.dumps([{"insert": [{"id": "test", "name": str(plugin), "config": config}]}]))
    return patch


def bridge_of(host):
    [process] = children_running(host, "serve")
    return process


def test_the_host_led_loop_passes_after_a_nudge(dsh, agent, model, repo):
    repo.write(".codex-workflow.toml", 'auto_trigger = "always"\n')
    host = dsh("headless", "go")
    step = agent.next()
    ours = {name: tool["input_schema"] for name, tool in step.tools.items() if "codex_workflow" in name}
    assert len(ours) == 11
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
    assert "Read-only file system" in step.news and "This change passed review" in step.news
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
    plugin, log = tmp_path / "recorder.mjs", tmp_path / "events"
    plugin.write_text(RECORDER)
    patch = patch_adding(plugin, tmp_path, file=str(log))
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
    agent.next().call("status", detail="full")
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


class AtThePage:
    """The person in `steer`. `page.mjs` makes for them the calls that dsh's web page makes."""

    def __init__(self, editor, repo, stream):
        self._editor, self._repo, self._stream = editor, repo, stream
        self.session = editor.open(repo)
        self.seen = []

    def send(self, **message):
        print(json.dumps({"session": self.session, **message}), file=self._stream, flush=True)

    def receive(self, kind):
        while kind not in (message := json.loads(self._stream.readline())):
            self.seen.append(message)
        return message[kind]

    def wait_until_idle(self):
        self.send(whenIdle=True)
        self.receive("idle")

    def invoke(self, command, words):
        self.send(command=f"/codex-{command} {words}")

    def ready(self, step):
        return step

    def begin_afresh(self, words):
        self.wait_until_idle()
        self.session = self._editor.open(self._repo)
        self._editor.prompt(self.session, words)

    def decide(self, yes):
        question = self.receive("question")
        self.send(choose=question["options"][yes]["label"])
        return f"{question['question']}\n{question['detail']}"


@pytest.fixture
def person(open_editor, repo, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        patch = patch_adding(Path(__file__).with_name("page.mjs"), tmp_path, port=server.getsockname()[1])
        editor = open_editor("--patch", patch)
        with server.accept()[0] as connection, connection.makefile("rw", encoding="utf-8") as stream:
            connection.settimeout(GIVE_UP_SECONDS)
            yield AtThePage(editor, repo, stream)


def test_a_person_steers_a_workflow_and_questions_its_children(person, agent, model, repo, bridge):
    steer(person, agent, model, repo, bridge).say()
    person.wait_until_idle()
    children = {seen["model"].split("/")[0]: seen["child"] for seen in person.seen if "child" in seen}

    for role, taught in (("reviewer", "Empty input crashes"), ("planner", "Put mean() in stats.py.")):
        model.enqueue(reply_answer(f"So says the {role}."))
        person.send(write="Are you sure?", child=children[role])
        assert person.receive("said") == [children[role], f"So says the {role}."]
        assert "Are you sure?" in model.requests[-1].prompt and taught in str(model.requests[-1].body)
        assert person.receive("mainTurn") == {"steps": 0}


def test_a_plan_survives_a_restart_and_with_nobody_to_ask_nothing_is_accepted(dsh, agent, model, repo):
    repo.write(".codex-workflow.toml", "max_review_cycles = 1\n")
    model.enqueue(plan_answer(), review_answer(findings=[finding()], criteria=met("C1")), {"conflicts": []})
    host = dsh("headless", "go")
    agent.next().call("start", task=PLAN["task"])
    ours = {"workflowId": agent.next().result["id"]}
    bridge = bridge_of(host)
    bridge.parent().kill()
    assert not psutil.wait_procs([bridge], GIVE_UP_SECONDS)[1]

    host = dsh("headless", "go on", more_env={"DSH_PERMISSION_MODE": "danger-full-access"})

    step = agent.next()
    assert f"codex_workflow_resume with workflowId {ours['workflowId']}" in step.news
    step.call("resume", **ours)
    step = agent.next()
    repo.write("stats.py", "broken\n")
    step.call("review", **ours, implementationSummary="Added mean")
    agent.next().call("decide", **ours, decision="accept")
    step = agent.next()
    assert f"run `codex-workflow decide {ours['workflowId']} accept`" in step.news
    step.call("status")
    assert agent.next().result["phase"] == "blocked"
