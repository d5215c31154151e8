"""A store that cannot be used gives a clear error, and is left as it is."""

import apsw
import pytest

from codex_workflow.store.schema import MIGRATIONS
from tests.support.codex_calls import fails
from tests.support.memory_work import planned, quiet, state, turns


async def test_a_full_disk_refuses_the_call_and_damages_nothing(server, codex, work):
    before = work.row()
    db = server.store.db
    db.rows(f"PRAGMA max_page_count = {db.row('PRAGMA page_count')[0]}")
    with fails("store_unavailable", "full.*Free some disk space"):
        await work.call("review", implementationSummary="long " * 10_000)
    assert (work.row(), turns(codex)) == (before, [])
    db.check_integrity()
    db.rows("PRAGMA max_page_count = 100000")
    assert (await work.call("review"))["phase"] == "passed"


async def test_a_store_that_turns_read_only_in_mid_turn_loses_no_answer(server, codex, work):
    call, gate = await work.mid_turn()
    server.store.db.rows("PRAGMA query_only = ON")  # root may write to any file
    gate.release()
    with fails("store_unavailable", "readonly.*can write to it"):
        await call.result()
    with fails("store_unavailable"):
        await work.call("cancel")
    assert state(await work.call("status")) == ("reviewing", "waiting", None)
    server.store.db.rows("PRAGMA query_only = OFF")
    assert ((await work.call("resume"))["phase"], turns(codex)) == ("passed", ["review"])


def newer(path):
    connection = apsw.Connection(str(path))
    connection.execute(f"PRAGMA user_version = {len(MIGRATIONS) + 1}")
    connection.close()


def foreign(path):
    path.unlink()
    connection = apsw.Connection(str(path))
    connection.execute("CREATE TABLE recipes (name)")
    connection.close()


def corrupt(path):
    data = path.read_bytes()
    path.write_bytes(data[:4096] + b"\xa5" * (len(data) - 4096))


def overwritten(path):
    path.write_text("These are somebody's notes.\n" * 100)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (newer, "newer codex-workflow.*Upgrade"),
        (foreign, "another program"),
        (corrupt, "damaged.*Restore"),
        (overwritten, "not a database"),
    ],
)
async def test_an_unreadable_store_is_named_and_never_replaced(world, server, codex, spoil, words):
    await planned(server)
    await server.stop()
    spoil(path := world.db.path)
    spoilt = path.read_bytes()
    later = await world.spawn()
    for name, params in [("status", {}), ("start", {"cwd": "/project", "task": "Another."})]:
        with fails("store_unavailable", words) as refusal:
            await later.call(name, **params)
        assert str(path) in refusal.value.message
    await quiet()
    await later.stop()
    assert (path.read_bytes(), len(codex.turns)) == (spoilt, 1)
