"""Background reviews, and the messages that announce them."""

import pytest
import trio

from tests.support.codex_calls import fails
from tests.support.memory_codex import Fail, Gate, Refuse
from tests.support.memory_work import (
    DEFECT,
    Work,
    children,
    counts,
    fail_next_commit,
    messages,
    quiet,
    state,
    turns,
)
from tests.support.world import SESSION


async def test_an_abort_before_the_commit_queues_nothing(server, codex, work):
    before = work.row()
    gate = server.slow_files["pin_subject"] = Gate()
    call = await work.begin("submit").reaches(gate)
    call.abort()
    gate.release()
    await work.attach()
    assert (await call.result(), work.row(), turns(codex)) == (None, before, [])


async def test_an_abort_after_the_commit_leaves_the_review_to_deliver_its_verdict(server, codex, work):
    await work.attach()
    gate = codex.intercept("thread/start", Gate())
    call = await work.begin("submit", waitSeconds=600).reaches(gate)
    call.abort()
    await call.result()
    gate.release()
    await quiet()
    [message] = messages(server)
    assert message["kind"] == "verdict" and "phase: passed" in message["text"]
    assert (await work.call("status"))["submissionState"] == "applied"
    await server.call("session/ack", sessionId=SESSION, messageId=message["messageId"])
    assert (await work.call("status"))["submissionState"] == "delivered"


async def test_no_thread_is_made_for_a_submission_that_changed_hands(server, codex, work):
    gate = server.slow_files["parts_of"] = Gate()
    await work.held_at(gate, "submit")
    await work.call("reassign", person=True, toSessionId="heir")
    gate.release()
    await quiet()
    assert children(codex) == []
    assert (await work.call("status", session="heir"))["submissionState"] == "queued"


async def test_a_stale_thread_neither_replaces_nor_loses_the_live_one(world, codex, work):
    await work.held_at(creation := codex.intercept("thread/start", Gate(after=True)), "submit")
    codex.enqueue(thinking := Gate(DEFECT))
    successor = await work.steal(await world.spawn()).reaches(thinking)
    creation.release()
    await quiet()
    assert children(codex) == [(1, 1), (1, 0)]
    assert work.row()[0]["reviewer"]["threadId"] == thinking.subject.thread.id
    thinking.release()
    assert counts(await successor.result()) == (1, 1)


@pytest.mark.parametrize("moment", ["thread/start", "turn/started"])
async def test_a_submission_outlives_a_stop_and_runs_at_the_next_attach(world, server, codex, work, moment):
    await work.held_at(codex.intercept(moment, Gate()), "submit")
    await server.stop()
    later = await world.spawn()
    view = await work.call("status", later)
    assert (view["submissionState"], view["processState"]) == ("queued", "waiting")
    await work.attach(later)
    assert [message["kind"] for message in messages(later)] == ["verdict"]
    assert (await work.call("status", later))["phase"] == "passed"


async def test_an_attached_bridge_takes_up_the_submission_of_one_that_died(world, server, codex, work):
    await work.attach(other := await world.spawn())
    await work.mid_turn("submit")
    await quiet()
    assert turns(codex) == ["review"]
    server.crash()
    await quiet()
    assert [message["kind"] for message in messages(other)] == ["verdict"]
    assert codex.turns[-1].thread is codex.turns[-2].thread


async def test_the_lease_is_released_though_the_guard_and_the_release_both_fail(server, codex, work):
    await work.held_at(gate := codex.intercept("thread/start", Gate(after=True)), "submit")
    codex.intercept("thread/unsubscribe", Refuse())
    gate.release()
    await work.call("reassign", person=True, toSessionId="heir")
    await quiet()
    assert (codex.calls["thread/unsubscribe"], turns(codex)) == (1, [])
    assert server.world.db.rows("SELECT owner, fence FROM leases") == [(None, None)]
    assert (await work.call("resume", session="heir"))["phase"] == "passed"


async def test_a_lease_taken_in_mid_turn_stops_the_turn_and_its_result_is_not_written(world, codex, work):
    _, old = await work.mid_turn("submit", then=DEFECT)
    _, epoch, _ = work.row()
    codex.enqueue(new := Gate(DEFECT | {"summary": "From the successor."}))
    thief = await world.spawn()
    successor = await work.steal(thief).reaches(new)
    await quiet()
    theirs = work.row()
    assert (old.subject.status, theirs[1:]) == ("interrupted", (epoch + 1, thief.me))
    old.release()
    await quiet()
    assert work.row() == theirs
    new.release()
    view = await successor.result()
    assert (view["reviewCycles"], view["latestReview"]["summary"]) == (1, "From the successor.")


