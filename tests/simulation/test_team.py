"""Faults of the kinds that the team's seeds look for, each with no chance in it."""

from functools import partial

import pytest

from codex_workflow.testing.answers import finding, met, plan_answer, review_answer, statuses
from tests.simulation.team import Worktrees, worktrees_on_disk
from tests.support.codex_calls import fails
from tests.support.plan_in_parts import CRITERIA
from tests.support.world import SESSION, open_world

DONE = {"implementationSummary": "Done."}


@pytest.fixture
def team(tmp_path):
    with worktrees_on_disk():
        yield partial(open_world, tmp_path)


async def attached(world):
    world.workspaces = Worktrees()
    bridge = await world.spawn()
    await bridge.call("session/attach", sessionId=SESSION, cwd="/a")
    world.workspaces.files["/a.one"]["x"] = "work"
    return bridge


async def test_the_main_agent_is_not_woken_for_a_subagents_plan_or_a_ruling_on_it(team, autojump_clock):
    async with team() as world:
        bridge = await attached(world)
        plan = await bridge.call("start", agentId="one", cwd="/a.one", task="Do it.", waitSeconds=0)
        assert (await bridge.call("status", agentId="one", waitSeconds=10))["phase"] == "executing"
        await bridge.call("cancel", person=True, workflowId=plan["id"])
        assert world.db.rows("SELECT text FROM messages") == []


async def test_an_agent_that_names_no_folder_is_not_nudged_for_a_subagents_worktree(team, autojump_clock):
    async with team() as world:
        bridge = await attached(world)
        world.codex.enqueue(review_answer(findings=[finding()]))
        await bridge.call("reviewOnly", agentId="one", cwd="/a.one", **DONE)
        assert (await bridge.call("session/turnStopping"))["text"] is None
        assert "in /a.one" in (await bridge.call("session/turnStopping", agentId="one"))["text"]


async def test_a_copy_of_a_plan_keeps_a_waived_criterion_and_gets_none_of_its_own(team, autojump_clock):
    async with team() as world:
        bridge = await attached(world)
        first = review_answer(criteria=met("C1") + statuses("later", "C2", "C3"))
        world.codex.enqueue(plan_answer(criteria=CRITERIA), first, first)
        plan = {"workflowId": (await bridge.call("start", cwd="/a", task="Do it."))["id"]}
        world.workspaces.files["/a"]["y"] = "the first part"
        await bridge.call("review", **plan, partial=True, **DONE)
        await bridge.call("waive", person=True, **plan, ids=["C2"])
        copy = await bridge.call("review", agentId="one", cwd="/a.one", **plan, **DONE)
        told = [(each["id"], each["status"]) for each in copy["criteria"]]
        assert told == [("C1", "met"), ("C2", "waived"), ("C3", "later")]
        with fails("wrong_phase", "Amend that plan"):
            await bridge.call("amend", agentId="one", workflowId=copy["id"], instruction="Do more.")
