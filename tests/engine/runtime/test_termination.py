"""Auxiliary turns, and the rule that only `turn/completed` or an exit ends a turn."""

import pytest
import trio

from codex_workflow.review.briefs import CONTINUE
from tests.support.codex_calls import fails
from tests.support.memory_codex import Fail, Gate
from tests.support.memory_work import (
    CONFLICT,
    DEFECT,
    PASS,
    children,
    counts,
    ignore_interrupts,
    planned,
    quiet,
    state,
    turns,
)

UNCONFIRMED = "interruption_unconfirmed"


async def test_each_private_thread_is_released_once_and_has_its_own_usage(codex, work):
    codex.enqueue(DEFECT, CONFLICT)
    view = await work.call("review")
    await quiet()
    assert turns(codex) == ["review", "alignment", "reconciliation"]
    assert (children(codex), counts(view)) == ([(1, 1)] * 3, (1, 1))
    assert [turn.thread.durable for turn in codex.turns[1:]] == [True, False, False]
    stages = {
        stage: (usage["turns"], usage["inputTokens"]) for stage, usage in view["usage"]["stages"].items()
    }
    assert stages == dict.fromkeys(["planner", "reviewer", "alignment", "reconciliation"], (1, 100))


async def test_a_backoff_longer_than_the_idle_timer_keeps_the_process(world, codex):
    world.settings = world.settings.model_copy(update={"idle_exit_seconds": 2})
    work = await planned(await world.spawn())
    codex.enqueue(DEFECT, Fail(), Fail())
    assert state(await work.call("review")) == ("fixing", "completed", None)
    assert turns(codex) == ["review", "alignment", "alignment", "alignment"]
    assert len({turn.process for turn in codex.turns[1:]}) == 1


@pytest.fixture
async def stuck(codex, work):
    """The alignment turn of a review whose caller has aborted, and which Codex does not stop."""
    codex.enqueue(DEFECT, gate := Gate({"conflicts": []}))
    call = await work.held_at(gate)
    ignore_interrupts(codex)
    call.abort()
    assert state(await work.call("status", waitSeconds=600))[2] == UNCONFIRMED
    return gate.subject


async def test_an_unconfirmed_interrupt_bars_all_model_work(world, server, codex, work, stuck):
    other = await world.spawn()
    before = list(codex.requests)
    for on in (server, other):
        for name in ("review", "submit", "resume"):
            with fails(UNCONFIRMED):
                await work.call(name, on)
        await work.attach(on)
        view = await work.call("status", on)
        assert (state(view)[2], view["continuation"]["available"]) == (UNCONFIRMED, False)
    assert (codex.requests, codex.subscriptions, codex.live_turns) == (before, [stuck.thread], [stuck])

    stuck.interrupt()
    assert state(await work.call("status", waitSeconds=600)) == ("reviewing", "waiting", "interrupted")
    assert state(await work.call("resume")) == ("fixing", "completed", None)


async def test_a_queued_submission_is_not_retried_over_an_unconfirmed_turn(world, codex, work):
    _, gate = await work.mid_turn("submit")
    ignore_interrupts(codex)
    await work.call("reassign", person=True, toSessionId="heir")
    await (await world.spawn()).call("session/attach", sessionId="heir", cwd="/heir")
    await trio.sleep(20)
    assert (state(await work.call("status", session="heir"))[2], turns(codex)) == (UNCONFIRMED, ["review"])
    gate.subject.interrupt()
    await quiet()
    assert (await work.call("status", session="heir"))["phase"] == "passed"


async def test_no_reply_and_no_idle_status_confirms_an_interrupt(codex, work, stuck):
    process, thread = stuck.process, stuck.thread
    process.write(b'{"id":9001,"result":{"status":"unsubscribed"}}\n')
    process.write(b'{"id":9002,"result":{"thread":{"id":"%s"}}}\n' % thread.id.encode())
    process.emit("thread/status/changed", {"threadId": thread.id, "status": {"type": "idle"}})
    process.emit("turn/completed", {"threadId": thread.id, "turn": {"id": "other", "status": "completed"}})
    await quiet()
    assert (state(await work.call("status"))[2], thread.releases) == (UNCONFIRMED, 0)
    stuck.interrupt()


@pytest.mark.parametrize("proof", ["turn/completed", "exit"])
async def test_cancel_resume_and_stop_at_once_share_one_cleanup(world, server, codex, work, stuck, proof):
    cancel, resume = work.begin("cancel"), work.begin("resume")
    server.begin_stop()
    await quiet()
    assert stuck.live and not server.gone.is_set()
    if proof == "turn/completed":
        stuck.say({"conflicts": []})
        stuck._complete("completed")
    await server.gone.wait()
    assert (await cancel.result())["phase"] == "cancelled"
    with fails(UNCONFIRMED):
        await resume.result()
    interrupts = [params for method, params in codex.requests if method == "turn/interrupt"]
    assert interrupts == [{"threadId": stuck.thread.id, "turnId": stuck.id}]
    assert (stuck.thread.releases, turns(codex)) == (proof == "turn/completed", ["review", "alignment"])
    view = await work.call("status", await world.spawn())
    assert (state(view), view["reviewCycles"]) == (("cancelled", "cancelled", None), 0)


