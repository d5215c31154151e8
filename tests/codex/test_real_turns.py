"""Answers, failures, cancels and crashes on the real Codex."""

import json
import subprocess
import sys
from contextlib import AsyncExitStack, nullcontext

import pytest
import trio

from codex_workflow.codex.turns import Turn
from codex_workflow.codex.values import ModelChoice
from codex_workflow.testing.model import (
    Commentary,
    Dropped,
    Hold,
    HttpError,
    Message,
    Reasoning,
    Shell,
    StreamError,
    ToolCall,
    quota_spent,
)
from codex_workflow_protocol.errors import WorkflowError
from tests.support.codex_calls import TOOL_STYLES, Heard, Recall, ask, ask_once, fails, recall, running
from tests.support.limits import needs_sandbox
from tests.support.real_codex import all_ended, app_server, command_of, descendants, happened, write

RESETS_AT = 4_000_000_000


async def assert_recall_is_true_to_the_model(real, thread, prompt):
    recalled = await recall(thread)
    await ask(thread, "Next.", "other")
    assert recalled.received == (prompt in real.model.requests[-1].prompts)
    return recalled


@pytest.mark.parametrize("model", TOOL_STYLES)
@needs_sandbox
async def test_a_resumed_thread_extends_its_input_and_its_usage(real, model):
    write(real.workspace, {"a.py": "x = 1"})
    steps = [Reasoning("private"), Commentary("Looking."), Shell("cat a.py")]
    real.model.enqueue(steps, Message({"ok": "é"}, chunk=2))
    spec = real.spec(choice=ModelChoice(model, "high"), instructions="x" * 6000)
    first, second = Heard(), Heard()
    async with real.open() as client, client.thread(spec) as thread:
        assert json.loads(await ask(thread, listener=first)) == {"ok": "é"}
    assert (first.receipts, first.lines) == (1, ["Looking.", "Reading a.py"])
    assert not list(real.codex_home.glob("sessions/**/*.jsonl"))  # archived: out of the user's history
    async with real.open() as client, client.thread(spec, thread.id) as thread:
        assert await recall(thread, "key", second) == Recall(True, '{"ok": "é"}')
        await ask(thread, "Again.", "other", second)
    assert first.totals[-1] == second.totals[0] and second.totals[-1].input > second.totals[0].input
    opening, before, after = real.model.requests
    assert after.body["input"][: len(before.body["input"])] == before.body["input"]
    assert opening.size < 22_000 and after.size - before.size < 1000
    assert after.body["reasoning"]["effort"] == "high"


async def test_an_interim_or_asynchronous_message_is_no_answer(real):
    async with real.open() as client, client.thread(real.spec()) as thread:
        real.model.enqueue(ToolCall("send_message_to_user_async", {"message": "pass"}), [])
        assert await ask(thread) == ""
        for call in (Shell("true"), ToolCall("no_such_tool", {})):  # Codex shows no item for the second
            real.model.enqueue([Message("pass", phase=None), call], [])
            assert await ask(thread) == ""
            real.model.enqueue([Message("pass"), call], "blocker")
            assert await ask(thread) == "blocker"


async def test_a_failure_is_named_and_leaves_the_prompt_in_the_thread(real):
    failures = [
        (HttpError(400), "model_error"),
        (HttpError(401), "not_logged_in"),
        (HttpError(403), "model_error"),
        (HttpError(404, {"error": {"code": "model_not_found", "message": "No."}}), "invalid_model"),
        (HttpError(429), "rate_limited"),
        (HttpError(500), "overloaded"),
        (HttpError(503), "overloaded"),
        (quota_spent(RESETS_AT), "quota_exceeded"),
        (StreamError("rate_limit_exceeded"), "rate_limited"),
        (StreamError("server_is_overloaded"), "overloaded"),
        (Dropped(after="pass"), "connection_lost"),
    ]
    async with real.open() as client:
        for reply, kind in failures:
            real.model.enqueue(reply)
            async with client.thread(real.spec()) as thread:
                with fails(kind) as caught:
                    await ask(thread, "The diff.")
                assert caught.value.retry_at == (RESETS_AT if kind == "quota_exceeded" else None), reply
                recalled = await assert_recall_is_true_to_the_model(real, thread, "The diff.")
                assert recalled == Recall(True, None), reply


@pytest.mark.parametrize("resumed", [False, True])
@pytest.mark.parametrize("overflows", [False, True])
async def test_a_prompt_that_is_about_to_be_summarised_is_not_counted_on(real, overflows, resumed):
    prompt = "diff " * 40_000
    if overflows:
        real.model.enqueue(StreamError("context_length_exceeded"))
    else:
        real.configure(top="model_context_window = 55000")
    async with real.open() as client, AsyncExitStack() as held:
        thread = await held.enter_async_context(client.thread(real.spec()))
        with fails("context_exceeded") if overflows else nullcontext():
            await ask(thread, prompt)
        if resumed:
            await held.aclose()
            thread = await held.enter_async_context(client.thread(real.spec(), thread.id))
        assert not (await assert_recall_is_true_to_the_model(real, thread, prompt)).received


async def test_a_loose_schema_and_an_overlong_prompt_are_refused(real):
    async with real.open() as client, client.thread(real.spec()) as thread:
        with fails("too_large"):
            await ask(thread, "x" * 1_100_000)
        with fails("model_error", "additionalProperties"):
            await thread.turn("Look.", {"type": "object"}, "key", Heard())


