"""A company's policy that arrives while runs are starting."""

from tests.support.memory_codex import Gate
from tests.support.memory_work import planned, state, turns

POLICY = {"allowLoginShell": False}


async def test_a_run_that_knows_the_policy_does_not_excuse_one_that_does_not(server, codex, work):
    other = await planned(server, "other")
    server.slow_files["fill"] = copying = Gate()
    unaware = await work.held_at(copying)
    codex.requirements = POLICY
    assert state(await other.call("review"))[0] == "passed"
    copying.release()
    assert state(await unaware.result())[2] == "lockdown_unconfirmed"
    assert turns(codex) == ["review"]
    assert state(await work.call("review"))[0] == "passed"


async def test_a_run_that_finds_no_policy_does_not_stop_one_that_knows_it(server, codex, work):
    other = await planned(server, "other")
    codex.requirements = POLICY
    server.slow_files["fill"] = copying = Gate()
    aware = await work.held_at(copying)
    codex.requirements = None
    await other.call("review")
    codex.requirements = POLICY
    copying.release()
    assert state(await aware.result())[0] == "passed"
