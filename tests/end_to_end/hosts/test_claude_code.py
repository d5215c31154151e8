"""A fresh Claude Code, with the plugin as `install` leaves it."""

import json
import os
import subprocess
from functools import partial

import psutil
import pytest

from codex_workflow.testing.answers import finding, met, plan_answer, review_answer, statuses
from codex_workflow.testing.model import Hold
from tests.support.agent_model import GIVE_UP_SECONDS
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
    loop_with_an_early_stop,
    plan_in_three_parts,
    submit_held,
)
from tests.support.host_steering import result_of, steer
from tests.support.host_terminal import DOWN, ENTER, RIGHT, Terminal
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


def with_our_tools(step, agent_model):
    """Claude Code offers a server's tools once its model has searched for them."""
    step.use("ToolSearch", query="codex_workflow", max_results=20)
    return agent_model.next()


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


def test_the_host_led_loop_passes_after_a_nudge(claude, agent_model, model, repo):
    host = claude("-p", "/codex-workflow:plan Add a mean function", ALLOWED, "--session-id", SESSION)
    step = agent_model.next()
    assert "Call codex_workflow_start for this project" in step.news
    assert "wide or risky" in step.everything
    view = loop_with_an_early_stop(
        with_our_tools(step, agent_model), agent_model, model, repo, cwd=str(repo.path)
    )
    assert view["sessionId"] == SESSION
    assert_ends(host, agent_model)


def test_the_loop_follows_the_agent_into_a_worktree(claude, agent_model, model, repo):
    model.enqueue(plan_answer(), review_answer(criteria=met("C1")))
    host = claude("-p", "go", f"{ALLOWED},EnterWorktree")
    with_our_tools(agent_model.next(), agent_model).call("start", cwd=str(repo.path), task=PLAN["task"])
    step = agent_model.next()
    planned = step.result["id"]
    step.use("ToolSearch", query="select:EnterWorktree", max_results=1)
    agent_model.next().use("EnterWorktree", name="mean")
    step = agent_model.next()
    worktree = repo.path / ".claude/worktrees/mean"
    (worktree / "README.md").write_text("# One line\n")
    step.say()
    step = agent_model.next()
    assert NUDGE in step.news
    step.call("review", workflowId=planned, implementationSummary="Edited")
    agent_model.next().call("status", detail="full")
    step = agent_model.next()
    view = step.result
    assert (view["id"], view["outcome"], view["root"]) == (planned, "passed", str(worktree))
    assert view["coverage"]["reviewed"] == ["README.md"]
    step.say()
    assert_ends(host, agent_model)


def test_a_plan_of_three_parts_lands_as_three_gated_commits(claude, install, agent_model, model, repo):
    install("pre-commit")
    host = claude("-p", "go", f"{ALLOWED},Bash")
    step = with_our_tools(agent_model.next(), agent_model)
    plan_in_three_parts(
        step, agent_model, model, repo, lambda s: s.use("Bash", command=COMMIT), cwd=str(repo.path)
    )
    assert_ends(host, agent_model)


def test_two_subagents_in_worktrees_each_get_their_own_nudge_and_verdict(claude, agent_model, model, repo):
    model.enqueue(plan_answer())
    host = claude("-p", "go", f"{ALLOWED},Agent")
    with_our_tools(agent_model.next(), agent_model).call("start", cwd=str(repo.path), task=PLAN["task"])
    main = agent_model.next()
    plan, folders, loops = main.result["id"], set(), {}
    later = statuses("later", "C1")
    answers = {
        "fixing": [review_answer(findings=[finding()], criteria=later), {"conflicts": []}],
        "passed": [review_answer(criteria=later)],
    }
    for phase, replies in answers.items():
        order = {"description": phase, "prompt": "Do your part.", "run_in_background": False}
        main.use("Agent", **order, isolation="worktree")
        step = agent_model.next()
        assert f"codex-workflow {plan}" in step.everything
        [folder] = set((repo.path / ".claude/worktrees").iterdir()) - folders
        folders.add(folder)
        (folder / f"{phase}.py").write_text(f"{phase} = 1\n")
        step.say()
        step = agent_model.next()
        assert f"in {folder}: {NUDGE}" in step.news
        model.enqueue(*replies)
        with_our_tools(step, agent_model).call("submit", workflowId=plan, implementationSummary="My part")
        step = agent_model.next()
        assert step.result["phase"] == phase
        loops[str(folder)] = step.result["outcome"]
        step.say()
        if phase == "fixing":
            step = agent_model.next()
            assert f"in {folder}: {NUDGE}" in step.news and "Fix F1" in step.news
            step.say("It is unreviewed.")
        main = agent_model.next()
    main.call("status")
    main = agent_model.next()
    assert (main.result["id"], main.result["phase"]) == (plan, "executing")
    assert {loop["root"]: loop["outcome"] for loop in main.result["otherLoops"]} == loops
    assert NUDGE not in main.history
    main.say()
    assert_ends(host, agent_model)


def test_a_loop_goes_on_after_compaction(claude, agent_model, model, repo, command):
    host = claude("-p", "go", ALLOWED, "--session-id", SESSION)
    step, ours = fail_a_review(
        with_our_tools(agent_model.next(), agent_model), agent_model, model, repo, cwd=str(repo.path)
    )
    step.say()
    agent_model.next().say("I was told to stop.")
    assert_ends(host, agent_model)
    host = claude("-p", "/compact", "--resume", SESSION)
    agent_model.next().say("<summary>Some work was begun.</summary>")
    assert_ends(host, agent_model)

    host = claude("-p", "go on", ALLOWED, "--resume", SESSION)

    step = agent_model.next()
    assert "Some work was begun." in step.history and '"phase":"fixing"' not in step.history
    assert_has_recap(step, ours)
    fix_and_pass(with_our_tools(step, agent_model), agent_model, model, repo, ours)
    assert_ends(host, agent_model)