@pytest.mark.parametrize("moment", ["_on_receipt", "turn/started", "item/completed"])
@pytest.mark.parametrize("blow", ["cancel", "kill"])
async def test_recall_claims_no_lost_prompt_after_a_blow_at_any_early_moment(real, monkeypatch, moment, blow):
    hook = moment if moment == "_on_receipt" else "notify"
    original = getattr(Turn, hook)
    real.model.script = lambda request: "done" if request.prompt == "Next." else Hold()
    heard = Heard()

    def strike(turn, *args):
        original(turn, *args)
        if hook != "notify" or args[0] == moment:
            monkeypatch.setattr(Turn, hook, original)
            job.scope.cancel() if blow == "cancel" else process.kill()

    monkeypatch.setattr(Turn, hook, strike)
    async with real.open() as client:
        async with client.thread(real.spec()) as thread:
            process = app_server()
            async with running(ask, thread, "The diff.", listener=heard) as job:
                pass
            assert job.outcome == ("cancelled" if blow == "cancel" else "codex_exited") and heard.fences == []
        try:
            async with client.thread(real.spec(), thread.id) as thread:
                received = (await recall(thread)).received
                await ask(thread, "Next.", "other")
                # Codex may keep a prompt and record no item for it. It is then sent again, which is safe.
                assert heard.receipts <= received <= ("The diff." in real.model.requests[-1].prompts)
        except WorkflowError as error:
            assert (error.kind, heard.receipts) == ("thread_unavailable", 0)


@pytest.mark.parametrize("durable", [True, False])
async def test_a_cancel_hangs_up_on_the_model(real, durable):
    real.model.enqueue(hold := Hold(first="pass"))
    async with real.open() as client, client.thread(real.spec(durable=durable)) as thread:
        async with running(ask, thread, "The diff.") as job:
            await happened(hold.arrived)
            job.scope.cancel()
        await happened(hold.closed)
        assert await assert_recall_is_true_to_the_model(real, thread, "The diff.") == Recall(True, None)


@pytest.mark.parametrize("ending", ["cancel", "stop"])
@pytest.mark.parametrize("model", TOOL_STYLES)
@needs_sandbox
async def test_a_running_command_does_not_outlive_its_turn(real, model, ending):
    real.model.enqueue(Shell("sleep 1000", {"yield_time_ms": 250}), hold := Hold())
    async with real.open(stop_seconds=0) as client, client.thread(real.spec(model)) as thread:
        async with running(ask, thread) as job:
            await happened(hold.arrived)
            doomed = [
                each
                for each in descendants()
                if ending == "stop" or "sleep 1000" in " ".join(command_of(each))
            ]
            job.scope.cancel() if ending == "cancel" else client.stopping()
        assert doomed
        await all_ended(doomed)


async def test_a_silent_model_hits_the_idle_limit(real):
    real.model.enqueue(Hold())
    async with real.open(idle_turn_seconds=0.3) as client:
        with fails("idle_timeout"):
            await ask_once(client, real.spec())


BRIDGE = """
import sys, trio
from codex_workflow.codex.values import Limits, Sandbox
from codex_workflow.codex.codex import open_codex
from codex_workflow.codex.link import process_launcher
from tests.support.codex_calls import Recall, recall, ask_once, spec

async def main():
    async with open_codex(process_launcher(None), Limits()) as client:
        await ask_once(client, spec(sandbox=Sandbox(*sys.argv[1:]), shell=False), prompt="The diff.")
trio.run(main)
"""


async def test_a_killed_bridge_takes_codex_with_it_and_frees_the_thread(real, pytestconfig):
    real.model.enqueue(hold := Hold())
    command = [sys.executable, "-c", BRIDGE, real.workspace, real.root / "scratch", real.root / "guard"]
    bridge = await trio.lowlevel.open_process(command, cwd=pytestconfig.rootpath, stdin=subprocess.DEVNULL)
    try:
        await happened(hold.arrived)
        family, thread_id = descendants(), real.model.requests[0].thread
        async with real.open() as client:
            with fails("thread_unavailable", "Another Codex client"):
                await ask_once(client, real.spec(), thread_id)
            bridge.kill()
            async with client.thread(real.spec(), thread_id) as thread:
                assert await assert_recall_is_true_to_the_model(real, thread, "The diff.") == Recall(
                    True, None
                )
        await all_ended(family)
    finally:
        bridge.kill()
        await bridge.wait()


async def test_a_deleted_thread_is_gone(real):
    async with real.open() as client:
        async with client.thread(real.spec()) as thread:
            await ask(thread)
        for thread_id in (thread.id, thread.id, "never-existed"):
            await client.delete_thread(thread_id)
        with fails("thread_unavailable", "is gone"):
            await ask_once(client, real.spec(), thread.id)


async def test_login_model_and_effort_are_checked_with_no_request(real):
    (real.codex_home / "config.toml").write_text("")
    async with real.open() as client:
        with fails("not_logged_in"):
            await client.choose_model(None, None, "high")
        await client.describe()
        write(real.codex_home, {"auth.json": '{"OPENAI_API_KEY": "not-a-key"}'})
        # With a key, Codex would ask the service for its models.
        real.configure(tables="[features]\napi_key_model_discovery = false")
        assert await client.choose_model(None, None, "high") == ModelChoice("gpt-6.2-sol", "high", 450_000)
        with fails("invalid_model", "gpt-5.5"):
            await client.choose_model("gpt-0", None, "high")
        with fails("invalid_effort", "medium"):
            await client.choose_model(None, "extreme", "high")


async def test_huge_lines_and_odd_characters_pass_intact(real):
    answer, bulk = "中\u2028" * 1000, "𝄞\u2028" * 500_000  # Codex echoes a prompt, on lines of 3.5 MB here
    real.model.enqueue(answer)
    async with real.open() as client:
        assert await ask_once(client, real.spec(), prompt=f"{bulk}\udc80\\\udc81") == answer
    assert real.model.requests[0].prompt == f"{bulk}\\udc80\\\\udc81"
