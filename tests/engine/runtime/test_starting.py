"""From the call to the first model turn of a foreground review."""

import pytest
import trio

from tests.support.codex_calls import fails
from tests.support.memory_codex import Gate, Refuse
from tests.support.memory_work import DEFECT, children, counts, fail_next_commit, quiet, state, turns

PASSED = ("passed", "completed", None)


async def test_a_failed_creation_leaves_the_workflow_ready_for_another_review(server, codex, work):
    codex.intercept("thread/start", Refuse("No room for a thread."))
    view = await work.call("review")
    assert state(view) == ("executing", "failed", "codex_unavailable")
    assert "No room for a thread." in view["error"]["message"]
    assert (counts(view), turns(codex), view["continuation"]["available"]) == ((0, 0), [], False)
    assert [summary["id"] for summary in (await server.call("list"))["workflows"]] == [work.id]

    view = await work.call("review")
    await quiet()
    assert (state(view), counts(view), children(codex)) == (PASSED, (1, 1), [(1, 1)])


async def test_a_failed_start_of_a_later_round_stays_in_fixing(codex, work):
    codex.enqueue(DEFECT)
    await work.call("review")
    work.edit()
    codex.intercept("skills/list", Refuse())
    view = await work.call("review")
    assert (state(view), counts(view)) == (("fixing", "failed", "codex_unavailable"), (1, 1))
    assert state(await work.call("review")) == PASSED


async def test_a_new_workflow_that_could_never_run_is_not_stored(server, codex):
    codex.logged_in = False
    with fails("not_logged_in"):
        await server.call("start", cwd="/project", task="Add a feature.")
    assert (await server.call("list"))["workflows"] == []


async def test_a_thread_that_arrives_after_an_abort_is_released_unused(codex, work):
    call = await work.held_at(gate := codex.intercept("thread/start", Gate(after=True)))
    call.abort()
    assert await call.result() is None
    gate.release()
    await quiet()
    assert (children(codex), turns(codex)) == ([(1, 1)], [])
    view = await work.call("status")
    assert (state(view), counts(view)) == (("executing", "waiting", None), (0, 0))
    view = await work.call("review")
    assert (state(view), counts(view)) == (PASSED, (1, 1))


async def test_a_retry_waits_for_the_aborted_start_to_clean_up(codex, work):
    call = await work.held_at(gate := codex.intercept("thread/start", Gate(after=True)))
    call.abort()
    await call.result()
    retry = work.begin("review")
    await quiet()
    assert children(codex) == [(1, 0)]
    gate.release()
    assert state(await retry.result()) == PASSED


async def test_a_failed_write_of_the_beginning_rolls_back_and_releases_the_thread(server, codex, work):
    call = await work.held_at(gate := codex.intercept("thread/start", Gate()))
    before, *_ = work.row()
    fail_next_commit(server, when=lambda: server.store.records.get(work.id).phase == "reviewing")
    gate.release()
    with fails("store_unavailable", "Free some disk space"):
        await call.result()
    record, _, owner = work.row()
    assert (record, owner, children(codex), turns(codex)) == (before, None, [(1, 1)], [])
    view = await work.call("review")
    assert (state(view), counts(view)) == (PASSED, (1, 1))


@pytest.mark.parametrize("entry", ["review", "submit"])
async def test_a_cancel_during_creation_gives_the_waiting_call_the_cancelled_view(codex, work, entry):
    call = await work.held_at(gate := codex.intercept("thread/start", Gate(after=True)), entry)
    cancelled = await work.call("cancel")
    assert await call.result() == cancelled
    gate.release()
    await quiet()
    view = await work.call("status")
    assert (state(view), counts(view)) == (("cancelled", "cancelled", None), (0, 0))
    assert (list(view["usage"]["stages"]), turns(codex), children(codex)) == (["planner"], [], [(1, 1)])


