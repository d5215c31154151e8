from pathlib import Path

import pytest

from codex_workflow.engine.runtime.journal import Journal
from tests.codex.real import RealCodex
from tests.engine.conftest import Agent


@pytest.fixture
def agent(spawn, model, repo):
    """With one changed file to review."""
    repo.write("app.py", "print('hello')\n")
    return Agent(spawn, model, str(repo.path))


@pytest.fixture
def configure(env):
    """Puts a line at the top of the user's Codex settings, and returns that file."""

    def prepend(line):
        path = Path(env["CODEX_HOME"], "config.toml")
        path.write_text(f"{line}\n{path.read_text()}")
        return path

    return prepend


@pytest.fixture
def cuts(monkeypatch):
    """The `cut_short` of each answer that an engine in this process gets."""
    heard, ask = [], Journal.ask

    async def listening(journal, question):
        answered = await ask(journal, question)
        heard.append(answered.cut_short)
        return answered

    monkeypatch.setattr(Journal, "ask", listening)
    return heard


@pytest.fixture
def real(tmp_path, monkeypatch):
    with RealCodex.under(tmp_path, monkeypatch) as real:
        yield real
