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

from codex_workflow.testing.answers import finding, met, plan_answer, reply_answer, review_answer, statuses
from codex_workflow.testing.client import Client
from codex_workflow.testing.model import Commentary, Hold
from tests.support.agent_model import GIVE_UP_SECONDS
from tests.support.git import Repo
from tests.support.host_flows import (
    COMMIT,
    NUDGE,
    PLAN,
    assert_ends,
    assert_has_recap,
    children_running,
    edit_and_be_nudged,
    eventually,
    fail_a_review,
    fix_and_pass,
    kill_tree,
    loop_with_an_early_stop,
    plan_in_three_parts,
    submit_held,
)
from tests.support.host_steering import steer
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


def test_the_host_led_loop_passes_after_a_nudge(dsh, agent_model, model, repo):
    repo.write(".codex-workflow.toml", 'auto_trigger = "always"\n')
    host = dsh("headless", "go")
    step = agent_model.next()
    ours = {name: tool["input_schema"] for name, tool in step.tools.items() if "codex_workflow" in name}
    assert len(ours) == 11
    assert not any({"sessionId", "cwd"} & schema["properties"].keys() for schema in ours.values())
    assert "before any change to behaviour" in step.everything
    bridge = bridge_of(host)

    view = loop_with_an_early_stop(step, agent_model, model, repo)

    assert not view["sessionId"].startswith("workspace:")
    assert_ends(host, agent_model)
    assert not psutil.wait_procs([bridge], GIVE_UP_SECONDS)[1]


@pytest.fixture
def state(env):
    """Not in /tmp, of which dsh's sandbox has its own."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        env["CODEX_WORKFLOW_HOME"] = folder
        yield shlex.quote(folder)


def test_the_agents_commit_passes_the_hook_once_it_is_reviewed(
    state, dsh, agent_model, model, repo, host_env
):
    """dsh's sandbox, in which the state folder is read-only, takes bubblewrap. Codex brings one."""
    host_env["PATH"] += os.pathsep + str(Path(codex_cli_bin.__file__).with_name("codex-resources"))
    verify = f"CODEX_WORKFLOW_HOME={state} {shlex.quote(sys.executable)} -m codex_workflow verify --staged"
    repo.write(".git/hooks/pre-commit", f"#!/bin/sh\n{verify}\n").chmod(0o755)
    repo.write("stats.py", "done\n")
    model.enqueue(review_answer())
    host = dsh("headless", "go")
    agent_model.next().use("bash", command=COMMIT, description="Commit")
    step = agent_model.next()
    assert "no passing review" in step.news
    step.call("review_only", implementationSummary="Added mean")
    agent_model.next().use("bash", command=f"touch {state}/x; {COMMIT}", description="Commit")
    step = agent_model.next()
    assert "Read-only file system" in step.news and "This change passed review" in step.news
    step.say()
    assert_ends(host, agent_model)
    assert "Mean" in repo.git("log", "-1", "--format=%s")


def test_a_plan_of_three_parts_lands_as_three_gated_commits(dsh, install, agent_model, model, repo):
    def commit(step):
        step.use("bash", command=COMMIT, description="Commit")

    install("pre-commit")
    host = dsh("headless", "go", more_env={"DSH_PERMISSION_MODE": "danger-full-access"})
    plan_in_three_parts(agent_model.next(), agent_model, model, repo, commit)
    assert_ends(host, agent_model)


def subagent_and_main(agent_model):
    """Their next steps, which dsh sends in either order."""
    return sorted((agent_model.next(), agent_model.next()), key=lambda each: "started subagent" in each.news)


def test_a_subagent_is_held_to_its_parents_plan_and_gets_the_verdict_and_the_nudge(
    dsh, agent_model, model, repo
):
    unmet = review_answer(verdict="changes_requested", criteria=statuses("unmet", "C1"))
    model.enqueue(plan_answer(), unmet, review_answer(criteria=met("C1")))
    host = dsh("headless", "go")
    agent_model.next().call("start", task=PLAN["task"])
    main = agent_model.next()
    plan = main.result["id"]
    main.use("subagent", description="Helper", prompt="Do the work.")
    step, main = subagent_and_main(agent_model)
    assert "Do the work." in step.news and f"codex-workflow {plan}" in step.news
    repo.write("stats.py", "half\n")
    step.call("review_only", implementationSummary="Added mean")
    step = agent_model.next()
    assert (step.result["id"], step.result["phase"]) == (plan, "fixing")
    step.say()
    step = agent_model.next()
    assert NUDGE in step.news and "Do the work." in step.history
    repo.write("stats.py", "whole\n")
    step.call("submit", workflowId=plan, implementationSummary="Finished")
    step = agent_model.next()
    assert step.result["phase"] == "passed"
    main.say("Waiting.")
    step.say()
    main = agent_model.next()
    assert NUDGE not in main.history and "phase: passed" not in main.history
    main.say()
    assert_ends(host, agent_model)


