"""Every released store format still opens, whole."""

from contextlib import closing

import apsw
import pytest

from codex_workflow.store.loops import loop_named
from codex_workflow.store.schema import MIGRATIONS
from codex_workflow.store.store import Store
from tests.store.stored_project import other_rows, restore
from tests.workflow.loop import new_workflow

FORMATS = [f"format-{version}" for version in range(1, len(MIGRATIONS) + 1)]


def holds(new, old):
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def as_format_2(record):
    """The only differences that the second migration may make."""
    if (job := record["job"]) and "answers" in job:
        job["steps"] = {f"part/{index}": answer for index, answer in job.pop("answers").items()}
        if (conflicts := job.pop("conflicts")) is not None:
            job["steps"]["alignment"] = {"conflicts": conflicts}
        job["lacksGenerated"] = True
    if record["error"] and record["error"]["kind"] == "stale":
        record["error"] = None
    return record


@pytest.mark.parametrize("fixture", [*FORMATS, "format-1-phases"])
def test_nothing_is_lost(tmp_path, fixture):
    written, rows = restore(tmp_path, fixture, tmp_path / "project"), other_rows(tmp_path)
    with closing(Store(tmp_path)) as store:
        for session, old in written.items():
            new, old = store.records.current(session).model_dump(mode="json"), as_format_2(old)
            assert holds(new, old), session
            assert (new["job"] or {}).get("steps", {}) == (old["job"] or {}).get("steps", {}), session
        passed = store.records.current("passed")
        assert [entry.status for entry in passed.ledger.entries] == ["waived", "resolved"]
        assert store.usage.sources(passed.id)[0].total_tokens
        assert store.records.current("asking").questions
        assert [item.message.kind for item in store.outbox.pending("undelivered")] == ["verdict"]
        store.db.check_integrity()
    assert holds(other_rows(tmp_path), rows)


def test_a_damaged_record_does_not_stop_the_upgrade(tmp_path):
    restore(tmp_path, "format-1-phases", tmp_path / "project")
    with closing(apsw.Connection(str(tmp_path / "store.sqlite3"))) as db:
        db.execute("UPDATE workflows SET record = substr(record, 1, 500) WHERE session_id = 'answered'")
    with closing(Store(tmp_path)) as store:
        assert "alignment" in store.records.current("aligned").job.steps


def test_a_process_of_format_1_that_is_still_running_cannot_save(tmp_path):
    restore(tmp_path, "format-1-phases", tmp_path / "project")
    with closing(apsw.Connection(str(tmp_path / "store.sqlite3"))) as old, closing(Store(tmp_path)) as store:
        columns = [name for (name,) in old.execute("SELECT name FROM pragma_table_info('workflows')")]
        row = old.execute("SELECT * FROM workflows WHERE session_id = 'aligned'").fetchall()[0]
        save = (
            f"INSERT INTO workflows ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))}) "
            "ON CONFLICT (id) DO UPDATE SET record = excluded.record"
        )
        old.execute(save, row)
        upgraded = store.records.current("aligned")
        with pytest.raises(apsw.ConstraintError, match="has been upgraded, so restart"):
            old.execute(save, row)
        assert store.records.current("aligned") == upgraded


def test_the_branch_that_format_1_noted_beside_the_store_is_still_known(tmp_path):
    (tmp_path / "branches").mkdir()
    (tmp_path / "branches" / "f9b0cc527e7e8e8b4307327190a85211").write_text("w\nabc123\nmain\n")
    with closing(Store(tmp_path)) as store:
        loops = [
            loop_named(store.db, store.records.save(new_workflow().but(id=key)).id) for key in ("w", "x")
        ]
    assert [(loop.commit, loop.branch) for loop in loops] == [("abc123", "main"), (None, None)]