@pytest.mark.parametrize("arrives", [True, False], ids=["the thread arrives", "it never does"])
async def test_a_stop_waits_for_creation_to_settle(world, server, codex, work, arrives):
    call = await work.held_at(gate := codex.intercept("thread/start", Gate(after=True)))
    server.begin_stop()
    await quiet()
    assert not server.gone.is_set()
    if arrives:
        gate.release()
    await server.gone.wait()
    assert (children(codex), turns(codex), codex.live_processes) == ([(1, int(arrives))], [], [])
    reopened = await work.call("status", await world.spawn())
    assert state(reopened) == state(await call.result()) == ("executing", "waiting", None)


@pytest.mark.parametrize("awaited", ["initialize", "config/read"])
@pytest.mark.parametrize("replaced", ["owner", "session"])
async def test_a_caller_overtaken_before_its_job_is_stored_writes_nothing(
    world, codex, work, awaited, replaced
):
    first, second = await world.spawn(), await world.spawn()
    call = await work.held_at(gate := codex.intercept(awaited, Gate()), on=first)
    if replaced == "owner":
        assert state(await work.call("review", second)) == PASSED
    else:
        await work.call("reassign", second, person=True, toSessionId="heir")
    await quiet()
    theirs = work.row()
    gate.release()
    await call.done.wait()
    assert (call.outcome.phase if replaced == "owner" else call.outcome.kind) in ("passed", "not_found")
    assert (work.row(), len(turns(codex))) == (theirs, replaced == "owner")


STARTING = ["model/list", "skills/list", "thread/start", "turn/start"]


@pytest.mark.parametrize("awaited", STARTING)
@pytest.mark.parametrize("replaced", ["owner", "session"])
async def test_a_caller_replaced_at_any_await_is_refused_and_writes_nothing(
    world, codex, work, awaited, replaced
):
    first, second = await world.spawn(), await world.spawn()
    call = await work.held_at(gate := codex.intercept(awaited, Gate()), on=first)
    if replaced == "owner":
        assert state(await work.steal(second).result()) == PASSED
    else:
        await work.call("reassign", second, person=True, toSessionId="heir")
    with fails("superseded"):
        await call.result()
    await quiet()
    theirs = work.row()[:2]
    gate.release()
    await quiet()
    assert work.row()[:2] == theirs
    assert all(pair == (1, 1) for pair in children(codex))
    assert len(turns(codex)) == (replaced == "owner") + (awaited == "turn/start")


async def test_a_displaced_caller_is_refused_without_waiting_for_its_successor(world, codex, work):
    call = await work.held_at(creation := codex.intercept("thread/start", Gate()))
    codex.enqueue(thinking := Gate(DEFECT))
    successor = await work.steal(await world.spawn()).reaches(thinking)
    with fails("superseded"):
        await call.result()
    assert not successor.done.is_set()
    creation.release()
    thinking.release()
    assert state(await successor.result()) == ("fixing", "completed", None)


async def test_a_resume_aborted_before_it_begins_changes_nothing(codex, work):
    await work.parked()
    before, *_ = work.row()
    call = await work.held_at(gate := codex.intercept("thread/resume", Gate()), "resume")
    call.abort()
    await call.result()
    gate.release()
    await quiet()
    assert (work.row()[0], turns(codex), children(codex)) == (before, ["review"], [(2, 2)])
    assert state(await work.call("resume")) == PASSED
    assert codex.turns[-1].thread is codex.turns[-2].thread


@pytest.mark.parametrize("entry", ["review", "submit"])
async def test_an_expired_startup_lease_starts_no_turn_and_says_why(world, codex, work, entry):
    async def slowly(params):
        await trio.sleep(25)  # within the limit of one request

    # The first reading of the settings is the request's, before there is a run.
    for method, times in (("config/read", 2), ("skills/list", 1), ("thread/start", 1)):
        codex.intercept(method, slowly, times=times)
    view = await work.call(entry, waitSeconds=600)
    assert state(view) == ("executing", "failed", "startup_timeout")
    assert "startup_seconds" in view["error"]["message"]
    assert (turns(codex), children(codex), counts(view)) == ([], [(1, 1)], (0, 0))
