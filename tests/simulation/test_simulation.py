import re
from contextlib import asynccontextmanager

import pytest

from codex_workflow.codex.codex import Codex
from codex_workflow.codex.threads import open_thread
from codex_workflow.codex.turns import AtRest, Turn
from codex_workflow.engine.operations import decide
from codex_workflow.engine.runtime import work
from codex_workflow.engine.runtime.run import Run
from codex_workflow.engine.runtime.trials import Trials
from codex_workflow.engine.runtime.workplace import borrow_copy
from codex_workflow.store import bequests, records
from codex_workflow.workflow import amendments, decisions, jobs, verdicts
from codex_workflow.workflow.record import MAIN_LANE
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

    def inherit(record, job):
        return queue(record, job.but(steps=record.job.steps) if record.job else job)

    monkeypatch.setattr(verdicts, "queue", inherit)


def let_a_waiver_pass_what_is_unread(monkeypatch):
    monkeypatch.setattr(
        decisions, "conclude", lambda record: verdicts.conclude(record.with_verdict(unread=False))
    )


def keep_a_checks_result_for_other_content(monkeypatch):
    monkeypatch.setattr(Trials, "key", lambda trials, trial: trial.name)


def take_a_dead_question_for_a_job(monkeypatch):
    monkeypatch.setattr(jobs, "without_question", lambda record: record)


def count_a_question_as_an_attempt(monkeypatch):
    begin = jobs.begin
    monkeypatch.setattr(
        jobs, "begin", lambda record: begin(record).with_allowance(attempts=record.allowance.attempts + 1)
    )


def let_an_old_verdict_answer_an_amendment(monkeypatch):
    amend = amendments.amend
    monkeypatch.setattr(amendments, "amend", lambda *arguments: amend(*arguments).with_task(amended=False))


def believe_an_agents_amendment(monkeypatch):
    monkeypatch.setattr(
        "codex_workflow.review.round.held_for_a_person", lambda record, draft, content: (record, draft)
    )


def set_the_terms(monkeypatch, terms):
    petition = decide.petition

    def with_terms(*arguments):
        question = petition(*arguments)
        question.terms = terms
        return question

    monkeypatch.setattr(decide, "petition", with_terms)


def take_silence_for_consent(monkeypatch):
    set_the_terms(monkeypatch, None)


def take_any_consent(monkeypatch):
    set_the_terms(monkeypatch, "anything")


def keep_a_report_open(monkeypatch):
    conclude = verdicts.conclude
    monkeypatch.setattr(
        verdicts, "conclude", lambda r: conclude(r.with_work(report_only=False)).but(work=r.work)
    )


def nudge_for_every_lane(monkeypatch):
    plan = records.nudge_plan
    monkeypatch.setattr(
        records, "nudge_plan", lambda r: plan(r.with_work(selection=r.work.selection.but(lane=MAIN_LANE)))
    )


def take_over_from_a_living_session(monkeypatch):
    monkeypatch.setattr(bequests, "is_left", lambda db, workflow_id, heir: True)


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
        (take_a_dead_question_for_a_job, "a question changes no outcome"),
        (count_a_question_as_an_attempt, "a question changes nothing"),
        (let_an_old_verdict_answer_an_amendment, "an amendment is judged before a pass"),
        (believe_an_agents_amendment, "an agent's amendment removes no blocker"),
        (take_silence_for_consent, "only a person"),
        (take_any_consent, "consent is for one state"),
        (keep_a_report_open, "a report ends with its verdict"),
        (nudge_for_every_lane, "a report never nudges"),
        (take_over_from_a_living_session, "one session holds a workflow"),
    ],
)
def test_a_mutation_is_caught_by_a_seed_that_replays(monkeypatch, mutate, rule):
    mutate(monkeypatch)
    first = next(failure for failure in failures() if re.search(rule, failure))
    printed = int(first.rpartition("--seed ")[2])
    with pytest.raises(Broken) as again:
        simulate(printed)
    assert str(again.value) == first
