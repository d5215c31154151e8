"""What checks do to a loop, and what crashes and cancels do to checks. Codex and the files are in memory."""

import pytest
import trio

from codex_workflow.codex import checking
from codex_workflow.testing.answers import finding, resolved, review_answer
from codex_workflow.workflow.verdicts import MAX_CHECK_ROUNDS
from codex_workflow_protocol.errors import WorkflowError
from tests.support.declared_checks import findings, statuses
from tests.support.limits import needs_long_polling
from tests.support.memory_codex import Fail, Gate
from tests.support.world import open_world

ROOT = "/project"


class Loop:
    """A check fails where a file says BUG. `ran` has the files that each run saw."""

    def __init__(self, world, bridge):
        self.world, self.bridge, self.codex = world, bridge, world.codex
        self.files, self.ran, self.id = world.workspaces.files[ROOT], [], None
        self.meanwhile = []  # async functions: what the next runs do first
        world.codex.check_script = self._check

    async def _check(self, check):
        self.ran.append(files := self.world.workspaces.files_in(self.world.copies.lent[check.cwd]))
        if self.meanwhile:
            await self.meanwhile.pop(0)(check)
        check.write(f"saw {sorted(files.values())}\n".encode())
        return int("BUG" in str(files))

    def begin(self, **params):
        return self.bridge.begin("reviewOnly", cwd=ROOT, implementationSummary="Done", **params)

    async def review(self, files=(), **params):
        self.files.update(files)
        view = await self.begin(**params).result()
        self.id = view["id"]
        return view

    async def do(self, name, **params):
        (self.id,) = self.world.db.row("SELECT id FROM workflows")
        return await self.bridge.call(name, workflowId=self.id, **params)

    async def held(self):
        """A review whose check does not end."""
        self.files["a"], gate = "fine", Gate()
        self.meanwhile.append(gate.hold)
        return await self.begin().reaches(gate)


@pytest.fixture
async def world(tmp_path, monkeypatch):
    monkeypatch.setattr(checking, "SANDBOX_CHANGES_THE_MACHINE", False)  # or Windows would run no check
    async with open_world(tmp_path / "state", checks={"tests": "make test"}) as world:
        yield world


@pytest.fixture
async def loop(world):
    return Loop(world, await world.spawn())


async def test_a_failure_costs_no_turn_and_the_fix_brings_the_whole_change_to_the_model(loop):
    view = await loop.review({"a": "BUG", "b": "untouched by the fix"})
    assert (view["phase"], statuses(view), findings(view)) == (
        "fixing",
        {"tests": "failed"},
        [("check", "open")],
    )
    assert "saw ['BUG'" in view["findings"][0]["body"]
    assert (view["coverage"], view["reviewCycles"], loop.codex.turns) == (None, 0, [])
    view = await loop.review({"a": "mended"})
    assert (view["phase"], findings(view)) == ("passed", [("check", "resolved")])
    assert "Checks: tests passed." in view["next"]
    (turn,) = loop.codex.turns
    assert "+mended" in turn.prompt and "+untouched by the fix" in turn.prompt and "F1" not in turn.prompt
    rounds = (await loop.do("history"))["rounds"]
    assert [(entry["raised"], entry["settled"]) for entry in rounds] == [(["F1"], []), ([], ["F1"])]


async def test_between_two_readings_it_hides_nothing_and_repeats_nothing(loop):
    loop.codex.enqueue(review_answer(findings=[finding()]))
    await loop.review({"a": "read in round one"})
    assert (await loop.review({"b": "BUG", "c": "new in round two"}))["coverage"] is None
    assert (await loop.review({"b": "mended"}))["phase"] == "passed"
    prompt = loop.codex.turns[-1].prompt
    assert "+new in round two" in prompt and "+read in round one" not in prompt


@pytest.mark.parametrize(("name", "params"), [("waive", {"ids": ["F1"]}), ("decide", {"decision": "accept"})])
@pytest.mark.parametrize("rounds", [1, MAX_CHECK_ROUNDS])
async def test_a_waiver_passes_nothing_and_lets_the_model_read(loop, name, params, rounds):
    for number in range(rounds):
        view = await loop.review({"a": f"BUG {number}"})
    assert view["phase"] == ("blocked" if rounds == MAX_CHECK_ROUNDS else "fixing")
    assert len(loop.ran) == rounds + 1  # the baseline only once
    view = await loop.do(name, person=True, **params)
    assert (view["phase"], view["outcome"], view["action"]) == ("fixing", "unreviewed", "review")
    view = await loop.review()
    assert (view["phase"], statuses(view), findings(view)) == (
        "passed",
        {"tests": "failed"},
        [("check", "waived")],
    )
    assert "+BUG" in loop.codex.turns[0].prompt


