"""Formats, migrations and transactions."""

import subprocess
import sys

import pytest

from codex_workflow.store import database
from codex_workflow.store.schema import MIGRATIONS, _script
from codex_workflow.store.store import Store
from codex_workflow_protocol.errors import WorkflowError
from tests.support.workflow_loop import new_workflow


@pytest.fixture
def store(tmp_path):
    opened = Store(tmp_path)
    yield opened
    opened.close()


def test_commits_are_durable(store):
    assert [store.db.row(f"PRAGMA {name}")[0] for name in ("journal_mode", "synchronous")] == ["wal", 2]


def test_a_transaction_that_raises_leaves_nothing(store):
    with pytest.raises(KeyError), store.db.transaction():
        store.outbox.post(store.records.save(new_workflow()), "plan", "text")
        raise KeyError
    assert (store.records.get("w"), store.outbox.pending()) == (None, [])


def test_a_migration_keeps_what_was_stored_and_is_all_or_nothing(store, monkeypatch):
    saved = store.records.save(new_workflow("criterion"))
    store.close()
    monkeypatch.setattr(
        database, "MIGRATIONS", (*MIGRATIONS, _script("DELETE FROM workflows; SELECT nonsense"))
    )
    with pytest.raises(WorkflowError, match="nonsense"):
        store.records.get("w")
    monkeypatch.setattr(
        database, "MIGRATIONS", (*MIGRATIONS, _script("ALTER TABLE workflows ADD extra TEXT"))
    )
    assert store.records.get("w") == saved
    assert store.db.row("SELECT extra, user_version FROM workflows, pragma_user_version") == (
        None,
        len(MIGRATIONS) + 1,
    )


def test_processes_that_create_the_store_together_all_open_it(tmp_path):
    program = (
        "import sys, pathlib; from codex_workflow.store.database import Database; "
        "print(flush=True); input(); Database(pathlib.Path(sys.argv[1])).write('DELETE FROM sessions')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    racers = [subprocess.Popen([sys.executable, "-c", program, tmp_path / "new"], **pipes) for _ in range(6)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.write(b"\n")
    assert [(racer.communicate(), racer.returncode)[1] for racer in racers] == [0] * 6
