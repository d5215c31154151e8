"""Cancels and crashes on real processes and the real Codex."""

import json
import os
import signal
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest
import trio

from codex_workflow.codex.codex import open_codex
from codex_workflow.codex.link import codex_command, process_launcher
from codex_workflow.codex.values import Limits, Sandbox
from codex_workflow.store.database import Database
from codex_workflow.testing.answers import plan_answer, question
from codex_workflow.testing.client import Refused
from codex_workflow.testing.model import Hold, Message, ToolCall
from tests.support.codex_calls import spec
from tests.support.limits import needs_signals
from tests.support.memory_work import DEFECT, PASS, state
from tests.support.paths import ROOT
from tests.support.real_bridges import codex_of, eventually, happened, kill, processes_under

PASSED = ("passed", "completed", None)


def threads(model):
    return {request.thread for request in model.requests}


@needs_signals
def test_a_cancel_between_the_start_reply_and_turn_started_stops_the_turn(bridges, env, model, tmp_path):
    relay = ROOT / "tests/support/late_start.py"
    env["CODEX_WORKFLOW_CODEX_COMMAND"] = json.dumps([sys.executable, str(relay), *codex_command(None)])
    bridge = bridges.spawn()
    call, hold = bridges.mid_review(bridge)
    cancel = bridge.begin("workflow/cancel", workflowId=bridges.status(bridge)["id"])
    assert bridge.result(call)["phase"] == "cancelled"
    codex_of(bridge)[0].send_signal(signal.SIGUSR1)
    assert bridge.result(cancel)["phase"] == "cancelled"
    happened(hold.closed)
    assert len(model.requests) == 1


@pytest.mark.parametrize(("entry", "answer"), [("start", plan_answer()), ("reviewOnly", PASS)])
def test_an_abort_in_mid_turn_parks_the_run_for_resume(bridges, model, entry, answer):
    bridge = bridges.spawn()
    model.enqueue(hold := Hold(), answer)
    params = {"cwd": bridges.request["cwd"], "task": "Greet."} if entry == "start" else bridges.request
    call = bridge.begin(f"workflow/{entry}", **params)
    happened(hold.arrived)
    bridge.notify("$/cancelRequest", id=call)
    with pytest.raises(Refused, match="cancelled"):
        bridge.result(call)
    happened(hold.closed)
    assert state(bridges.status(bridge, waitSeconds=600))[1:] == ("waiting", "interrupted")
    assert state(bridges.resume(bridge))[1:] == ("completed", None)
    assert len(threads(model)) == 1


def test_a_killed_codex_is_restarted_once(bridges, model):
    bridge = bridges.spawn()
    call, _ = bridges.mid_review(bridge)
    model.enqueue(second := Hold())
    codex_of(bridge)[0].kill()
    happened(second.arrived)
    codex_of(bridge)[0].kill()
    assert state(bridge.result(call)) == ("reviewing", "waiting", "codex_exited")
    assert state(bridges.resume(bridge)) == PASSED
    assert (len(model.requests), len(threads(model))) == (3, 1)


@pytest.mark.parametrize(
    "blow",
    [
        pytest.param("EOF", marks=pytest.mark.cold_start),
        "kill",
        *(pytest.param(blow, marks=needs_signals) for blow in ("SIGTERM", "SIGINT", "SIGINT kill")),
    ],
)
def test_however_a_bridge_ends_the_next_one_resumes_the_thread(bridges, model, blow):
    bridge = bridges.spawn()
    _, hold = bridges.mid_review(bridge)
    acknowledged = bridges.status(bridge)
    eventually(lambda: bridges.thread_of()["lastKey"])
    for name in blow.split() if blow != "EOF" else ():
        bridge.process.kill() if name == "kill" else bridge.process.send_signal(getattr(signal, name))
    bridge.close() if blow == "EOF" else bridge.process.wait()
    assert "kill" in blow or bridge.process.returncode == 0
    happened(hold.closed)
    eventually(lambda: not processes_under(bridges.state_dir))

    later = bridges.spawn()
    view = bridges.status(later)
    assert (view["id"], *state(view)[:2]) == (acknowledged["id"], "reviewing", "waiting")
    assert state(bridges.resume(later)) == PASSED
    assert len(threads(model)) == 1


def test_an_answer_that_was_never_saved_is_read_back(bridges, env, model):
    bridge = bridges.spawn()
    _, hold = bridges.mid_review(bridge)
    eventually(lambda: bridges.thread_of()["lastKey"])
    psutil.Process(bridge.process.pid).suspend()
    hold.release()
    [rollout] = Path(env["CODEX_HOME"]).glob("sessions/**/*.jsonl")
    eventually(lambda: b'"task_complete"' in rollout.read_bytes())
    kill(bridge)
    view = bridges.resume(bridges.spawn())
    assert (state(view), len(model.requests), view["usage"]["complete"]) == (PASSED, 1, True)


