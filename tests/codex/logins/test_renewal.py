"""A renewal spends the old token, so a kill before Codex has stored the new one logs the user out."""

import math
import threading

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from codex_workflow.codex.codex import open_codex
from codex_workflow.codex.values import Limits
from tests.support.codex_calls import running
from tests.support.memory_codex import Gate, MemoryCodex
from tests.support.openai_service import token
from tests.support.real_codex import descendants, happened


@pytest.mark.parametrize("cause", ["old", "rejected"])
@pytest.mark.parametrize("is_asked", [True, False])
async def test_a_stop_lets_a_renewal_finish(machine, service, open_client, cause, is_asked):
    asked, answer = threading.Event(), threading.Event()
    service.before_renewal = lambda: (asked.set(), answer.wait())
    service.accepted = {token("renewed")}
    machine.log_in("plus", **{"last_refresh": "2020-01-01T00:00:00Z"} if cause == "old" else {})
    async with open_client(stop_seconds=0, renewal_seconds=120) as client:
        call = (client.choose_model, None, None, "high") if is_asked else (client.describe,)
        async with running(*call) as job:
            await happened(asked)
            job.scope.cancel()
        client.stopping()
        await wait_all_tasks_blocked()
        answer.set()
    assert token("renewed") in (machine.codex_home / "auth.json").read_text()
    assert descendants() == []


@pytest.mark.parametrize("method", ["initialize", "account/read"])
async def test_a_renewal_that_hangs_does_not_hold_up_a_stop_for_ever(autojump_clock, method):
    memory = MemoryCodex()
    gate = memory.intercept(method, Gate(), times=math.inf)
    async with (
        open_codex(memory.launch, Limits()) as client,
        running(client.choose_model, None, None, "high") as job,
    ):
        await gate.reached.wait()
        job.scope.cancel()
    assert trio.current_time() == Limits().renewal_seconds
    memory.assert_clean()
