"""While another process holds the store's write lock, only writes wait, and none is lost.

Time is virtual, so a bridge that blocked its event loop would never let the test free the lock.
"""

import os
from contextlib import contextmanager

import apsw
import pytest
import trio
from trio.testing import MockClock

from codex_workflow.store.database import BUSY_SECONDS
from tests.simulation.faults import WatchedBridge
from tests.simulation.running import simulate
from tests.support.codex_calls import fails
from tests.support.memory_codex import Gate
from tests.support.memory_work import DEFECT, messages, planned, quiet, state, turns
from tests.support.world import open_world


@pytest.fixture
def play(tmp_path):
    """Runs `scene(world, work)` on a planned workflow, and then the check that nothing is left."""

    async def run(scene):
        async with open_world(tmp_path / "state") as world:
            await scene(world, await planned(await world.spawn()))

    return lambda scene: trio.run(run, scene, clock=MockClock(autojump_threshold=0))


@contextmanager
def locked(world):
    with world.db.transaction():
        yield


@pytest.mark.parametrize(("name", "phase"), [("review", "passed"), ("cancel", "cancelled")])
def test_a_call_waits_for_the_lock_and_others_go_on(play, name, phase):
    async def scene(world, work):
        with locked(world):
            blocked, aborted = work.begin(name), work.begin("cancel")
            await quiet()
            aborted.abort()
            assert await aborted.result() is None
            assert (await work.call("status"))["phase"] == "executing"
            assert not blocked.done.is_set()
        assert (await blocked.result())["phase"] == phase

    play(scene)


@pytest.mark.parametrize("name", ["review", "cancel"])
def test_a_call_is_refused_at_the_deadline(play, name):
    async def scene(world, work):
        before, began = work.row(), trio.current_time()
        with locked(world), fails("store_unavailable", "holding it locked"):
            await work.call(name)
        assert trio.current_time() - began == pytest.approx(BUSY_SECONDS, abs=0.1)
        assert work.row() == before

    play(scene)


@pytest.mark.parametrize("at", ["thread/start", "turn/start", "the answer"])
def test_a_run_goes_on_and_its_verdict_is_told_only_once_stored(play, at):
    async def scene(world, work):
        await work.attach()
        if at == "the answer":
            call, gate = await work.mid_turn("submit", then=DEFECT)
        else:
            world.codex.enqueue(DEFECT)
            world.codex.intercept(at, gate := Gate())
            call = await work.held_at(gate, "submit")
        told = len(work.server.heard)
        with locked(world):
            gate.release()
            await quiet()
            assert (await work.call("status"))["processState"] == "running"
            assert "end" not in [getattr(params, "type", None) for _, params in work.server.heard[told:]]
        view = await call.result()
        await quiet()
        assert (view["phase"], view["reviewAttempt"], view["usage"]["complete"]) == ("fixing", 1, True)
        assert turns(world.codex) == ["review", "alignment"]
        assert [message["kind"] for message in messages(work.server)] == ["verdict"]

    play(scene)


def test_accounting_outlasts_any_lock_and_stops_no_turn(play):
    async def scene(world, work):
        call, gate = await work.mid_turn()
        await quiet()
        with locked(world):
            gate.subject.thread.paid_turns += 1
            gate.subject.thread.report_usage()
            await trio.sleep(3 * BUSY_SECONDS)
        gate.release()
        assert ((await call.result())["phase"], turns(world.codex)) == ("passed", ["review"])

    play(scene)


def test_a_verdict_that_cannot_be_stored_in_time_is_refused_and_not_paid_for_again(play):
    async def scene(world, work):
        call, gate = await work.mid_turn()
        await quiet()
        with locked(world):
            gate.release()
            with fails("store_unavailable", "holding it locked"):
                await call.result()
            await trio.sleep(2 * BUSY_SECONDS)
        assert state(await work.call("status")) == ("reviewing", "waiting", None)
        assert ((await work.call("resume"))["phase"], turns(world.codex)) == ("passed", ["review"])

    play(scene)


def test_a_late_write_is_still_guarded(play):
    async def scene(world, work):
        other = await world.spawn()
        call, gate = await work.mid_turn()
        await quiet()
        with locked(world):
            gate.release()
            await quiet()
        await work.call("cancel", on=other)  # no virtual time passes, so it has the lock first
        view = await call.result()
        assert (view["phase"], view["latestReview"]) == ("cancelled", None)

    play(scene)


def test_the_invariants_hold_when_the_lock_comes_and_goes(monkeypatch):
    execute = WatchedBridge.execute

    def contended(bridge, rows, sql, *values):
        chaos, now = bridge._chaos, trio.current_time()
        if sql.startswith("BEGIN") and bridge.alive and not chaos.calm:
            if chaos.random.random() < 0.1 and now >= getattr(bridge, "locked_until", 0):
                bridge.locked_until = now + chaos.random.choice((0.02, 0.3, 2))
            if now < getattr(bridge, "locked_until", 0):
                raise bridge.store.db._unavailable(busy := apsw.BusyError("locked")) from busy
        return execute(bridge, rows, sql, *values)

    monkeypatch.setattr(WatchedBridge, "execute", contended)
    for seed in range(int(os.environ.get("LOCK_SEEDS", "12"))):
        simulate(seed)
