import pytest

from codex_workflow.codex.codex import open_codex
from codex_workflow.codex.values import Limits
from tests.codex.real import RealCodex
from tests.support.memory_codex import MemoryCodex


@pytest.fixture
def memory():
    return MemoryCodex(script=lambda turn: "done")


@pytest.fixture
async def client(memory):
    async with open_codex(memory.launch, Limits()) as client:
        yield client
        memory.assert_clean(processes=None)
    memory.assert_clean()


@pytest.fixture
def real(tmp_path, monkeypatch):
    with RealCodex.under(tmp_path, monkeypatch) as real:
        yield real