async def test_a_waiver_brings_the_model_back_to_its_own_open_finding(loop):
    loop.codex.enqueue(review_answer(findings=[finding()]))
    await loop.review({"a": "poor"})
    await loop.review({"a": "BUG"})
    await loop.do("waive", person=True, ids=["F2"])
    assert (await loop.review())["phase"] == "passed"


async def test_another_session_does_not_take_over_a_round_that_read_nothing(loop):
    await loop.review({"a": "fine"})
    await loop.review({"a": "BUG"})
    await loop.do("waive", person=True, ids=["F1"])
    assert findings(await loop.review(session="another")) == [("check", "open")]


async def test_no_model_and_no_argument_has_a_say_in_a_check(loop):
    await loop.review({"a": "BUG"})
    with pytest.raises(WorkflowError, match="F1 is a check that has not passed"):
        await loop.do("review", implementationSummary="Done", disputes=[{"id": "F1", "reason": "Flaky."}])
    reopened = [mention | {"status": "open"} for mention in resolved("F1")]
    loop.codex.enqueue(review_answer(earlierFindings=reopened))
    assert findings(await loop.review({"a": "mended"})) == [("check", "resolved")]


async def passes(check):
    return 0


async def fails(check):
    check.write(b"no database\n")
    return 1


async def breaks(check):
    return None


async def test_only_a_result_that_passed_is_reused(loop):
    await loop.review({"a": "BUG"})
    assert (await loop.review())["reviewCycles"] == 0 and len(loop.ran) == 3  # the baseline only once
    loop.codex.check_script = passes
    assert (await loop.review())["phase"] == "passed"
    runs = len(loop.codex.checks)
    assert (await loop.review())["phase"] == "passed" and len(loop.codex.checks) == runs


async def test_failures_use_no_review_cycle(loop):
    for number in range(4):
        await loop.review({"a": f"BUG {number}"})
    view = await loop.review({"a": "mended"})
    assert (view["phase"], view["reviewCycles"]) == ("passed", 1)


async def test_a_persons_tries_have_no_bound(loop):
    for number in range(MAX_CHECK_ROUNDS + 1):
        view = await loop.review({"a": f"BUG {number}"}, person=True)
    assert view["phase"] == "fixing"


@pytest.mark.parametrize(
    ("script", "status", "title"),
    [(fails, "failed_before", "with or without this change"), (breaks, "not_run", "could not run here")],
)
@pytest.mark.parametrize("way_out", ["mend", "waive"])
async def test_a_check_that_says_nothing_of_the_change_blocks_but_the_model_reads_once(
    loop, script, status, title, way_out
):
    loop.codex.check_script = script
    for _ in range(4):
        view = await loop.review({"a": "fine"})
    assert (view["phase"], statuses(view), view["reviewCycles"]) == ("fixing", {"tests": status}, 1)
    assert title in view["findings"][0]["title"] and "decision trust" in view["next"]
    assert "codex-workflow trust tests" in view["findings"][0]["body"]
    if way_out == "mend":
        loop.codex.check_script = passes
        view = await loop.review()
    else:
        view = await loop.do("waive", person=True, ids=["F1"])
    (turn,) = loop.codex.turns
    assert view["phase"] == "passed" and status in turn.prompt and "no database" not in turn.prompt


async def test_the_last_cycle_is_not_spent_on_a_check_alone(loop):
    loop.codex.check_script = fails
    for number in range(4):
        view = await loop.review({"a": f"try {number}"})
    assert view["phase"] == "fixing"
    loop.codex.enqueue(review_answer(findings=[finding()]))
    assert (await loop.review({"a": "poor"}))["phase"] == "blocked"


async def test_mending_a_check_settles_no_finding_and_pays_no_model(loop):
    loop.codex.check_script = fails
    loop.codex.enqueue(review_answer(findings=[finding()]))
    await loop.review({"a": "poor"})
    turns, loop.codex.check_script = len(loop.codex.turns), passes
    view = await loop.review()
    assert findings(view) == [("check", "resolved"), ("defect", "open")] and len(loop.codex.turns) == turns


