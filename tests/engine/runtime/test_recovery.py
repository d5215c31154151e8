"""Deaths of Codex and of the bridge, lost threads, and a model that fails."""

from itertools import pairwise

import pytest
import trio

from codex_workflow.review.briefs import CONTINUE
from codex_workflow.testing.answers import plan_answer, question
from tests.support.limits import needs_long_polling
from tests.support.memory_codex import Fail, Gate
from tests.support.memory_work import CONFLICT, DEFECT, PASS, counts, quiet, state, turns

PASSED = ("passed", "completed", None)
PART = "x" * 150_000  # two do not fit one turn
HALF_A_PART = "x = 1\n" * 12_000
TOO_MANY = Fail({"responseTooManyFailedAttempts": {"httpStatusCode": 429}})


async def test_codex_is_restarted_once_and_a_second_death_parks(codex, work):
    call, first = await work.mid_turn()
    codex.enqueue(second := Gate())
    codex.kill()
    await call.reaches(second)
    assert second.subject.thread is first.subject.thread and second.subject.prompt == CONTINUE
    assert second.subject.process is not first.subject.process
    codex.kill()
    view = await call.result()
    assert (state(view), view["reviewCycles"]) == (("reviewing", "waiting", "codex_exited"), 0)
    assert state(await work.call("resume")) == PASSED


async def test_a_dead_bridges_run_is_parked_without_waiting_for_its_lease(world, server, codex, work):
    _, gate = await work.mid_turn()
    later = await world.spawn()
    waiting = work.begin("status", later, waitSeconds=10)  # less than a lease lasts
    await quiet()
    server.crash()
    assert state(await waiting.result()) == ("reviewing", "waiting", None)
    assert state(await work.call("resume", later)) == PASSED
    assert codex.turns[-1].thread is gate.subject.thread


async def test_an_answer_that_was_never_saved_is_read_back(world, server, codex, work):
    _, gate = await work.mid_turn()
    gate.subject._answer(PASS)
    server.crash()
    view = await work.call("resume", await world.spawn())
    assert (state(view), turns(codex)) == (PASSED, ["review"])
    usage = view["usage"]["stages"]["reviewer"]
    assert (usage["turns"], usage["inputTokens"], usage["complete"]) == (1, 100, True)


async def test_open_questions_survive_a_crash(world, server, codex):
    codex.enqueue(plan_answer(questions=[question()]))
    asked = await server.call("start", cwd="/project", task="Add a feature.")
    server.crash()
    view = await (await world.spawn()).call("continue", workflowId=asked["id"], answers={"Q1": "SQLite"})
    assert view["phase"] == "executing"
    assert codex.turns[0].thread is codex.turns[1].thread and "SQLite" in codex.turns[1].prompt


@pytest.mark.parametrize(("fate", "remedy"), [("gone", "new thread"), ("locked", "Close it there")])
async def test_an_unavailable_thread_is_replaced_only_on_request(codex, work, fate, remedy):
    codex.enqueue(DEFECT)
    await work.call("review")
    await quiet()
    thread = codex.turns[1].thread
    if fate == "gone":
        del codex.threads[thread.id]
    else:
        thread.writer = object()
    work.edit("other.py")
    for name in ("review", "resume"):
        view = await work.call(name)
        assert state(view) == ("fixing", "failed", "thread_unavailable")
        assert remedy in view["error"]["message"] and "replaceThread" in view["next"]
    assert turns(codex) == ["review", "alignment"]

    view = await work.call("resume", replaceThread=True)
    assert (state(view), view["reviewCycles"]) == (PASSED, 2)
    assert "replaced on request" in view["notices"][0]
    for part in ("Add a feature.", "An empty list raises IndexError.", "+++ b/app.py", "+++ b/other.py"):
        assert part in codex.turns[-1].prompt


@needs_long_polling
async def test_backoff_doubles_up_to_a_minute_and_parks_when_its_budget_is_spent(world, codex, work):
    work.server.poll_rarely()
    times = []
    script, codex.script = codex.script, lambda turn: times.append(trio.current_time()) or Fail()
    view = await work.call("review")
    assert (state(view), counts(view)) == (("reviewing", "waiting", "overloaded"), (0, 1))
    pauses = [later - earlier for earlier, later in pairwise(times)]
    for index, pause in enumerate(pauses):
        assert 1 < pause / min(3 * 2**index, 60) <= 1.1
    assert 0 <= world.settings.retry_budget_seconds - sum(pauses) < 66
    assert {(turn.thread, turn.prompt) for turn in codex.turns[2:]} == {(codex.turns[1].thread, CONTINUE)}
    codex.script = script
    assert state(await work.call("resume")) == PASSED


async def test_a_minute_of_429s_for_a_large_request_alone_makes_the_parts_smaller(codex, work):
    times, script = [], codex.script

    def limited(turn):
        if len(turn.prompt) > 2 * len(HALF_A_PART) or turn.prompt == CONTINUE:
            return TOO_MANY
        times.append(trio.current_time())
        return script(turn)

    codex.script, began = limited, trio.current_time()
    work.edit("one.py", HALF_A_PART)
    work.edit("two.py", HALF_A_PART)
    view = await work.call("review")
    assert state(view) == PASSED and 60 < times[0] - began < 120
    assert turns(codex).count("question") == 1 and "two.py" in codex.turns[-1].prompt


@needs_long_polling
async def test_429s_for_every_request_are_waited_out(codex, work):
    work.server.poll_rarely()
    codex.script = lambda turn: TOO_MANY
    assert state(await work.call("review")) == ("reviewing", "waiting", "rate_limited")
    assert turns(codex).count("review") > 20


