"""Every released store format still opens, whole."""

import json
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from codex_workflow.store.schema import MIGRATIONS
from codex_workflow.store.store import Store

STORES = Path(__file__).parents[1] / "fixtures" / "stores"


def holds(new, old):
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_nothing_is_lost(tmp_path, version):
    with closing(apsw.Connection(str(tmp_path / "store.sqlite3"))) as db:
        db.execute((STORES / f"format-{version}.sql").read_text(encoding="utf-8")).fetchall()
        written = dict(db.execute("SELECT id, record FROM workflows"))
    with closing(Store(tmp_path)) as store:
        for identity, text in written.items():
            assert holds(store.records.get(identity).model_dump(mode="json"), json.loads(text))
            assert store.usage.sources(identity)[0].total_tokens
        assert [entry.status for entry in store.records.current("passed").ledger.entries] == [
            "waived",
            "resolved",
        ]
        assert store.records.current("parked").job.answers[0].answer.findings
        assert store.records.current("asking").questions
        assert [item.message.kind for item in store.outbox.pending("undelivered")] == ["verdict"]
