"""Several calls, sessions and processes on one workflow."""

import pytest
import trio

from codex_workflow.store.leases import LEASE_SECONDS
from codex_workflow.testing.answers import finding, met, review_answer
from codex_workflow_protocol.errors import WorkflowError
from tests.support.codex_calls import fails
from tests.support.memory_codex import Gate
from tests.support.memory_work import DEFECT, messages, quiet, state, turns
from tests.support.world import SESSION

RUNNING = ("reviewing", "running", None)
NEW = {
    "start": {"cwd": "/project", "task": "Add a feature."},
    "reviewOnly": {"cwd": "/project", "implementationSummary": "Done."},
}


@pytest.fixture(params=["this process", "another process"])
async def second(request, world, server):
    return server if request.param == "this process" else await world.spawn()


async def test_a_cancel_stops_the_run_before_it_returns(codex, work, second):
    call, gate = await work.mid_turn()
    view = await work.call("cancel", second)
    assert (gate.subject.status, codex.subscriptions) == ("interrupted", [])
    assert state(view) == state(await call.result()) == ("cancelled", "cancelled", None)


async def test_an_identical_call_joins_and_a_conflicting_one_is_busy(codex, work, second):
    call, gate = await work.mid_turn()
    joined = [work.begin("review", second), work.begin("resume", second)]
    for name, params in [
        ("review", {"implementationSummary": "Something else."}),
        ("submit", {}),
        ("decide", {"decision": "accept"}),
        ("resume", {"instruction": "It would never be sent."}),
    ]:
        with fails("busy"):
            await work.call(name, second, **params)
    with fails("busy", work.id):
        await second.call("start", cwd=work.row()[0]["site"]["cwd"], task="Something else.")
    await quiet()
    gate.release()
    view = await call.result()
    assert [await other.result() for other in joined] == [view, view]
    assert (view["phase"], turns(codex)) == ("passed", ["review"])


@pytest.mark.parametrize(
    ("entry", "overtaken_in"),
    [("start", "atomically"), ("reviewOnly", "found_review"), ("reviewOnly", "pin_subject")],
)
async def test_identical_first_calls_make_one_workflow(world, server, codex, second, entry, overtaken_in):
    world.workspaces.files["/project"]["app.py"] = "line\n"
    slow = second.slow_files[overtaken_in] = Gate()
    late = await second.begin(entry, **NEW[entry]).reaches(slow)
    codex.intercept("turn/started", starting := Gate())
    early = await server.begin(entry, **NEW[entry]).reaches(starting)
    slow.release()
    await quiet()
    starting.release()
    assert await early.result() == await late.result()
    assert len(codex.turns) == 1


async def test_a_run_stops_only_when_its_last_caller_aborts(work):
    first, gate = await work.mid_turn()
    last = work.begin("review")
    await quiet()
    first.abort()
    await quiet()
    assert gate.subject.live
    last.abort()
    await quiet()
    assert not gate.subject.live


async def test_a_call_that_runs_out_of_wait_leaves_the_run_going(codex, work, second):
    codex.enqueue(gate := Gate(DEFECT))
    assert state(await work.call("review", waitSeconds=5)) == RUNNING
    assert state(await work.call("status", second, waitSeconds=5)) == RUNNING
    impatient = work.begin("review", second)
    await quiet()
    impatient.abort()
    waiting = work.begin("status", second, waitSeconds=600)
    await quiet()
    gate.release()
    assert state(await waiting.result()) == ("fixing", "completed", None)


async def test_reassigning_in_mid_run_hands_the_thread_to_the_new_session(codex, work, second):
    call, gate = await work.mid_turn()
    await work.call("reassign", second, person=True, toSessionId="heir")
    with fails("superseded"):
        await call.result()
    with fails("not_found"):
        await work.call("status")
    await second.call("session/attach", sessionId="heir", cwd=f"/{SESSION}")
    await quiet()
    assert (gate.subject.status, [m["kind"] for m in messages(second)]) == ("interrupted", ["notice"])
    assert (await second.call("resume", session="heir"))["phase"] == "passed"
    assert codex.turns[-1].thread is gate.subject.thread


async def test_the_heartbeat_keeps_the_lease_through_a_long_turn(world, work):
    call, gate = await work.mid_turn()
    other = await world.spawn()
    for _ in range(8):
        await trio.sleep(LEASE_SECONDS / 2)
        assert state(await work.call("status", other)) == RUNNING
    gate.release()
    assert (await call.result())["phase"] == "passed"


async def test_a_laptop_that_slept_keeps_its_lease(world, codex, work):
    call, gate = await work.mid_turn()
    await trio.sleep(2)
    _, *lease = work.row()
    world.slept += 8 * 3600
    await quiet()
    assert state(await work.call("status", await world.spawn())) == RUNNING
    assert list(work.row()[1:]) == lease
    gate.release()
    assert ((await call.result())["phase"], turns(codex)) == ("passed", ["review"])


async def test_a_lease_that_could_not_be_released_bars_nobody_for_good(world, server, work):
    call, _ = await work.mid_turn()
    server.commit_fails = lambda: True
    call.abort()
    await quiet()
    assert state(await work.call("status")) == ("reviewing", "waiting", None)
    await trio.sleep(LEASE_SECONDS)
    assert (await work.call("resume", await world.spawn()))["phase"] == "passed"


async def test_an_attached_session_hears_of_a_run_in_another_process(world, work):
    await work.attach(watcher := await world.spawn())
    call, gate = await work.mid_turn()
    await quiet()
    gate.release()
    await call.result()
    await quiet()
    heard = [state(view) for view in watcher.notifications("workflow/changed")]
    assert heard[-2:] == [RUNNING, ("passed", "completed", None)]


async def test_a_caller_that_waited_on_another_process_learns_that_the_pass_is_stale(codex, work, second):
    call, gate = await work.mid_turn()
    joined = work.begin("review", second)
    await quiet()
    work.edit("saved.py")
    gate.release()
    for view in (await call.result(), await joined.result()):
        assert (view["outcome"], view["movedFiles"]) == ("stale", ["saved.py"])


@pytest.mark.parametrize("name", ["start", "dispatch"])
async def test_a_new_workflow_is_refused_while_one_with_only_notes_answers_a_question(work, codex, name):
    await work.attach()
    codex.enqueue(review_answer(criteria=met("C1"), findings=[finding(severity="low")], verdict="pass"))
    assert (await work.call("review"))["phase"] == "waiting_review_decision"
    _, gate = await work.mid_turn("ask", question="Why?")
    fields = {"cwd": f"/{work.session}", "task": "Another.", "planMarkdown": "Do it."}
    with pytest.raises(WorkflowError, match="already working"):
        await work.server.call(name, **fields)
    gate.release()


async def test_a_person_whose_question_is_cancelled_is_told_that_no_answer_comes(work):
    call, _ = await work.mid_turn("ask", question="Why?", person=True)
    await work.call("cancel")
    with pytest.raises(WorkflowError, match="before there was an answer"):
        await call.result()


async def test_a_detach_undoes_an_attach_that_has_not_answered_yet(server):
    gate = server.slow_files["root"] = Gate()
    attach = server.begin("session/attach", sessionId="brief", cwd="/project")
    await quiet()
    detach = server.begin("session/detach", sessionId="brief")
    await quiet()
    gate.release()
    await attach.result()
    await detach.result()
    assert "brief" not in server.store.presence.live(None)
