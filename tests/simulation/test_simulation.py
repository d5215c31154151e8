import re
from collections import Counter
from contextlib import asynccontextmanager

import pytest

from codex_workflow.codex.codex import Codex
from codex_workflow.codex.threads import open_thread
from codex_workflow.codex.turns import AtRest, Turn
from codex_workflow.engine.operations import decide, reminding
from codex_workflow.engine.runtime import work
from codex_workflow.engine.runtime.run import Run
from codex_workflow.engine.runtime.trials import Trials
from codex_workflow.engine.runtime.workplace import borrow_copy
from codex_workflow.engine.sessions import nudge
from codex_workflow.store import bequests, recaps, records, turns
from codex_workflow.store.outbox import Outbox
from codex_workflow.workflow import amendments, decisions, jobs, parts, verdicts
from codex_workflow.workflow.record import MAIN_LANE
from tests.simulation.broken_rules import forget_how_a_turn_began
from tests.simulation.invariants import Broken
from tests.simulation.running import FIRST_TEAM_SEED, simulate

# Among these is a seed that catches each mutation below. `.ci/run` plays the first 200.
SEEDS = (*range(34), 72, 165)
TEAM = FIRST_TEAM_SEED
TEAM_SEEDS = [TEAM + number for number in (*range(30), 41, 86)]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_invariants_hold(seed):
    simulate(seed)


def test_the_invariants_hold_for_a_team_whose_seeds_reach_what_they_are_about():
    seen = sum((simulate(seed).seen for seed in TEAM_SEEDS), Counter())
    steps = (
        "part passed",
        "failing round after a part",
        "plan passed after a part",
        "copy of a plan",
        "turn with no edit",
        "nudge for edits",
        "nudge for edits of a subagent",
        "nudge for a loop",
        "nudge for a loop of a subagent",
        "recap with blockers",
    )
    assert [step for step in steps if not seen[step]] == []


def trace_of(seed):
    events = []
    simulate(seed, show=lambda *event: events.append(event))
    return events


def test_a_seed_replays_exactly():
    traces = [trace_of(seed) for seed in range(3)]
    assert traces == [trace_of(seed) for seed in range(3)]
    assert len(set(map(repr, traces))) == 3


def failures(start):
    for seed in range(start, start + 300):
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
        with server.keep_alive() as pin:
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
        "codex_workflow.review.round.reopened_for_a_person", lambda record, draft, content: (record, draft)
    )


def set_the_terms(monkeypatch, terms):
    question_for_user = decide.question_for_user

    def with_terms(*arguments):
        question = question_for_user(*arguments)
        question.terms = terms
        return question

    monkeypatch.setattr(decide, "question_for_user", with_terms)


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


def let_a_part_pass_the_plan(monkeypatch):
    monkeypatch.setattr(parts, "clearance", lambda record: "all_clear")


def let_the_whole_leave_criteria_for_later(monkeypatch):
    monkeypatch.setattr("codex_workflow.review.reviewers.as_asked", lambda answer, job: answer)


def give_every_part_fresh_rounds(monkeypatch):
    monkeypatch.setattr(parts, "rounds_after_part", lambda record, max_rounds: (record, max_rounds))


def give_a_round_back_each_time(monkeypatch):
    rounds = parts.rounds_after_part

    def as_if_one_was_used(record, max_rounds):
        return rounds(record.with_allowance(before=-1), max_rounds)

    monkeypatch.setattr(parts, "rounds_after_part", as_if_one_was_used)


def review_a_copy_as_the_whole(monkeypatch):
    monkeypatch.setattr(parts, "is_partial", lambda record, asked: asked)


def leave_a_gap_in_a_copys_criteria(monkeypatch):
    part_of = parts.part_of

    def with_a_gap(*arguments):
        copy = part_of(*arguments)
        return copy.but(ledger=copy.ledger.but(criteria=copy.ledger.criteria[::2]))

    monkeypatch.setattr(parts, "part_of", with_a_gap)


def wake_the_main_agent_for_a_subagent(monkeypatch):
    post = Outbox.post
    monkeypatch.setattr(Outbox, "post", lambda box, record, *rest: post(box, record.but(agent=None), *rest))


