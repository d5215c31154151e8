"""Turns on the in-memory Codex, in virtual time. The `client` fixture checks that nothing is left."""

import json
import math
from base64 import b64encode

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from codex_workflow.codex.codex import open_codex
from codex_workflow.codex.values import Limits, Tokens
from tests.support.codex_calls import Heard, Recall, ask, ask_once, fails, recall, running, spec
from tests.support.memory_codex import Fail, Gate, Pretend, Refuse

LIMITS = Limits()


async def test_a_turn_returns_its_answer_and_reports_as_it_goes(client, autojump_clock, memory):
    async def work(turn):
        turn.item("reasoning", summary=["private"])
        turn.say("Checking\nthe \x1b[31mparser", phase="commentary")
        turn.say({"verdict": "pass"}, phase="commentary")
        actions = [{"type": "read", "name": "a.py", "command": "cat a.py"}]
        turn.item("commandExecution", command="cat a.py", commandActions=actions, aggregatedOutput="raw")
        turn.emit("error", willRetry=True, error={"message": "Reconnecting... 1/5"})
        return {"verdict": "changes_requested"}

    memory.enqueue(work)
    heard = Heard()
    assert json.loads(await ask_once(client, listener=heard)) == {"verdict": "changes_requested"}
    assert heard.lines == [r"Checking the \x1b[31mparser", "Reading a.py", "Reconnecting... 1/5"]
    assert (heard.receipts, heard.totals, heard.fences) == (1, [Tokens(100, 40, 10, 3)], [])


@pytest.mark.parametrize(
    "not_an_answer",
    [
        lambda turn: turn.say("pass", delivery="async"),
        lambda turn: turn.say("pass", phase="commentary"),
        lambda turn: (turn.say("pass", phase=None), turn.item("commandExecution", command="ls")),
    ],
    ids=["async", "commentary", "followed by work"],
)
async def test_only_the_last_word_is_the_answer(client, autojump_clock, memory, not_an_answer):
    async def work(turn):
        not_an_answer(turn)

    memory.enqueue(work)
    async with client.thread(spec()) as thread:
        assert await ask(thread) == ""
    async with client.thread(spec(), thread.id) as thread:
        assert await recall(thread) == Recall(True, None)


async def test_the_message_of_a_failed_turn_is_no_answer(client, autojump_clock, memory):
    async def work(turn):
        turn.say("pass")
        return Fail()

    memory.enqueue(work)
    async with client.thread(spec()) as thread:
        with fails("overloaded"):
            await ask(thread)
        assert await recall(thread) == Recall(True, None)


async def test_cancel_before_the_turn_has_started_still_stops_it(client, autojump_clock, memory):
    window = memory.intercept("turn/started", Gate())
    memory.enqueue(Gate())
    async with running(ask_once, client) as job:
        await window.reached.wait()
        job.scope.cancel()
        await wait_all_tasks_blocked()
        assert not job.done.is_set()
        window.release()
    assert [turn.status for turn in memory.turns] == ["interrupted"]
    assert memory.calls["turn/interrupt"] == 1


async def test_a_late_receipt_is_adopted_and_stopped(client, autojump_clock, memory):
    receipt = memory.intercept("turn/start", Gate())
    memory.enqueue(Gate())
    heard = Heard()
    async with running(ask_once, client, listener=heard) as job:
        await receipt.reached.wait()
        job.scope.cancel()
        await trio.sleep(LIMITS.interrupt_seconds + 1)
        assert heard.fences == ["start_receipt_pending"]
        receipt.release()
    assert job.outcome == "cancelled"
    assert [turn.status for turn in memory.turns] == ["interrupted"]
    assert memory.calls["turn/start"] == memory.calls["turn/interrupt"] == 1


async def test_a_receipt_that_never_comes_ends_with_the_process(client, autojump_clock, memory):
    memory.intercept("turn/start", Gate())
    with fails("codex_timeout"):
        await ask_once(client)
    assert memory.live_processes == []


async def test_only_its_own_completion_proves_that_a_turn_ended(client, autojump_clock, memory):
    memory.intercept("turn/interrupt", Pretend(), times=math.inf)
    memory.enqueue(model := Gate())
    heard = Heard()
    async with running(ask_once, client, spec(durable=False), listener=heard) as job:
        await model.reached.wait()
        job.scope.cancel()
        turn = model.subject
        turn.emit("thread/status/changed", status={"type": "idle"})
        turn.emit("thread/closed")
        turn.emit("turn/completed", turn={"id": "another", "status": "completed"})
        await trio.sleep(LIMITS.interrupt_seconds + 1)
        assert heard.fences == ["interruption_unconfirmed"]
        assert not job.done.is_set() and memory.subscriptions == [turn.thread]
        model.release()
    assert (job.outcome, turn.thread.releases) == ("cancelled", 1)


async def test_a_stuck_turn_ends_its_process_but_not_the_work_of_others(client, autojump_clock, memory):
    memory.intercept("turn/interrupt", Pretend())
    memory.enqueue(stuck := Gate(), healthy := Gate("kept"))
    async with running(ask_once, client) as first:
        await stuck.reached.wait()
        async with running(ask_once, client) as second:
            await healthy.reached.wait()
            first.scope.cancel()
            await trio.sleep(200)
            assert await ask_once(client) == "done"
            assert len(memory.live_processes) == 2 and not first.done.is_set()
            healthy.release()
    assert (first.outcome, second.outcome) == ("cancelled", "kept")
    assert len(memory.live_processes) == 1 and memory.processes[0].dead.is_set()


