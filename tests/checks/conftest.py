from pathlib import Path

import pytest

from tests.engine.conftest import agent as agent
from tests.lifecycle.conftest import pytest_runtest_setup as pytest_runtest_setup
from tests.support.namespaces import as_user


@pytest.fixture
def state(env):
    return Path(env["CODEX_WORKFLOW_HOME"])


@pytest.fixture
def sandbox():
    """Skips the test on a machine where none can start."""
    as_user(root=False)