async def test_429s_are_waited_out_while_some_requests_are_served(codex, work):
    async def served_then_refused(turn):
        turn.thread.paid_turns += 1
        turn.thread.report_usage()
        return TOO_MANY

    codex.enqueue(*[served_then_refused] * 10)
    assert state(await work.call("review")) == PASSED and "question" not in turns(codex)


async def test_a_cancel_during_backoff_ends_the_retries(codex, work):
    codex.enqueue(Fail())
    await work.call("submit")
    await quiet()
    assert (await work.call("status"))["submissionState"] == "retrying"
    await work.call("cancel")
    await trio.sleep(60)
    assert turns(codex) == ["review"]


async def test_a_spent_quota_parks_at_once_with_the_reset_time(codex, work):
    codex.enqueue(Fail("usageLimitExceeded", resets_at=1_900_000_000))
    view = await work.call("review")
    assert (state(view), turns(codex)) == (("reviewing", "waiting", "quota_exceeded"), ["review"])
    assert view["error"]["retryAt"] == "2030-03-17T17:46:40Z" and view["error"]["retryAt"] in view["next"]
    assert state(await work.call("resume")) == PASSED


async def test_a_model_that_goes_silent_after_a_tool_call_can_be_resumed(codex, work):
    async def falls_silent(turn):
        turn.item("commandExecution", completed=False, command="ls")
        return Gate()

    codex.enqueue(falls_silent)
    view = await work.call("review")
    assert state(view) == ("reviewing", "waiting", "idle_timeout") and "silent" in view["error"]["message"]
    assert codex.calls["thread/backgroundTerminals/clean"] == 1
    assert state(await work.call("resume")) == PASSED


async def test_a_final_error_without_a_completion_is_reported_in_codexs_words(codex, work):
    codex.enqueue(Fail("other", "The request was malformed.", completes=False))
    view = await work.call("review", waitSeconds=60)
    assert state(view) == ("executing", "failed", "model_error")
    assert "The request was malformed." in view["error"]["message"]


async def test_usage_survives_restarts_and_unknown_is_not_zero(world, server, codex, work):
    await work.mid_turn()
    server.crash()
    later = await world.spawn()
    usage = (await work.call("status", later))["usage"]
    assert (usage["turns"], usage["totalTokens"], usage["complete"]) == (2, 110, False)
    assert (usage["stages"]["reviewer"]["turns"], usage["stages"]["reviewer"]["totalTokens"]) == (1, None)
    codex.enqueue(DEFECT)
    await work.call("resume", later)
    await later.stop()
    work.edit()
    usage = (await work.call("review", await world.spawn()))["usage"]["stages"]["reviewer"]
    assert (usage["turns"], usage["totalTokens"], usage["complete"]) == (3, 220, False)


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ([DEFECT], ["review", "alignment", "alignment"]),
        ([DEFECT, CONFLICT], ["review", "alignment", "reconciliation", "reconciliation"]),
    ],
    ids=["alignment", "reconciliation"],
)
async def test_resume_repeats_only_the_auxiliary_turn_that_failed(
    world, server, codex, work, before, expected
):
    codex.enqueue(*before, Fail("other"))
    view = await work.call("review")
    assert (state(view), view["reviewCycles"]) == (("executing", "failed", "model_error"), 0)
    await server.stop()
    view = await work.call("resume", await world.spawn())
    assert (view["phase"], view["reviewCycles"], turns(codex)) == ("fixing", 1, expected)


@pytest.mark.parametrize("failing", ["a.py", "b.py"])
async def test_resume_repeats_only_the_part_that_failed(codex, work, failing):
    async def review(turn):
        await quiet()
        return Fail("other") if f"+++ b/{failing}" in turn.prompt else PASS

    for path in ("a.py", "b.py", "c.py"):
        work.edit(path, PART)
    codex.enqueue(review, review, review)
    view = await work.call("review")
    assert (state(view), view["reviewCycles"]) == (("executing", "failed", "model_error"), 0)
    assert (state(await work.call("resume")), len(turns(codex))) == (PASSED, 4)
    again = codex.turns[-1].prompt
    assert again == CONTINUE if failing == "a.py" else "+++ b/b.py" in again


async def test_a_resumed_review_keeps_what_was_paid_for_although_the_files_moved(codex, work):
    codex.enqueue(DEFECT, Fail("other"))
    await work.call("review")
    work.edit("new.py")
    view = await work.call("resume")
    assert (view["phase"], len(view["findings"]), view["movedFiles"]) == ("fixing", 1, ["new.py"])
    assert [turn.kind for turn in codex.turns[-3:]] == ["review", "alignment", "alignment"]


async def test_a_resumed_review_that_has_no_answer_turns_to_the_files_as_they_are(codex, work):
    codex.enqueue(Fail("other"))
    await work.call("review")
    work.edit("new.py")
    view = await work.call("resume")
    assert (state(view), view["stale"]) == (PASSED, False)
    assert "+++ b/new.py" in codex.turns[-1].prompt


async def test_when_the_sandbox_breaks_a_thread_is_replaced_only_once_it_is_needed(codex, work):
    codex.enqueue(DEFECT, Fail("other"))
    await work.call("review")
    thread, codex.sandbox_works = codex.turns[-2].thread, False
    codex.kill()
    await quiet()
    view = await work.call("resume")
    assert (view["phase"], view["notices"], codex.turns[-1].kind) == ("fixing", [], "alignment")
    work.edit("fix.py")
    view = await work.call("review")
    assert (view["access"], len(view["notices"])) == ("read", 1)
    assert codex.turns[-1].thread is not thread and "dynamicTools" in codex.turns[-1].thread.params