def look_in_a_subagents_worktree(monkeypatch):
    give = nudge.nudge_to_give

    def there(workspaces, due, loops, cwd, agent):
        apart = next((each.root for each in due if each.agent), cwd)
        return give(workspaces, due, loops, apart, agent)

    monkeypatch.setattr(nudge, "nudge_to_give", there)


def never_run_out_of_nudges(monkeypatch):
    begin = turns.begin_turn
    monkeypatch.setattr(turns, "begin_turn", lambda *arguments: begin(*arguments[:-1], 100))


def cut_blockers_from_the_recap(monkeypatch):
    unfinished = recaps._unfinished
    monkeypatch.setattr(recaps, "_unfinished", lambda *row: unfinished(*row)._replace(blockers=()))


def recap_every_agents_work(monkeypatch):
    monkeypatch.setattr(
        reminding, "unfinished_work", lambda db, key, _: recaps.unfinished_work(db, key, None)
    )


@pytest.mark.parametrize(
    ("mutate", "rule", "start"),
    [
        (take_unsubscribe_for_termination, "a live turn has a lease|release of .* during", 1),
        (drop_the_guard_of_a_write, "no write by a former owner", 0),
        (drop_the_pin_of_a_thread, "Codex is not ended under a wanted turn", 1),
        (give_the_copy_back_at_once, "a live turn has its copy", 0),
        (keep_the_journal_for_other_content, "a verdict is about the copy that was read", 8),
        (let_a_waiver_pass_what_is_unread, "a pass was read", 18),
        (keep_a_checks_result_for_other_content, "a check tells the truth", 33),
        (take_a_dead_question_for_a_job, "a question changes no outcome", 0),
        (count_a_question_as_an_attempt, "a question changes nothing", 1),
        (let_an_old_verdict_answer_an_amendment, "an amendment is judged before a pass", 6),
        (believe_an_agents_amendment, "an agent's amendment removes no blocker", 72),
        (take_silence_for_consent, "only a person", 3),
        (take_any_consent, "consent is for one state", 165),
        (keep_a_report_open, "a report ends with its verdict", 1),
        (nudge_for_every_lane, "a report never nudges", 1),
        (take_over_from_a_living_session, "one session holds a workflow", 0),
        (let_a_part_pass_the_plan, "a part does not pass the plan", TEAM),
        (let_the_whole_leave_criteria_for_later, "a plan passes only with its criteria", TEAM + 3),
        (give_every_part_fresh_rounds, "failing rounds are bounded", TEAM + 11),
        (give_a_round_back_each_time, "failing rounds are bounded", TEAM + 11),
        (review_a_copy_as_the_whole, "a copy is only a part", TEAM + 5),
        (leave_a_gap_in_a_copys_criteria, "a criterion has an id of its own", TEAM + 41),
        (wake_the_main_agent_for_a_subagent, "no message is about a subagent's worktree", TEAM + 5),
        (look_in_a_subagents_worktree, "a nudge is about its agent's folder", TEAM + 86),
        (forget_how_a_turn_began, "a turn with no edit gets no nudge", TEAM + 22),
        (never_run_out_of_nudges, "nudges are bounded", TEAM + 23),
        (cut_blockers_from_the_recap, "the recap names every blocker", TEAM),
        (recap_every_agents_work, "a subagent's recap has no other's worktree", TEAM + 23),
    ],
)
def test_a_mutation_is_caught(monkeypatch, mutate, rule, start):
    """The search goes on from `start`, so a change that moves the failing seed only makes this slower."""
    mutate(monkeypatch)
    assert any(re.search(rule, failure) for failure in failures(start))


@pytest.mark.parametrize(
    ("mutate", "start"), [(drop_the_guard_of_a_write, 0), (let_a_part_pass_the_plan, TEAM)]
)
def test_a_failure_names_a_seed_that_replays_it(monkeypatch, mutate, start):
    mutate(monkeypatch)
    first = next(failures(start))
    printed = int(first.rpartition("--seed ")[2])
    with pytest.raises(Broken) as again:
        simulate(printed)
    assert str(again.value) == first
