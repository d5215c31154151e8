"""A fresh Claude Code, with the plugin as `install` leaves it."""

import json
import os
import subprocess
from functools import partial

import psutil
import pytest

from codex_workflow.testing.answers import met, plan_answer, review_answer
from codex_workflow.testing.model import Hold
from tests.hosts.agent_model import GIVE_UP_SECONDS
from tests.hosts.flows import (
    NUDGE,
    PLAN,
    assert_ends,
    children_running,
    eventually,
    loop_with_an_early_stop,
    submit_held,
)
from tests.hosts.steering import result_of, steer
from tests.hosts.terminal import DOWN, ENTER, RIGHT, Terminal
from tests.support.hosts import find_host

SERVER = "mcp__plugin_codex-workflow_codex"
ALLOWED = f"--allowedTools={SERVER}"
SESSION = "5b0f6c0e-6f0a-4c57-9d53-0d0c8f5f3a11"


@pytest.fixture
def claude(install, launch, home, repo):
    program = find_host("claude")
    first_run_answers = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": ["dummy"]},
        "projects": {str(repo.path): {"hasTrustDialogAccepted": True}},
    }
    (home / ".claude.json").write_text(json.dumps(first_run_answers))
    install("claude-code")
    return lambda *args, **options: launch(program, *args, **options)


@pytest.fixture
def terminal(claude):
    """Starts the interactive program."""
    return lambda *args: Terminal(partial(claude, "--permission-mode=default", *args))


def with_our_tools(step, agent):
    """Claude Code offers a server's tools once its model has searched for them."""
    step.use("ToolSearch", query="codex_workflow", max_results=20)
    return agent.next()


def only_live_session(bridge, but=None):
    def observe():
        live = [session["sessionId"] for session in bridge.call("session/list")["sessions"]]
        return len(live) == 1 and but not in live and live[0]

    return eventually(observe)


def test_the_plugin_validates(claude, home):
    check = claude(
        "plugin", "validate", "--strict", home / ".claude/skills/codex-workflow", stdout=subprocess.PIPE
    )
    assert b"Validation passed" in check.communicate()[0] and check.returncode == 0


def test_the_host_led_loop_passes_after_a_nudge(claude, agent, model, repo):
    host = claude("-p", "/codex-workflow:plan Add a mean function", ALLOWED, "--session-id", SESSION)
    step = agent.next()
    assert "Call codex_workflow_start for this project" in step.news
    assert "wide or risky" in step.everything
    view = loop_with_an_early_stop(with_our_tools(step, agent), agent, model, repo, cwd=str(repo.path))
    assert view["sessionId"] == SESSION
    assert_ends(host, agent)


def test_the_loop_follows_the_agent_into_a_worktree(claude, agent, model, repo):
    model.enqueue(plan_answer(), review_answer(criteria=met("C1")))
    host = claude("-p", "go", f"{ALLOWED},EnterWorktree")
    with_our_tools(agent.next(), agent).call("start", cwd=str(repo.path), task=PLAN["task"])
    step = agent.next()
    planned = step.result["id"]
    step.use("ToolSearch", query="select:EnterWorktree", max_results=1)
    agent.next().use("EnterWorktree", name="mean")
    step = agent.next()
    worktree = repo.path / ".claude/worktrees/mean"
    (worktree / "README.md").write_text("# One line\n")
    step.say()
    step = agent.next()
    assert NUDGE in step.news
    step.call("review", workflowId=planned, implementationSummary="Edited")
    agent.next().call("status", detail="full")
    step = agent.next()
    view = step.result
    assert (view["id"], view["outcome"], view["root"]) == (planned, "passed", str(worktree))
    assert view["coverage"]["reviewed"] == ["README.md"]
    step.say()
    assert_ends(host, agent)


def test_print_mode_waits_for_a_verdict_that_is_coming(claude, agent, model, repo):
    model.enqueue(plan_answer())
    host = claude("-p", "go", ALLOWED)
    with_our_tools(agent.next(), agent).call("start", cwd=str(repo.path), task=PLAN["task"])
    step = agent.next()
    hold = submit_held(step, model, repo, step.result["id"], criteria=met("C1"))
    agent.next().say()
    hold.release()
    step = agent.next()
    assert "phase: passed" in step.news and NUDGE not in step.history
    step.say()
    assert_ends(host, agent)


def test_nothing_is_sent_before_a_first_approval(claude, agent, model, repo):
    host = claude("-p", "go", "--permission-mode=default")
    with_our_tools(agent.next(), agent).call("start", cwd=str(repo.path), task=PLAN["task"])
    step = agent.next()
    assert "permission" in step.news and model.requests == []
    step.say()
    assert_ends(host, agent)


