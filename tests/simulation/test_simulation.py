import re
from contextlib import asynccontextmanager

import pytest

from codex_workflow.codex.codex import Codex
from codex_workflow.codex.threads import open_thread
from codex_workflow.codex.turns import AtRest, Turn
from codex_workflow.engine.runtime import work
from codex_workflow.engine.runtime.checking import Trial
from codex_workflow.engine.runtime.run import Run
from codex_workflow.engine.runtime.workplace import borrow_copy
from codex_workflow.workflow import decisions, verdicts
from tests.simulation.invariants import Broken
from tests.simulation.scenario import simulate

SEEDS = range(300)


@pytest.mark.parametrize("first", SEEDS[::50])
def test_the_invariants_hold(first):
    for seed in range(first, first + 50):
        simulate(seed)


def trace_of(seed):
    events = []
    simulate(seed, show=lambda *event: events.append(event))
    return events


def test_a_seed_replays_exactly():
    traces = [trace_of(seed) for seed in range(10)]
    assert traces == [trace_of(seed) for seed in range(10)]
    assert len(set(map(repr, traces))) == 10


def failures():
    for seed in SEEDS:
        try:
            simulate(seed)
        except Broken as broken:
            yield str(broken)


def take_unsubscribe_for_termination(monkeypatch):
    stop = Turn._stop

    async def unsubscribe(turn):
        if turn.end:
            return await stop(turn)
        turn.end = AtRest("turn/completed")  # and the release that follows unsubscribes
        return None

    monkeypatch.setattr(Turn, "_stop", unsubscribe)


def drop_the_guard_of_a_write(monkeypatch):
    write = Run.write

    def unguarded(run, *args):
        with monkeypatch.context() as meanwhile:
            meanwhile.setattr(run.services.store.leases, "guard", lambda lease: None)
            write(run, *args)

    monkeypatch.setattr(Run, "write", unguarded)


def drop_the_pin_of_a_thread(monkeypatch):
    @asynccontextmanager
    async def unpinned(codex, spec, resume=None):
        server = codex._current()
        with server.pin() as pin:
            await server.wait_ready()
        async with open_thread(server, pin, spec, resume) as thread:
            yield thread

    monkeypatch.setattr(Codex, "thread", unpinned)


def give_the_copy_back_at_once(monkeypatch):
    @asynccontextmanager
    async def early(*arguments):
        async with borrow_copy(*arguments) as copy:
            pass
        yield copy

    monkeypatch.setattr(work, "borrow_copy", early)


def keep_the_journal_for_other_content(monkeypatch):
    queue = verdicts.queue

    def inherit(record, job, max_cycles):
        return queue(record, job.but(steps=record.job.steps) if record.job else job, max_cycles)

    monkeypatch.setattr(verdicts, "queue", inherit)


def let_a_waiver_pass_what_is_unread(monkeypatch):
    monkeypatch.setattr(decisions, "conclude", lambda record: verdicts.conclude(record.but(unread=False)))


def keep_a_checks_result_for_other_content(monkeypatch):
    monkeypatch.setattr(Trial, "key", property(lambda trial: trial.side))


@pytest.mark.parametrize(
    ("mutate", "rule"),
    [
        (take_unsubscribe_for_termination, "a live turn has a lease|release of .* during"),
        (drop_the_guard_of_a_write, "no write by a former owner"),
        (drop_the_pin_of_a_thread, "Codex is not ended under a wanted turn"),
        (give_the_copy_back_at_once, "a live turn has its copy"),
        (keep_the_journal_for_other_content, "a verdict is about the copy that was read"),
        (let_a_waiver_pass_what_is_unread, "a pass was read"),
        (keep_a_checks_result_for_other_content, "a check tells the truth"),
    ],
)
def test_a_mutation_is_caught_by_a_seed_that_replays(monkeypatch, mutate, rule):
    mutate(monkeypatch)
    first = next(failure for failure in failures() if re.search(rule, failure))
    printed = int(first.rpartition("--seed ")[2])
    with pytest.raises(Broken) as again:
        simulate(printed)
    assert str(again.value) == first
