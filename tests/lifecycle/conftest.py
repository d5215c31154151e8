"""Every test here ends on one check that nothing is left: `world` runs it, and `real` its counterpart."""

import pytest
import trio
from trio.testing import MockClock

from tests.lifecycle.kit import planned
from tests.lifecycle.processes import Real
from tests.support.world import open_world


def pytest_runtest_setup(item):
    """pytest-trio uses a clock fixture only if the test itself names it."""

    def on_virtual_time(function, **ignored):
        return trio.run(function, clock=MockClock(autojump_threshold=0))

    if "world" in item.fixturenames:
        item.add_marker(pytest.mark.trio(run=on_virtual_time), append=False)


@pytest.fixture
async def world(tmp_path):
    async with open_world(tmp_path / "state") as world:
        yield world


@pytest.fixture
def codex(world):
    return world.codex


@pytest.fixture
async def server(world):
    return await world.spawn()


@pytest.fixture
async def work(server):
    """A planned workflow whose implementation is ready for review."""
    return await planned(server)


@pytest.fixture
def real(spawn, env, model, repo):
    real = Real(spawn, env, model, repo)
    yield real
    real.assert_nothing_is_left()