def test_print_mode_started_from_another_session_does_not_idle(claude, agent):
    inherited = {
        "CLAUDECODE": "1",
        "CLAUDE_CODE_ENTRYPOINT": "claude-vscode",
        "CLAUDE_CODE_SESSION_ATTENDED": "1",
        "CLAUDE_CODE_CHILD_SESSION": "1",
        "CLAUDE_PID": str(os.getpid()),
    }
    host = claude("-p", "go", more_env=inherited)
    agent.next().say()
    assert_ends(host, agent)


def test_an_open_session_takes_a_plan_after_clear_and_wakes_on_the_verdict(
    terminal, agent, model, repo, bridge
):
    window = terminal(ALLOWED, "hello")
    host = window.process
    agent.next().say()
    before = only_live_session(bridge)
    window.enter("/clear")
    session = only_live_session(bridge, but=before)

    sent = bridge.call("workflow/dispatch", cwd=str(repo.path), **PLAN)
    step = agent.next()
    assert PLAN["planMarkdown"] in step.news and sent["sessionId"] == session
    hold = submit_held(with_our_tools(step, agent), model, repo, sent["id"])
    step = agent.next()
    assert (step.result["id"], step.result["processState"]) == (sent["id"], "running")
    step.say()
    hold.release()
    step = agent.next()
    assert step.history.count("phase: passed") == step.news.count("phase: passed") == 1
    step.say()

    only_live_session(bridge)
    listeners = children_running(host, "listen")
    host.kill()
    host.wait()
    assert listeners and not psutil.wait_procs(listeners, GIVE_UP_SECONDS)[1]
    assert bridge.call("session/list")["sessions"] == []


def test_a_review_that_a_quit_cut_off_is_reported_on_continue_and_goes_on(terminal, agent, model, repo):
    first, second = Hold(), Hold(review_answer())
    model.enqueue(first, second)
    repo.write("stats.py", "done\n")
    window = terminal("/codex-workflow:review")
    host = window.process
    step = with_our_tools(agent.next(), agent)
    step.call("review_only", cwd=str(repo.path), implementationSummary="Added mean")
    step = agent.next()
    assert "background" in step.news and "processState" not in step.news
    step.say("Waiting for Codex.")
    window.shows("Waiting for Codex.")
    assert first.arrived.wait(GIVE_UP_SECONDS)
    [server] = children_running(host, "serve")

    host.terminate()

    host.wait(GIVE_UP_SECONDS)
    assert not psutil.wait_procs([server], GIVE_UP_SECONDS)[1]
    terminal("--continue")
    step = agent.next()
    assert step.result["outcome"] == "stopped" and "codex_workflow_resume" in step.result["next"]
    with_our_tools(step, agent).call("resume")
    agent.next().say()
    second.release()
    assert result_of(agent).result["outcome"] == "passed"


class AtTheTerminal:
    """The person in `steer`. They approve no tool, except by invoking a command."""

    def __init__(self, terminal, agent, bridge):
        self._start, self._agent, self._bridge = terminal, agent, bridge
        self.window = None

    def wait_until_idle(self):
        """Claude Code itself holds a command back until the turn has ended."""

    def invoke(self, command, words):
        line = f"/codex-workflow:{command} {words}"
        if self.window:
            self.window.enter(line)
        else:
            self.window = self._start(line)

    def ready(self, step):
        return with_our_tools(step, self._agent)

    def begin_afresh(self, words):
        before = only_live_session(self._bridge)
        self.window.enter("/clear")
        only_live_session(self._bridge, but=before)
        self.window.enter(words)

    def decide(self, yes):
        """Claude Code may drop a key that follows a drawing faster than any person could."""
        screen = question = self.window.shows("Yes, do this*:  No")
        self.window.changes_from(question)
        tick, accept, decline = (" ", "this*:  Yes"), (DOWN, "❯ Accept"), (RIGHT, "❯ Decline")
        for key, effect in (tick, accept) if yes else (accept, decline):
            self.window.press(key)
            screen = self.window.shows(effect)
        while "Yes, do this" in screen:
            self.window.press(ENTER)
            screen = self.window.changes_from(screen)
        return question


def test_a_person_steers_a_workflow_from_the_terminal(terminal, agent, model, repo, bridge, home):
    rules = {"ask": [f"{SERVER}__codex_workflow_cancel"], "deny": [f"{SERVER}__codex_workflow_submit"]}
    (home / ".claude/settings.json").write_text(json.dumps({"permissions": rules}))
    person = AtTheTerminal(terminal, agent, bridge)

    step = steer(person, agent, model, repo, bridge, cwd=str(repo.path))

    ours = [name for name in step.tools if name.startswith(SERVER)]
    assert len(ours) == 10 and max(map(len, ours)) <= 64
    assert f"{SERVER}__codex_workflow_submit" not in ours
    step.call("cancel", workflowId=step.result["id"])
    person.window.shows("Do you want to proceed?")
