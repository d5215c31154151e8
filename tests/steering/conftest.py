import pytest

from tests.engine.conftest import agent as agent
from tests.steering.kit import BUGGY, NO_CONFLICTS, PLAN, failing


@pytest.fixture
def fixing(agent, repo):
    """An agent whose plan has had one round, which raised F1 and found C2 unmet."""
    agent.plan(**PLAN)
    repo.write("stats.py", BUGGY)
    assert agent.review(failing(), NO_CONFLICTS)["phase"] == "fixing"
    return agent