@pytest.mark.parametrize("reached", [None, "queued", "sending", "retrying", "applied", "delivered", "failed"])
async def test_a_codex_led_workflow_refuses_a_foreground_review(server, codex, reached):
    await server.call("session/attach", sessionId=SESSION, cwd=f"/{SESSION}")
    view = await server.call("dispatch", session="codex", cwd=f"/{SESSION}", task="Do.", planMarkdown="Plan.")
    work = Work(server, view["id"], SESSION)
    work.edit()
    if reached == "queued":
        codex.intercept("thread/start", gate := Gate())
    codex.enqueue({"sending": Gate(), "retrying": Fail(), "failed": Fail("other")}.get(reached, DEFECT))
    if reached:
        await work.call("submit")
    await quiet()
    if reached == "delivered":
        await server.call("session/ack", sessionId=SESSION, messageId=messages(server)[-1]["messageId"])
    assert (await work.call("status"))["submissionState"] == reached

    before = work.row(), list(codex.requests)
    with fails("wrong_entry", "submit"):
        await work.call("review")
    with fails("not_found") as foreign:
        await work.call("review", session="stranger")
    with fails("not_found") as missing:
        await work.call("review", session="stranger", workflowId="none")
    assert foreign.value.message == missing.value.message
    assert (work.row(), codex.requests) == before
    await work.call("cancel")
    if reached == "queued":
        gate.release()


async def test_a_verdict_is_sent_again_until_acknowledged_and_applied_once(world, server, codex, work):
    await work.attach()
    await work.call("submit")
    await quiet()
    [message] = messages(server)
    server.crash()
    await work.attach(later := await world.spawn())
    assert messages(later) == [message]
    for _ in range(2):
        await later.call("session/ack", sessionId=SESSION, messageId=message["messageId"])
    await work.attach(later)
    view = await work.call("status", later)
    assert (messages(later), counts(view), turns(codex)) == ([message], (1, 1), ["review"])


async def test_a_verdict_and_its_message_are_written_together_or_not_at_all(server, codex, work):
    fail_next_commit(server, when=lambda: server.store.outbox.has_pending(work.id))
    await work.call("submit")
    await quiet()
    assert (await work.call("status"))["reviewCycles"] == 0
    assert (await server.call("queue", person=True))["messages"] == []
    await work.attach()
    assert ([message["kind"] for message in messages(server)], turns(codex)) == (["verdict"], ["review"])


async def test_a_pass_that_went_stale_before_delivery_is_not_delivered_as_one(server, work):
    assert (await work.call("submit", waitSeconds=600))["phase"] == "passed"
    work.edit()
    await work.attach()
    [message] = messages(server)
    assert message["kind"] == "notice" and "no longer holds" in message["text"]


async def test_a_message_overtaken_during_its_delivery_is_dropped(server, work):
    await work.call("submit", waitSeconds=600)
    gate = server.slow_files["moved_since"] = Gate()
    await work.attach()
    assert gate.reached.is_set()
    call, thinking = await work.mid_turn(newReviewRound=True)
    gate.release()
    await quiet()
    assert messages(server) == []
    thinking.release()
    await call.result()


async def test_a_failure_is_announced_and_a_later_verdict_takes_its_place(server, codex, work):
    codex.enqueue(Fail("other", "Bad request."))
    view = await work.call("submit", waitSeconds=600)
    assert (state(view), view["submissionState"]) == (("executing", "failed", "model_error"), "failed")
    await work.attach()
    assert ([message["kind"] for message in messages(server)], turns(codex)) == (["notice"], ["review"])
    await work.call("resume")
    assert [message["kind"] for message in (await server.call("queue", person=True))["messages"]] == [
        "verdict"
    ]


async def test_a_submission_that_the_store_keeps_failing_is_retried_ever_more_slowly(server, codex, work):
    await work.attach()
    server.commit_fails = lambda: server.store.outbox.has_pending(work.id)
    await work.call("submit")
    await trio.sleep(60)
    assert 3 < server.failed_commits < 8
    server.commit_fails = lambda: False
    await trio.sleep(60)
    assert ([message["kind"] for message in messages(server)], turns(codex)) == (["verdict"], ["review"])
