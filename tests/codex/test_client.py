"""Processes, threads and checks on the in-memory Codex, in virtual time."""

import json
import logging
import math

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from codex_workflow.codex.codex import open_codex
from codex_workflow.codex.values import Limits, ModelChoice
from tests.support.codex_calls import ask, ask_once, fails, running, spec
from tests.support.memory_codex import Fail, Gate, Pretend, Refuse

LIMITS = Limits()


async def stored_thread(client):
    async with client.thread(spec()) as thread:
        await ask(thread)
    return thread.id


async def test_the_process_starts_on_demand_and_exits_only_when_unpinned(client, autojump_clock, memory):
    await wait_all_tasks_blocked()
    assert memory.processes == []
    async with client.thread(spec()):
        await trio.sleep(10 * LIMITS.idle_exit_seconds)
    await trio.sleep(LIMITS.idle_exit_seconds - 1)
    assert len(memory.live_processes) == 1
    await trio.sleep(2)
    assert memory.live_processes == []
    assert await ask_once(client) == "done"


@pytest.mark.parametrize(("durable", "method"), [(True, "thread/archive"), (False, "thread/unsubscribe")])
async def test_a_thread_is_released_once(client, autojump_clock, memory, durable, method):
    await ask_once(client, spec(durable=durable))
    assert memory.calls[method] == 1 == memory.calls["thread/archive"] + memory.calls["thread/unsubscribe"]


@pytest.mark.parametrize("method", ["thread/start", "thread/resume"])
async def test_a_thread_that_arrives_after_a_cancel_is_released_unused(
    client, autojump_clock, memory, method
):
    resume = await stored_thread(client) if method == "thread/resume" else None
    turns = len(memory.turns)
    pending = memory.intercept(method, Gate())
    async with running(ask_once, client, resume=resume) as job:
        await pending.reached.wait()
        job.scope.cancel()
        await trio.sleep(LIMITS.rpc_seconds - 1)
        pending.release()
    (thread,) = memory.threads.values()
    assert (job.outcome, len(memory.turns), thread.releases) == ("cancelled", turns, thread.loads)


@pytest.mark.parametrize("method", ["initialize", "config/read", "thread/start"])
async def test_an_unanswered_request_costs_the_process_its_job(client, autojump_clock, memory, method):
    memory.intercept(method, Gate(after=True))
    with fails("codex_unavailable" if method == "initialize" else "codex_timeout", method):
        await ask_once(client)
    await wait_all_tasks_blocked()
    assert memory.live_processes == []
    assert await ask_once(client) == "done"


@pytest.mark.parametrize("how", [Refuse(), Gate()], ids=["refused", "unanswered"])
async def test_a_failed_release_keeps_the_answer_and_frees_the_thread(client, autojump_clock, memory, how):
    memory.intercept("thread/archive", how)
    memory.intercept("thread/unsubscribe", how)
    assert await ask_once(client) == "done"
    await wait_all_tasks_blocked()
    assert memory.live_processes == []


async def test_archiving_waits_for_the_threads_own_writer_to_end(client, autojump_clock, memory):
    memory.intercept("thread/archive", Refuse("thread T already has an active writer"), times=2)
    assert await ask_once(client) == "done"
    assert (memory.calls["thread/archive"], memory.calls["thread/unsubscribe"]) == (3, 0)


async def test_an_overloaded_request_is_repeated(client, autojump_clock, memory):
    memory.intercept("thread/start", Refuse("Server overloaded; retry later.", -32001), times=2)
    assert await ask_once(client) == "done"


@pytest.mark.parametrize(
    "lie",
    [
        {"activePermissionProfile": None},
        {"approvalPolicy": "on-request"},
        {"sandbox": {"type": "workspaceWrite"}},
        {"sandbox": {"type": "readOnly", "networkAccess": True}},
    ],
)
async def test_no_turn_runs_on_an_unconfirmed_lockdown(client, autojump_clock, memory, lie):
    await client.describe()
    (process,) = memory.processes
    start = process._on_thread_start
    process._on_thread_start = lambda params: start(params) | lie
    with fails("lockdown_unconfirmed"):
        await ask_once(client)
    assert memory.turns == []


async def test_a_lost_thread_is_reported_and_never_replaced(client, autojump_clock, memory):
    with fails("thread_unavailable", "is gone"):
        await ask_once(client, resume="lost")
    assert memory.calls["thread/start"] == 0


async def test_resume_outwaits_a_dying_writer_but_not_a_living_one(client, autojump_clock, memory):
    thread = memory.threads[await stored_thread(client)]
    thread.writer = object()
    with fails("thread_unavailable", "Another Codex client"):
        await ask_once(client, resume=thread.id)
    async with running(ask_once, client, resume=thread.id) as job:
        await trio.sleep(2.1)
        thread.writer = None
    assert job.outcome == "done"


async def test_a_thread_cannot_be_opened_twice(client, autojump_clock):
    async with client.thread(spec(), await stored_thread(client)) as thread:
        with fails("thread_unavailable"):
            await ask_once(client, resume=thread.id)
        assert await ask(thread) == "done"


@pytest.mark.parametrize("method", ["thread/start", "turn/start", "turn/interrupt"])
async def test_a_stop_is_bounded_whatever_hangs(client, autojump_clock, memory, method):
    memory.intercept(method, Gate(), times=math.inf)
    memory.enqueue(Gate())
    async with running(ask_once, client) as job:
        await wait_all_tasks_blocked()
        client.stopping()
        job.scope.cancel()
    await trio.sleep_until(LIMITS.stop_seconds)
    await wait_all_tasks_blocked()
    assert trio.current_time() == LIMITS.stop_seconds and memory.live_processes == []
    with fails("interrupted"):
        await ask_once(client)