@pytest.mark.parametrize(("same_task", "within"), [(True, 36), (False, 91)])
async def test_a_thread_held_around_a_stuck_turn_does_not_keep_it_alive(
    client, autojump_clock, memory, same_task, within
):
    memory.intercept("turn/interrupt", Pretend())
    memory.enqueue(Gate())

    async def inner():
        with trio.move_on_after(0.5):
            await ask_once(client, spec(durable=False))

    async with client.thread(spec()):
        if same_task:
            await inner()
        else:
            async with running(inner):
                pass
        assert memory.live_processes == [] and trio.current_time() < within


async def test_a_refused_interrupt_is_sent_again(client, autojump_clock, memory):
    memory.intercept("turn/interrupt", Refuse("Server overloaded", -32001))
    memory.enqueue(Gate())
    with trio.move_on_after(1):
        await ask_once(client)
    assert memory.calls["turn/interrupt"] == 2 and len(memory.live_processes) == 1


@pytest.mark.parametrize("callback", ["received", "activity"])
async def test_a_listener_that_raises_stops_the_turn_first(client, autojump_clock, memory, callback):
    async def work(turn):
        turn.say("Reading", phase="commentary")
        return Gate()

    memory.enqueue(work)
    heard = Heard()
    setattr(heard, callback, lambda *args: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        await ask_once(client, listener=heard)
    assert memory.turns[0].status == "interrupted"


async def test_a_fence_that_cannot_be_recorded_does_not_cut_the_wait_short(client, autojump_clock, memory):
    memory.intercept("turn/interrupt", Pretend())
    memory.enqueue(Gate())
    heard = Heard()
    heard.fence = lambda state: 1 / 0
    with pytest.raises(ZeroDivisionError):
        await ask_once(client, listener=heard)
    assert memory.live_processes == []


@pytest.mark.parametrize(
    ("method", "params", "outcome"),
    [
        ("item/reasoning/summaryTextDelta", {"delta": "x"}, "done"),
        ("error", {"willRetry": True, "error": {"message": "Reconnecting"}}, "idle_timeout"),
    ],
)
async def test_the_idle_limit_spares_a_busy_model_but_not_endless_retries(
    client, autojump_clock, memory, method, params, outcome
):
    async def work(turn):
        for _ in range(5):
            await trio.sleep(LIMITS.idle_turn_seconds - 1)
            turn.emit(method, **params)
        return "done"

    memory.enqueue(work)
    async with running(ask_once, client) as job:
        assert await job.finished() == outcome


async def test_a_final_error_with_no_completion_is_reported_soon(client, autojump_clock, memory):
    memory.enqueue(Fail("other", "It broke.", completes=False))
    with fails("model_error", "It broke"):
        await ask_once(client)
    assert trio.current_time() == LIMITS.interrupt_seconds


async def test_death_mid_turn_is_noticed_and_the_thread_goes_on_in_a_new_process(
    client, autojump_clock, memory
):
    async def die(turn):
        memory.kill()

    memory.enqueue("first", die)
    async with client.thread(spec()) as thread:
        await ask(thread, key="one")
        for _ in range(2):
            with fails("codex_exited"):
                await ask(thread, key="two")
    assert trio.current_time() < 1
    heard = Heard()
    async with client.thread(spec(), thread.id) as thread:
        recalled = [await recall(thread, key, heard) for key in ("one", "two", "three")]
    assert recalled == [Recall(True, "first"), Recall(True, None), Recall(False, None)]
    assert heard.totals[-1] == Tokens(100, 40, 10, 3)


async def test_a_prompt_that_was_summarised_away_is_not_recalled(client, autojump_clock, memory):
    async def compact(turn):
        turn.item("contextCompaction")
        return Fail()

    memory.enqueue(compact, Fail())
    async with client.thread(spec()) as thread:
        for _ in range(2):
            with fails("overloaded"):
                await ask(thread)
            assert await recall(thread) == Recall(False, None)
    assert memory.calls["thread/turns/list"] == 0


@pytest.mark.parametrize("how", [Refuse(), Pretend({"dataBase64": b64encode(b'{"task_complete"').decode()})])
async def test_no_answer_is_read_back_unless_the_file_confirms_it(client, autojump_clock, memory, how):
    async with client.thread(spec()) as thread:
        await ask(thread)
    memory.intercept("fs/readFile", how)
    async with client.thread(spec(), thread.id) as thread:
        assert await recall(thread) == Recall(True, None)


async def test_the_threads_file_is_not_read_for_a_new_question(client, autojump_clock, memory):
    async with client.thread(spec()) as thread:
        await ask(thread)
    async with client.thread(spec(), thread.id) as thread:
        await recall(thread, "new")
    assert memory.calls["fs/readFile"] == 0


async def test_recall_reads_every_page(client, autojump_clock, memory):
    memory.script = lambda turn: turn.key
    async with client.thread(spec()) as thread:
        for number in range(20):
            await ask(thread, key=str(number))
    async with client.thread(spec(), thread.id) as thread:
        assert [(await recall(thread, key)).answer for key in ("0", "19")] == ["0", "19"]


async def test_the_cap_holds_requests_back_but_never_an_interrupt(memory, tmp_path, autojump_clock):
    memory.enqueue(model := Gate())
    async with (
        open_codex(memory.launch, Limits(requests_in_flight=1)) as client,
        running(ask_once, client) as job,
    ):
        await model.reached.wait()
        slow = memory.intercept("thread/delete", Gate())
        async with running(client.delete_thread, "a"), running(client.delete_thread, "b"):
            await slow.reached.wait()
            job.scope.cancel()
            await wait_all_tasks_blocked()
            assert memory.calls["thread/delete"] == 1 and memory.live_turns == []
            slow.release()
    memory.assert_clean()