def test_a_subagent_that_makes_a_worktree_passes_its_part_there(dsh, agent_model, model, repo, tmp_path):
    """Worktrees are an experimental plugin of dsh's."""
    plugins = [
        {"id": name, "name": f"@deepseek-ai/dsh-experimental-{name}"}
        for name in ("worktree", "tool-worktree")
    ]
    (patch := tmp_path / "patch.yml").write_text(json.dumps([{"insert": plugins}]))
    model.enqueue(plan_answer(), review_answer(criteria=statuses("later", "C1")))
    dsh("headless", "--patch", patch, "go", more_env={"DSH_PERMISSION_MODE": "danger-full-access"})
    agent_model.next().call("start", task=PLAN["task"])
    main = agent_model.next()
    plan = main.result["id"]
    main.use("subagent", description="Helper", prompt="Do your part.")
    step, main = subagent_and_main(agent_model)
    main.say("Waiting.")
    step.use("create_worktree", name="part")
    step = agent_model.next()
    folder = Path(repo.git("for-each-ref", "--format=%(worktreepath)", "refs/heads/part"))
    (folder / "stats.py").write_text("done\n")
    step.say()
    step = agent_model.next()
    assert f"in {folder}: {NUDGE}" in step.news
    step.call("review", workflowId=plan, implementationSummary="My part")
    step = agent_model.next()
    assert step.result["phase"] == "passed" and step.result["id"] != plan
    step.say()
    agent_model.next().call("status")
    main = agent_model.next()
    assert [(loop["root"], loop["outcome"]) for loop in main.result["otherLoops"]] == [
        (str(folder), "passed")
    ]
    assert NUDGE not in main.history


def test_review_before_stop_nudges_an_agent_that_never_called_us(dsh, agent_model, repo):
    repo.write(".codex-workflow.toml", "review_before_stop = true\n")
    host = dsh("headless", "go")
    edit_and_be_nudged(agent_model, repo)
    assert_ends(host, agent_model)


def test_a_dispatched_plan_is_submitted_and_its_verdict_wakes_once(
    dsh, agent_model, model, repo, bridge, command
):
    host = dsh("headless", "wait")
    step = agent_model.next()
    sent = bridge.call("workflow/dispatch", cwd=str(repo.path), **PLAN)
    eventually(lambda: not json.loads(command("queue", "--json").stdout)["messages"])
    step.say()
    step = agent_model.next()
    assert PLAN["planMarkdown"] in step.news

    submit_held(step, model, repo, sent["id"]).release()

    step = (
        agent_model.next()
    )  # had submit not ended the turn, this would be the request with its result alone
    assert "phase: passed" in step.news and NUDGE not in step.history
    assert step.history.count("phase: passed") == step.history.count("sent you a plan") == 1
    step.say()
    assert_ends(host, agent_model)
    assert bridge.call("workflow/outcome", workflowId=sent["id"])["submissionState"] == "delivered"


RECORDER = """
import { appendFileSync } from 'node:fs'
export function apply(ctx, { file }) {
  ctx.on('session/event', ({ header }, { type, data }) => {
    appendFileSync(file, JSON.stringify([`${header.origin ?? 'main'} ${type}`, data]) + '\\n')
  })
}
"""


def test_a_reviewer_shows_as_a_child_conversation(dsh, agent_model, model, repo, tmp_path):
    plugin, log = tmp_path / "recorder.mjs", tmp_path / "events"
    plugin.write_text(RECORDER)
    patch = patch_adding(plugin, tmp_path, file=str(log))
    repo.write("stats.py", "done\n")
    note = finding(severity="low", title="In __init__", body="See `a_b` and ![x](y.png).")
    model.enqueue([Commentary("Checking *args."), review_answer(summary="Fine.", findings=[note])])
    host = dsh("headless", "--patch", patch, "go")
    agent_model.next().call("review_only", implementationSummary="Added mean")
    agent_model.next().say()
    assert_ends(host, agent_model)

    events = dict(map(json.loads, log.read_text("utf-8").splitlines()))
    assert "Codex Reviewer" in json.dumps([data for name, data in events.items() if name.startswith("main ")])
    [block] = events["subagent assistant/message"]["message"]["content"]
    activity, result = block["text"].split("\n---\n\n")
    assert activity == "- Reviewing 1 file.\n- Checking \\*args.\n"
    assert result.startswith("Fine.\n\nF1")
    assert result.endswith("In \\_\\_init\\_\\_  \nSee `a_b` and !\u200b[x](y.png).")


def test_a_killed_bridge_is_restarted_and_finishes_the_submission(editor, agent_model, model, repo, bridge):
    editor.open(repo)
    sent = bridge.call("workflow/dispatch", cwd=str(repo.path), **PLAN)
    submit_held(agent_model.next(), model, repo, sent["id"])
    editor.wait_for_update(status="completed")
    model.enqueue(review_answer())

    bridge_of(editor.process).kill()

    step = agent_model.next()
    assert "phase: passed" in step.news and step.history.count("sent you a plan") == 1
    step.say()


