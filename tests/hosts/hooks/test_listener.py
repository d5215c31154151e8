"""Claude Code's listener acknowledges only a message that it has printed."""

import json
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.memory_codex

HOOK = """
import os, sys, types
from codex_workflow.engine.engine import Engine
from codex_workflow.hosts.hooks.run import run_hook
def printing(**how):
    stream = types.SimpleNamespace(**dict(write=len, flush=int) | how)
    sys.stderr = types.SimpleNamespace(buffer=stream, write=len, flush=stream.flush)
def die(*ignored):
    os._exit(9)
{}
sys.exit(run_hook(["listen"]))
"""
DEATHS = {
    "as its engine stops": "Engine.stop = die",
    "as it prints": "printing(write=die)",
    "before its output has left": "printing(flush=die)",
}


@pytest.mark.parametrize("death", DEATHS)
def test_a_message_that_was_not_printed_is_sent_again(bridge, command, env, repo, death):
    bridge.call("session/attach", sessionId="s", cwd=str(repo.path))
    bridge.call("workflow/dispatch", cwd=str(repo.path), task="Add mean", planMarkdown="1. Add it.")
    bridge.call("session/detach", sessionId="s")
    env["CLAUDE_PID"] = str(os.getpid())
    event = json.dumps({"session_id": "s", "cwd": str(repo.path), "hook_event_name": "Stop"})
    assert command("hook", "session-start", stdin=event).returncode == 0  # the session is resumed
    dying = [sys.executable, "-c", HOOK.format(DEATHS[death])]
    assert subprocess.run(dying, input=event, env=env, text=True).returncode == 9

    woken = command("hook", "listen", stdin=event)
    assert woken.returncode == 2 and "sent you a plan" in woken.stderr
    assert command("hook", "listen", stdin=event).returncode == 0
