"""Asking the service how much of a plan's allowance is left."""

import pytest

from tests.support.codex_calls import fails


async def test_a_chatgpt_login_has_rate_limits(machine, open_client):
    machine.log_in("plus")
    async with open_client() as client:
        window = (await client.rate_limits())["rateLimits"]["primary"]
        assert window == {"usedPercent": 42, "windowDurationMins": 300, "resetsAt": 2_000_000_000}
        machine.service.allowance = None
        with fails("connection_lost", "allowance"):
            await client.rate_limits()


@pytest.mark.parametrize(("login", "provider"), [(None, "openai"), ("key", "openai"), ("plus", "ollama")])
async def test_no_other_login_or_provider_has_any(machine, open_client, login, provider):
    if login:
        machine.log_in(login)
    machine.configure(f'model_provider = "{provider}"')
    async with open_client() as client:
        assert await client.rate_limits() is None