def test_stopping_a_turn_stops_the_planner(editor, agent_model, model, repo):
    hold = Hold()
    model.enqueue(hold, plan_answer())
    session = editor.open(repo)
    prompt = editor.prompt(session)
    agent_model.next().call("start", task=PLAN["task"])
    assert hold.arrived.wait(GIVE_UP_SECONDS)

    editor.notify("session/cancel", sessionId=session)

    assert hold.closed.wait(GIVE_UP_SECONDS)
    assert editor.result(prompt)["stopReason"] == "cancelled"
    editor.prompt(session)
    agent_model.next().call("resume")
    assert agent_model.next().result["phase"] == "executing"


def test_two_sessions_in_different_folders_do_not_mix(editor, agent_model, model, repo, bridge, tmp_path):
    other = Repo.create(tmp_path / "other project")
    first, second = editor.open(repo), editor.open(other)
    model.enqueue(plan_answer())
    prompt = editor.prompt(first)
    agent_model.next().call("start", task=PLAN["task"], sessionId=second, cwd=str(other.path))
    agent_model.next().call("status", detail="full")
    step = agent_model.next()
    mine = step.result
    assert mine["root"] == str(repo.path)
    step.say()
    editor.result(prompt)
    repo.write("stats.py", "unreviewed\n")

    sent = bridge.call("workflow/dispatch", cwd=str(other.path), **PLAN)

    step = agent_model.next()
    assert sent["id"] in step.news and mine["id"] not in step.history
    assert sent["sessionId"] != mine["sessionId"]
    step.call("status", workflowId=mine["id"])
    step = agent_model.next()
    assert step.result["error"]["kind"] == "not_found"
    step.call("status")
    assert agent_model.next().result["id"] == sent["id"]


def test_a_bridge_that_cannot_start_does_not_trap_the_agent(dsh, agent_model, home, tmp_path):
    patch = home / ".dsh" / "cordis.patch.yml"
    row = json.loads(patch.read_text().removeprefix("- "))
    row["insert"][0]["config"]["command"] = str(tmp_path / "gone")
    patch.write_text(json.dumps([row]))
    host = dsh("headless", "go")
    agent_model.next().say()
    assert_ends(host, agent_model)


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


def test_a_person_steers_a_workflow_and_questions_its_children(person, agent_model, model, repo, bridge):
    steer(person, agent_model, model, repo, bridge).say()
    person.wait_until_idle()
    children = {seen["model"].split("/")[0]: seen["child"] for seen in person.seen if "child" in seen}

    for role, taught in (("reviewer", "Empty input crashes"), ("planner", "Put mean() in stats.py.")):
        model.enqueue(reply_answer(f"So says the {role}."))
        person.send(write="Are you sure?", child=children[role])
        assert person.receive("said") == [children[role], f"So says the {role}."]
        assert "Are you sure?" in model.requests[-1].prompt and taught in str(model.requests[-1].body)
        assert person.receive("mainTurn") == {"steps": 0}


def test_a_loop_goes_on_after_compaction(person, agent_model, model, repo):
    person.invoke("plan", PLAN["task"])
    step, ours = fail_a_review(agent_model.next(), agent_model, model, repo)
    step.say()
    agent_model.next().say("I was told to stop.")
    person.wait_until_idle()
    person.send(command="/compact")
    agent_model.next().say("Some work was begun.")
    person.receive("commanded")

    person.invoke("status", "")

    step = agent_model.next()
    assert "Some work was begun." in step.history
    assert_has_recap(step, ours)
    fix_and_pass(step, agent_model, model, repo, ours)


def test_a_plan_survives_a_restart_and_with_nobody_to_ask_nothing_is_accepted(dsh, agent_model, model, repo):
    repo.write(".codex-workflow.toml", "max_review_cycles = 1\n")
    model.enqueue(plan_answer(), review_answer(findings=[finding()], criteria=met("C1")), {"conflicts": []})
    host = dsh("headless", "go")
    agent_model.next().call("start", task=PLAN["task"])
    ours = {"workflowId": agent_model.next().result["id"]}
    bridge = bridge_of(host)
    bridge.parent().kill()
    assert not psutil.wait_procs([bridge], GIVE_UP_SECONDS)[1]

    host = dsh("headless", "go on", more_env={"DSH_PERMISSION_MODE": "danger-full-access"})

    step = agent_model.next()
    assert f"codex_workflow_resume with workflowId {ours['workflowId']}" in step.news
    step.call("resume", **ours)
    step = agent_model.next()
    repo.write("stats.py", "broken\n")
    step.call("review", **ours, implementationSummary="Added mean")
    agent_model.next().call("decide", **ours, decision="accept")
    step = agent_model.next()
    assert f"run `codex-workflow decide {ours['workflowId']} accept`" in step.news
    step.call("status")
    assert agent_model.next().result["phase"] == "blocked"
