"""A thread's file, on the real Codex: what only it can tell, and when it disagrees with Codex's index."""

import os
from contextlib import closing

import apsw
import pytest

from codex_workflow.testing.model import Message, ToolCall
from tests.support.codex_calls import Recall, ask, ask_once, fails, recall

REJECTED = ToolCall("no_such_tool", {})


async def stored_thread(real):
    """Its id, and its file's path in each folder."""
    async with real.open() as client, client.thread(real.spec()) as thread:
        await ask(thread)
        [live] = real.codex_home.glob("sessions/**/*.jsonl")
    return thread.id, {"live": live, "archive": real.codex_home / "archived_sessions" / live.name}


def write_index(real, archived, path):
    [index] = real.codex_home.glob("state_*.sqlite")
    with closing(apsw.Connection(str(index))) as db:
        db.execute(
            "UPDATE threads SET archived = ?1, archived_at = iif(?1, archived_at, NULL), rollout_path = ?2",
            (archived, str(path)),
        )


@pytest.mark.parametrize("flagged", [False, True], ids=["unflagged", "flagged"])
@pytest.mark.parametrize("indexed", ["live", "archive"], ids="indexed-{}".format)
@pytest.mark.parametrize("found", ["live", "archive"], ids="file-{}".format)
async def test_a_thread_resumes_whatever_the_index_says(real, flagged, indexed, found):
    thread_id, paths = await stored_thread(real)
    write_index(real, flagged, paths[indexed])
    os.renames(paths["archive"], paths[found])
    async with real.open() as client:
        async with client.thread(real.spec(), thread_id) as thread:
            assert await recall(thread) == Recall(True, "done")
            await ask(thread, "Again.", "other")
        assert list(real.codex_home.glob("*sessions/**/*.jsonl")) == [paths["archive"]]
    before, after = (request.body["input"] for request in real.model.requests)
    assert after[: len(before)] == before


@pytest.mark.parametrize(
    ("replies", "answer"),
    [
        (([Message("pass"), REJECTED], []), None),
        (([REJECTED, Message("pass")], []), None),
        (([Message("pass"), REJECTED], "blocker"), "blocker"),
        ((REJECTED, "pass"), "pass"),
    ],
    ids=["call-after", "call-before", "corrected", "answer-after"],
)
async def test_only_a_message_in_the_last_response_is_read_back(real, replies, answer):
    real.model.enqueue(*replies)
    thread_id, _ = await stored_thread(real)
    async with real.open() as client, client.thread(real.spec(), thread_id) as thread:
        assert await recall(thread) == Recall(True, answer)


async def test_a_thread_that_cannot_be_mended_is_reported_and_keeps_its_file(real):
    thread_id, paths = await stored_thread(real)
    content = paths["archive"].read_bytes()
    write_index(real, True, real.root / "elsewhere" / paths["live"].name)
    async with real.open() as client:
        with fails("thread_unavailable", "is gone"):
            await ask_once(client, real.spec(), resume=thread_id)
    assert paths["archive"].read_bytes() == content