async def test_a_baselines_old_failure_excuses_nothing(loop):
    script, loop.codex.check_script = loop.codex.check_script, fails
    await loop.review({"a": "fine"})
    await loop.do("waive", person=True, ids=["F1"])
    loop.codex.check_script = script
    view = await loop.review({"a": "BUG"})
    assert (statuses(view), findings(view)) == ({"tests": "failed"}, [("check", "open")])


async def test_a_dead_sandbox_is_no_cure(loop):
    await loop.review({"a": "BUG"})
    script, loop.codex.check_script = loop.codex.check_script, breaks
    view = await loop.review({"a": "mended"})
    assert (statuses(view), findings(view)) == ({"tests": "not_run"}, [("check", "open")])
    assert "bwrap: it broke" in view["findings"][0]["body"]
    loop.codex.check_script = script
    assert (await loop.review())["phase"] == "passed"


async def test_checks_run_side_by_side(tmp_path, monkeypatch, autojump_clock):
    monkeypatch.setattr(checking, "SANDBOX_CHANGES_THE_MACHINE", False)
    began = {name: trio.Event() for name in "ab"}

    async def meet(check):
        began[check.command].set()
        for event in began.values():
            await event.wait()
        return 0

    async with open_world(tmp_path / "state", checks={name: name for name in began}) as world:
        loop = Loop(world, await world.spawn())
        world.codex.check_script = meet
        assert statuses(await loop.review({"a": "fine"})) == {"a": "passed", "b": "passed"}


@needs_long_polling
async def test_a_long_check_meets_no_limit_but_its_own_and_is_heard_once_a_second(loop, world):
    async def chatter(check):
        for number in range(3000):
            check.write(f"line {number}\nunfinis".encode())
            await trio.sleep(0.1)
            check.write(b"hed\n")

    await loop.bridge.call("session/attach", sessionId="session", cwd=ROOT)
    loop.bridge.poll_rarely()
    loop.meanwhile.append(chatter)
    assert statuses(await loop.review({"a": "fine"})) == {"tests": "passed"}
    heard = [event["text"] for event in loop.bridge.notifications("child/event")]
    assert 290 < sum(text.startswith("Check tests: line") for text in heard) <= 300
    assert "Check tests: unfinis" not in heard
    loop.meanwhile.append(Gate().hold)
    view = await loop.review({"a": "endless"})
    assert statuses(view) == {"tests": "failed"} and "check_seconds" in view["findings"][0]["body"]


@pytest.mark.parametrize("deaths", [1, 2])
async def test_codex_may_die_once_and_a_second_death_parks_the_run(loop, deaths):
    async def die(check):
        check.write(b"from the dead\n")
        loop.codex.kill()
        await trio.sleep_forever()

    loop.meanwhile += [die] * deaths
    view = await loop.review({"a": "fine"})
    if deaths == 2:
        assert (view["outcome"], view["error"]["kind"], view["checks"]) == ("stopped", "codex_exited", [])
        view = await loop.do("resume")
    assert (view["phase"], view["checks"][0]["output"]) == ("passed", "saw ['fine']")


async def test_a_cancel_returns_once_the_check_is_gone(loop, world):
    await loop.held()
    assert (await loop.do("cancel"))["phase"] == "cancelled"
    assert not loop.codex.checks[0].live and not world.copies.lent


@pytest.mark.parametrize("how", ["abort", "begin_stop", "crash"])
async def test_a_check_that_is_cut_off_runs_on_resume(loop, world, how):
    call = await loop.held()
    getattr(call if how == "abort" else loop.bridge, how)()
    await trio.sleep(5)
    loop.bridge = await world.spawn()
    assert not loop.codex.checks[0].live and (await loop.do("status"))["action"] == "resume"
    assert statuses(await loop.do("resume")) == {"tests": "passed"}


async def test_resume_runs_no_finished_check_again_even_after_asking_again(loop):
    await loop.review({"a": "fine"})
    loop.codex.enqueue(Fail("usageLimitExceeded"))
    await loop.review(newReviewRound=True)
    assert (await loop.do("resume"))["phase"] == "passed" and len(loop.ran) == 2


async def test_a_finished_check_does_not_tie_a_resume_to_old_content(loop):
    loop.codex.enqueue(Fail("usageLimitExceeded"))
    await loop.review({"a": "old"})
    loop.files["a"] = "new"
    view = await loop.do("resume")
    assert (view["stale"], view["checks"][0]["output"]) == (False, "saw ['new']")