def test_review_before_stop_nudges_an_agent_that_never_called_us(claude, agent_model, repo):
    repo.write(".codex-workflow.toml", "review_before_stop = true\n")
    host = claude("-p", "go")
    edit_and_be_nudged(agent_model, repo)
    assert_ends(host, agent_model)


def test_print_mode_waits_for_a_verdict_that_is_coming(claude, agent_model, model, repo):
    model.enqueue(plan_answer())
    host = claude("-p", "go", ALLOWED)
    with_our_tools(agent_model.next(), agent_model).call("start", cwd=str(repo.path), task=PLAN["task"])
    step = agent_model.next()
    hold = submit_held(step, model, repo, step.result["id"], criteria=met("C1"))
    agent_model.next().say()
    hold.release()
    step = agent_model.next()
    assert "phase: passed" in step.news and NUDGE not in step.history
    step.say()
    assert_ends(host, agent_model)


def test_nothing_is_sent_before_a_first_approval(claude, agent_model, model, repo):
    host = claude("-p", "go", "--permission-mode=default")
    with_our_tools(agent_model.next(), agent_model).call("start", cwd=str(repo.path), task=PLAN["task"])
    step = agent_model.next()
    assert "permission" in step.news and model.requests == []
    step.say()
    assert_ends(host, agent_model)


def test_print_mode_started_from_another_session_does_not_idle(claude, agent_model):
    inherited = {
        "CLAUDECODE": "1",
        "CLAUDE_CODE_ENTRYPOINT": "claude-vscode",
        "CLAUDE_CODE_SESSION_ATTENDED": "1",
        "CLAUDE_CODE_CHILD_SESSION": "1",
        "CLAUDE_PID": str(os.getpid()),
    }
    host = claude("-p", "go", more_env=inherited)
    agent_model.next().say()
    assert_ends(host, agent_model)


def test_an_open_session_takes_a_plan_after_clear_and_wakes_on_the_verdict(
    terminal, agent_model, model, repo, bridge
):
    window = terminal(ALLOWED, "hello")
    host = window.process
    agent_model.next().say()
    before = only_live_session(bridge)
    window.enter("/clear")
    session = only_live_session(bridge, but=before)

    sent = bridge.call("workflow/dispatch", cwd=str(repo.path), **PLAN)
    step = agent_model.next()
    assert PLAN["planMarkdown"] in step.news and sent["sessionId"] == session
    hold = submit_held(with_our_tools(step, agent_model), model, repo, sent["id"])
    step = agent_model.next()
    assert (step.result["id"], step.result["processState"]) == (sent["id"], "running")
    step.say()
    hold.release()
    step = agent_model.next()
    assert step.history.count("phase: passed") == step.news.count("phase: passed") == 1
    step.say()

    only_live_session(bridge)
    listeners = children_running(host, "listen")
    host.kill()
    host.wait()
    assert listeners and not psutil.wait_procs(listeners, GIVE_UP_SECONDS)[1]
    assert bridge.call("session/list")["sessions"] == []


def test_a_review_that_a_quit_cut_off_is_reported_on_continue_and_goes_on(terminal, agent_model, model, repo):
    first, second = Hold(), Hold(review_answer())
    model.enqueue(first, second)
    repo.write("stats.py", "done\n")
    window = terminal("/codex-workflow:review")
    host = window.process
    step = with_our_tools(agent_model.next(), agent_model)
    step.call("review_only", cwd=str(repo.path), implementationSummary="Added mean")
    step = agent_model.next()
    assert "background" in step.news and "processState" not in step.news
    step.say("Waiting for Codex.")
    window.shows("Waiting for Codex.")
    assert first.arrived.wait(GIVE_UP_SECONDS)
    [server] = children_running(host, "serve")

    host.terminate()

    host.wait(GIVE_UP_SECONDS)
    assert not psutil.wait_procs([server], GIVE_UP_SECONDS)[1]
    terminal("--continue")
    step = agent_model.next()
    assert step.result["outcome"] == "stopped" and "codex_workflow_resume" in step.result["next"]
    with_our_tools(step, agent_model).call("resume")
    agent_model.next().say()
    second.release()
    assert result_of(agent_model).result["outcome"] == "passed"


class AtTheTerminal:
    """The person in `steer`. They approve no tool, except by invoking a command."""

    def __init__(self, terminal, agent_model, bridge):
        self._start, self._agent, self._bridge = terminal, agent_model, bridge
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


def test_a_person_steers_a_workflow_from_the_terminal(terminal, agent_model, model, repo, bridge, home):
    rules = {"ask": [f"{SERVER}__codex_workflow_cancel"], "deny": [f"{SERVER}__codex_workflow_submit"]}
    (home / ".claude/settings.json").write_text(json.dumps({"permissions": rules}))
    person = AtTheTerminal(terminal, agent_model, bridge)

    step = steer(person, agent_model, model, repo, bridge, cwd=str(repo.path))

    ours = [name for name in step.tools if name.startswith(SERVER)]
    assert len(ours) == 10 and max(map(len, ours)) <= 64
    assert f"{SERVER}__codex_workflow_submit" not in ours
    step.call("cancel", workflowId=step.result["id"])
    person.window.shows("Do you want to proceed?")
