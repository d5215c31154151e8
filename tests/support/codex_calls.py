"""Calls on the Codex client, and a listener for them."""

from collections import namedtuple
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace

import pytest
import trio

from codex_workflow.codex.values import ModelChoice, Sandbox, ThreadSpec
from codex_workflow_protocol.errors import WorkflowError

Recall = namedtuple("Recall", "received answer")
SCHEMA = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
TOOL_STYLES = ["gpt-6.2-sol", "gpt-5.5"]  # code mode, and plain function tools
_SPEC = ThreadSpec(
    Sandbox("/ws", "/scratch", "/guard"), ModelChoice("gpt-6.2-sol", "low"), "Review.", True, True
)


def spec(**changes):
    return replace(_SPEC, **changes)


class Heard:
    """A listener that takes notes."""

    def __init__(self):
        self.receipts, self.lines, self.totals, self.fences = 0, [], [], []

    def received(self):
        self.receipts += 1

    def activity(self, text):
        self.lines.append(text)

    def usage(self, total):
        self.totals.append(total)

    def fence(self, state):
        self.fences.append(state)


async def ask(thread, prompt="Look.", key="key", listener=None):
    return await thread.turn(prompt, SCHEMA, key, listener or Heard())


async def recall(thread, key="key", listener=None):
    """Whether the model would see the prompt in its next turn, and its answer."""
    transcript = await thread.recall(key, listener or Heard())
    return Recall(transcript.holds(key), transcript.answer_to(key))


async def ask_once(client, thread_spec=_SPEC, resume=None, **options):
    async with client.thread(thread_spec, resume) as thread:
        return await ask(thread, **options)


@contextmanager
def fails(kind, match=None):
    with pytest.raises(WorkflowError, match=match) as caught:
        yield caught
    assert caught.value.kind == kind, caught.value.message


class Job:
    def __init__(self):
        self.scope = trio.CancelScope()
        self.done = trio.Event()
        self.outcome = None  # the result, the error's kind, or "cancelled"

    async def finished(self):
        await self.done.wait()
        return self.outcome


@asynccontextmanager
async def running(function, *args, **options):
    """Runs the call beside the block, and waits for it afterwards."""
    job = Job()

    async def run():
        with job.scope:
            job.outcome = "cancelled"
            try:
                job.outcome = await function(*args, **options)
            except WorkflowError as error:
                job.outcome = error.kind
        job.done.set()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(run)
        yield job
