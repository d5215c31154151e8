"""Each request is paid for, so the model must be able to do much in one."""

import json

from tests.support.codex_calls import ask_once


async def test_a_script_may_run_for_half_the_limit_on_silence(real):
    async with real.open(idle_turn_seconds=500) as client:
        await ask_once(client, real.spec())
    assert "Defaults to 250000 ms" in json.dumps(real.model.requests[0].body)