async def test_a_fence_that_could_not_be_stored_still_bars_work_and_is_stored_later(
    world, server, codex, work
):
    call, gate = await work.mid_turn()
    ignore_interrupts(codex)
    server.commit_fails = lambda: True
    call.abort()
    await trio.sleep(10)
    with fails(UNCONFIRMED):
        await work.call("resume")
    server.commit_fails = lambda: False
    await quiet()
    assert state(await work.call("status", await world.spawn()))[2] == UNCONFIRMED
    gate.subject.interrupt()


async def test_a_bridge_starts_no_turn_beside_its_own_displaced_one(world, codex, work):
    codex.enqueue(DEFECT, gate := Gate())
    await work.held_at(gate)
    ignore_interrupts(codex)
    codex.enqueue(Fail("other"))
    assert state(await work.steal(await world.spawn()).result())[2] == "model_error"
    with fails(UNCONFIRMED):
        await work.call("resume")
    assert codex.live_turns == [gate.subject]
    gate.subject.interrupt()


async def test_a_cancel_before_the_turn_has_started_really_stops_it(codex, work):
    codex.enqueue(Gate())
    await work.held_at(gate := codex.intercept("turn/started", Gate()))
    cancel = work.begin("cancel")
    await quiet()
    gate.release()
    assert state(await cancel.result()) == ("cancelled", "cancelled", None)
    assert codex.turns[-1].status == "interrupted"


async def test_a_late_start_receipt_is_adopted_and_stopped(codex, work):
    codex.enqueue(Gate())
    await work.held_at(gate := codex.intercept("turn/start", Gate(after=True)))
    assert state(await work.call("cancel")) == ("cancelled", "cancelled", "start_receipt_pending")
    gate.release()
    assert state(await work.call("status", waitSeconds=600)) == ("cancelled", "cancelled", None)
    assert [turn.status for turn in codex.turns[1:]] == ["interrupted"]


async def test_a_cancel_that_races_the_answer_has_one_outcome(server, codex):
    outcomes = set()
    for lead in range(0, 40, 2):
        work = await planned(server, f"lead-{lead}")
        call, gate = await work.mid_turn()
        gate.release()
        for _ in range(lead):
            await trio.lowlevel.checkpoint()
        await (cancel := work.begin("cancel")).done.wait()
        await quiet()
        view = await work.call("status")
        assert (await call.result())["phase"] == view["phase"]
        outcomes.add((view["phase"], view["reviewCycles"], getattr(cancel.outcome, "kind", None)))
    assert outcomes == {("cancelled", 0, None), ("passed", 1, "wrong_phase")}


@pytest.mark.parametrize(("entry", "phase"), [("start", "planning"), ("review", "reviewing")])
async def test_an_abort_in_mid_turn_parks_the_run_for_resume(server, codex, entry, phase):
    if entry == "start":
        codex.enqueue(gate := Gate())
        call = await server.begin("start", cwd="/project", task="Add a feature.").reaches(gate)
    else:
        call, gate = await (await planned(server)).mid_turn()
    call.abort()
    await quiet()
    view = await server.call("status")
    assert (state(view), gate.subject.status) == ((phase, "waiting", "interrupted"), "interrupted")
    assert view["continuation"] == {"available": True, "reason": "interrupted"}
    view = await server.call("resume", instruction="Be brief.")
    assert state(view) == ("executing" if entry == "start" else "passed", "completed", None)
    assert codex.turns[-1].thread is gate.subject.thread
    assert codex.turns[-1].prompt.startswith(CONTINUE) and "Be brief." in codex.turns[-1].prompt


async def test_ending_codex_for_one_stuck_turn_loses_no_other_workflows_work(server, codex, work, stuck):
    other, newcomer = await planned(server, "other"), await planned(server, "newcomer")
    call, thinking = await other.mid_turn(then=PASS)
    await trio.sleep(300)
    assert codex.live_turns == [stuck, thinking.subject]
    assert (await newcomer.call("review"))["phase"] == "passed"
    assert codex.turns[-1].process is not stuck.process
    thinking.release()
    view = await call.result()
    assert (view["phase"], view["usage"]["stages"]["reviewer"]["turns"]) == ("passed", 1)
    assert state(await work.call("status", waitSeconds=600)) == ("reviewing", "waiting", "interrupted")
    assert stuck.process.dead.is_set()