async def test_an_outer_cancel_still_interrupts_and_releases(memory, tmp_path, autojump_clock):
    memory.enqueue(Gate())
    with trio.move_on_after(1):
        async with open_codex(memory.launch, LIMITS) as client:
            await ask_once(client)
    assert memory.calls["turn/interrupt"] == memory.calls["thread/archive"] == trio.current_time() == 1
    memory.assert_clean()


async def test_an_error_in_the_body_comes_out_bare(memory, tmp_path):
    with pytest.raises(KeyError):
        async with open_codex(memory.launch, LIMITS) as client, client.thread(spec()):
            raise KeyError
    memory.assert_clean()


@pytest.mark.parametrize(
    ("config", "asked", "choice"),
    [
        ({}, (None, None, "high"), ("gpt-6.2-sol", "high")),
        ({"model": "gpt-5.5"}, (None, None, "xhigh"), ("gpt-5.5", "low")),
        ({}, ("gpt-5.5", "medium", "high"), ("gpt-5.5", "medium")),
        ({"model_provider": "local"}, ("llama", None, "high"), ("llama", None)),
    ],
)
async def test_model_and_effort_are_settled(client, autojump_clock, memory, config, asked, choice):
    memory.config = config
    assert await client.choose_model(*asked) == ModelChoice(*choice, 244_800)


async def test_a_bad_model_or_effort_names_the_good_ones(client, autojump_clock):
    with fails("invalid_model", "gpt-6.2-sol, gpt-5.5"):
        await client.choose_model("gpt-0", None, "low")
    with fails("invalid_effort", "low, medium, high"):
        await client.choose_model("gpt-5.5", "xhigh", "low")


async def test_a_login_after_the_process_started_is_seen(client, autojump_clock, memory):
    memory.logged_in = False
    with fails("not_logged_in", "codex-workflow login"):
        await client.choose_model(None, None, "low")
    await client.describe()
    memory.logged_in = True
    await client.choose_model(None, None, "low")
    await client.choose_model(None, None, "low")
    assert memory.calls["model/list"] == 1


async def test_a_rejected_login_is_read_afresh(client, autojump_clock, memory):
    memory.enqueue(Fail("unauthorized"))
    with fails("not_logged_in"):
        await ask_once(client, spec(shell=False))
    await ask_once(client, spec(shell=False))
    assert len(memory.processes) == 2


async def test_a_new_process_gives_no_shell_on_the_proof_of_an_old_one(client, autojump_clock, memory):
    proof = await client.prove(spec().sandbox)
    await trio.sleep(Limits().idle_exit_seconds + 1)
    memory.sandbox_works = False
    with fails("codex_exited", "sandbox no longer works"):
        await ask_once(client, spec(sandbox=proof.sandbox))
    assert proof.flaw is None and not memory.threads


@pytest.mark.parametrize(("stdout", "flaw"), [("ran connected", "the network"), ("", "cannot run")])
async def test_the_probe_finds_a_leaky_or_dead_sandbox_and_tries_each_once(
    client, autojump_clock, memory, stdout, flaw
):
    memory.intercept("command/exec", Pretend({"stdout": stdout, "stderr": ""}))
    for _ in range(2):
        assert flaw in (await client.prove(spec().sandbox)).flaw
    await trio.sleep(Limits().idle_exit_seconds + 1)  # what was found ends with the process
    assert (await client.prove(spec().sandbox)).flaw is None


@pytest.mark.parametrize(
    ("method", "answer"),
    [
        ("item/commandExecution/requestApproval", {"result": {"decision": "decline"}}),
        ("mcpServer/elicitation/request", {"result": {"action": "decline"}}),
        ("new/method", {"error": {"code": -32601, "message": "Not supported."}}),
    ],
)
async def test_a_request_from_codex_is_refused_even_when_its_id_is_one_of_ours(
    client, autojump_clock, memory, method, answer
):
    async def ask_back(params):
        memory.processes[0].write(b'{"id": 1, "method": "%b", "params": {}}\n' % method.encode())

    memory.intercept("initialize", ask_back)
    assert await ask_once(client) == "done"
    assert memory.processes[0].answers == [{"id": 1, **answer}]


async def test_noise_is_skipped_and_logs_hold_no_content(client, autojump_clock, memory, caplog):
    async def noisy(turn):
        for line in (b"SECRET", b"\xff", b"[1]", b"", b'{"id": 999, "result": {}}', b"[" * 100_000):
            turn.process.write(line + b"\r\n")
        turn.emit("item/completed", item="SECRET")
        return "SECRET"

    caplog.set_level(logging.DEBUG)
    memory.enqueue(noisy)
    assert await ask_once(client, prompt="SECRET") == "SECRET"
    assert "Skipped" in caplog.text and "SECRET" not in caplog.text


async def test_a_huge_line_split_inside_characters_arrives_intact(client, memory):
    answer = "中\u2028" * 900_000

    async def in_pieces(turn):
        item = {"type": "agentMessage", "id": "m", "text": answer, "phase": "final_answer"}
        params = {"threadId": turn.thread.id, "turnId": turn.id, "item": item}
        line = (
            json.dumps({"method": "item/completed", "params": params}, ensure_ascii=False).encode() + b"\r\n"
        )
        for start in range(0, len(line), 4099):
            turn.process.write(line[start : start + 4099])

    memory.enqueue(in_pieces)
    assert await ask_once(client) == answer
