"""The in-memory Codex is only worth trusting if it catches a careless client."""

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from codex_workflow.codex import lockdown
from codex_workflow.codex.codex import open_codex
from codex_workflow.codex.threads import Thread
from codex_workflow.codex.turns import AtRest, Turn
from codex_workflow.codex.values import Limits
from tests.support.codex_calls import ask_once
from tests.support.memory_codex import Gate


async def assume_it_ended(turn):
    turn.end = AtRest("turn/completed")


def releasing(times):
    async def release(thread, proof):
        for _ in range(times):
            await thread._try("thread/unsubscribe")

    return release


@pytest.mark.parametrize(
    ("target", "name", "careless"),
    [
        (Turn, "_stop", assume_it_ended),
        (Thread, "_release", releasing(2)),
        (Thread, "_release", releasing(0)),
        (lockdown, "_SETTINGS", {}),
    ],
    ids=["release during a turn", "second release", "no release", "no lock-down"],
)
async def test_carelessness_is_caught(memory, tmp_path, autojump_clock, monkeypatch, target, name, careless):
    monkeypatch.setattr(target, name, careless)
    memory.enqueue(Gate())
    async with open_codex(memory.launch, Limits()) as client:
        with trio.move_on_after(1):
            await ask_once(client)
        await wait_all_tasks_blocked()
    with pytest.raises(AssertionError):
        memory.assert_clean()
