"""The nudge, through the bridge and through the Stop hook; the other hooks; and the policy."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from codex_workflow.hosts.hooks.logic import HOOKS
from codex_workflow.testing.answers import finding, met, plan_answer, question, review_answer
from codex_workflow.testing.client import Client
from codex_workflow.testing.model import Hold, quota_spent
from tests.support.host_flows import NUDGE

pytestmark = pytest.mark.memory_codex


@pytest.fixture(params=["bridge", "hook"])
def stop(request, bridge, command):
    def ask(turn, session="s"):
        if request.param == "bridge":
            return bridge.call("session/turnStopping", sessionId=session, turnId=turn)["text"]
        done = command("hook", "stop", stdin=json.dumps({"session_id": session, "prompt_id": turn}))
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"] if done.stdout else None

    return ask


@pytest.fixture
def review(bridge, model, repo):
    """Plans a workflow for session `s`, and returns the way to review it."""
    model.enqueue(plan_answer())
    view = bridge.call("workflow/start", sessionId="s", cwd=str(repo.path), task="Add mean")
    ours = {"sessionId": "s", "workflowId": view["id"], "implementationSummary": "Done"}
    return lambda **more: bridge.call("workflow/review", **ours, **more)


def test_a_nudge_comes_once_a_turn_and_a_bounded_number_of_times(review, stop, model, repo):
    assert stop("0") is None  # nothing has been edited
    repo.write("stats.py", "broken\n")
    assert stop("1", session="another in the same folder") is None
    assert [bool(stop(turn)) for turn in "112345"] == [True, False, True, True, False, False]

    model.enqueue(review_answer(findings=[finding()], criteria=met("C1")), {"conflicts": []})
    review()
    assert NUDGE in (text := stop("6")) and "Fix F1" in text


def test_after_a_pass_only_a_further_edit_is_nudged_and_only_once(review, stop, model, repo):
    repo.write("stats.py", "done\n")
    hold = Hold(review_answer(criteria=met("C1")))
    model.enqueue(hold)
    assert review(waitSeconds=0)["processState"] == "running"
    assert stop("1") is None
    hold.release()
    assert review()["phase"] == "passed"
    assert stop("2") is None
    repo.write("stats.py", "edited\n")
    assert "no longer holds" in stop("3")
    assert stop("4") is None


@pytest.mark.real_codex
def test_with_the_quota_spent_the_agent_may_stop(review, stop, bridge, model, repo):
    repo.write("stats.py", "done\n")
    model.enqueue(quota_spent(4_102_444_800))
    review()
    assert [stop(turn) for turn in "12345"] == [None] * 5
    view = bridge.call("workflow/status", sessionId="s")
    assert view["latestReview"] is None and "unreviewed" in view["next"]
    assert view["error"]["retryAt"] == "2100-01-01T00:00:00Z"


def test_an_open_question_is_not_nudged(stop, bridge, model, repo):
    model.enqueue(plan_answer(questions=[question()]))
    bridge.call("workflow/start", sessionId="s", cwd=str(repo.path), task="Add mean")
    repo.write("stats.py", "early\n")
    assert stop("1") is None


@pytest.mark.parametrize("name", [*sorted(HOOKS.keys() - {"compacting", "pre-shell"}), "unknown"])
def test_a_broken_hook_says_why_and_does_not_hold_the_agent(command, env, repo, name):
    state = Path(env["CODEX_WORKFLOW_HOME"])
    state.mkdir()
    (state / "store.sqlite3").write_text("not a database" * 100)
    event = {"session_id": "s", "cwd": str(repo.path), "hook_event_name": "Stop"}
    env["CODEX_WORKFLOW_REVIEW_BEFORE_STOP"] = "true"  # or the start of a turn would not need the store
    event |= {"tool_name": "codex_workflow_status", "tool_input": {}}
    for stdin in (json.dumps(event), "{"):
        done = command("hook", name, stdin=stdin)
        assert (done.returncode, done.stdout) == (0, "")
        assert done.stderr.startswith("codex-workflow hook: ") and done.stderr.count("\n") == 1


def test_the_stop_hook_loads_nothing_slow(review, env, repo):
    repo.write("stats.py", "unreviewed\n")
    argv = (sys.executable, "-X", "importtime", "-m", "codex_workflow", "hook", "stop")
    done = subprocess.run(argv, input='{"session_id": "s"}', env=env, capture_output=True, text=True)
    assert NUDGE in done.stdout
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "apsw" in loaded and not loaded & {"trio", "pydantic", "click", "filelock"}


@pytest.mark.parametrize(
    ("setting", "words"),
    [(None, "wide or risky"), ("off", "only when the user asks"), ("always", "before any change")],
)
def test_the_policy_follows_the_project(env, repo, setting, words):
    if setting:
        repo.write(".codex-workflow.toml", f'auto_trigger = "{setting}"\n')
    with Client(env, cwd=repo.write("src/a.py", "").parent) as host:
        instructions = host.call("initialize", protocolVersion="2025-11-25", capabilities={})["instructions"]
        policy = host.call("session/policy", cwd=str(repo.path))["text"]
    assert instructions.startswith(policy)
    assert words in policy and "If the user says not to use it, do not" in policy