def test_a_pass_beside_a_rejected_call_is_not_read_back(bridges, env, model):
    bridge = bridges.spawn()
    model.enqueue([Message(PASS), ToolCall("no_such_tool", {})], silence := Hold([]))
    bridge.begin("workflow/reviewOnly", **bridges.request)
    happened(silence.arrived)
    psutil.Process(bridge.process.pid).suspend()  # so it never learns that the turn ended with no answer
    silence.release()
    [rollout] = Path(env["CODEX_HOME"]).glob("sessions/**/*.jsonl")
    eventually(lambda: b'"task_complete"' in rollout.read_bytes())
    kill(bridge)
    model.enqueue(DEFECT)
    view = bridges.spawn().call("workflow/resume", cwd=bridges.request["cwd"])
    assert (view["phase"], len(model.requests)) == ("fixing", 3)


def test_open_questions_survive_a_kill(bridges, model):
    model.enqueue(plan_answer(questions=[question()]), plan_answer())
    bridge = bridges.spawn()
    asked = bridge.call("workflow/start", cwd=bridges.request["cwd"], task="Greet.")
    kill(bridge)
    view = bridges.spawn().call("workflow/continue", workflowId=asked["id"], answers={"Q1": "SQLite"})
    assert (view["phase"], len(threads(model))) == ("executing", 1), view["error"]


@pytest.mark.parametrize("archiving", [True, False])
def test_a_kill_half_way_through_archiving_loses_no_thread(bridges, env, model, archiving):
    bridge = bridges.spawn()
    _, hold = bridges.mid_review(bridge)
    eventually(lambda: bridges.thread_of()["lastKey"])
    home = Path(env["CODEX_HOME"])
    [live] = home.glob("sessions/**/*.jsonl")
    archived = home / "archived_sessions" / live.name
    # Codex moves the file first, and is killed before its index says so.
    if archiving:
        kill(bridge)
        happened(hold.closed)
        os.renames(live, archived)
    else:
        bridge.close()
        os.renames(archived, live)
    assert (state(bridges.resume(bridges.spawn())), len(threads(model))) == (PASSED, 1)


def test_a_thread_that_took_its_first_prompt_unnoticed_is_kept(bridges, model):
    bridge = bridges.spawn()
    bridges.mid_review(bridge)
    kill(bridge)
    with closing(Database(bridges.state_dir)) as db:
        db.write("UPDATE workflows SET record = json_set(record, '$.reviewer.lastKey', NULL)")
        db.write("DELETE FROM usage")
    view = bridges.resume(bridges.spawn())
    assert (state(view), len(threads(model)), view["usage"]["turns"]) == (PASSED, 1, 2)


async def test_a_locked_or_deleted_thread_is_replaced_only_on_request(
    bridges, env, model, monkeypatch, tmp_path
):
    first = bridges.spawn()
    bridges.mid_review(first)
    first.close()
    bridge, (thread_id,) = bridges.spawn(), threads(model)
    for name in ("HOME", "CODEX_HOME"):
        monkeypatch.setenv(name, env[name])
    async with open_codex(process_launcher(None), Limits()) as client:
        cwd = bridges.request["cwd"]
        async with client.thread(spec(sandbox=Sandbox(cwd, "", f"{cwd}/README.md"), shell=False), thread_id):
            locked = await trio.to_thread.run_sync(bridges.resume, bridge)
        await client.delete_thread(thread_id)
    for view, remedy in ((locked, "Close it there"), (bridges.resume(bridge), "new thread")):
        assert state(view) == ("executing", "failed", "thread_unavailable")
        assert remedy in view["error"]["message"]
    assert len(model.requests) == 1
    view = bridges.resume(bridge, replaceThread=True)
    assert (state(view), len(view["notices"]), len(threads(model))) == (PASSED, 1, 2)


def test_two_bridges_and_the_command_line_share_a_store_through_a_kill(bridges, model, command):
    doomed, survivor = bridges.spawn(), bridges.spawn()
    ours = {"sessionId": "agent"}
    model.enqueue(plan_answer(), hold := Hold())
    view = doomed.call("workflow/start", cwd=bridges.request["cwd"], task="Greet.", **ours)
    bridges.repo.write("app.py", "print('hello, world')\n")
    survivor.call("session/attach", cwd=bridges.request["cwd"], **ours)
    doomed.call("workflow/submit", workflowId=view["id"], implementationSummary="Done.", **ours)
    happened(hold.arrived)
    _, other = bridges.mid_review(survivor, sessionId="other")
    other_id = bridges.status(survivor, sessionId="other")["id"]
    assert command("cancel", other_id).returncode == 0
    happened(other.closed)
    assert len(model.requests) == 3  # nobody has touched the submission while its owner lived

    model.enqueue(PASS)
    kill(doomed)
    message = survivor.notification("session/message", kind="verdict")
    survivor.call("session/ack", messageId=message["messageId"], **ours)
    listed = {entry["id"]: entry for entry in json.loads(command("workflows", "--json").stdout)["workflows"]}
    assert {key: (entry["phase"], entry["reviewCycles"]) for key, entry in listed.items()} == {
        view["id"]: ("passed", 1),
        other_id: ("cancelled", 0),
    }
    assert listed[view["id"]]["submissionState"] == "delivered"
    assert len(model.requests) == 4 and model.requests[1].thread == model.requests[3].thread
