"""Waiting for the store to change, in this process or another."""

from collections.abc import Awaitable, Callable
from typing import NoReturn
from weakref import WeakValueDictionary

import trio

from codex_workflow.store.database import Database
from codex_workflow_protocol.errors import WorkflowError

# A process that dies writes nothing to the store, so a task that waits for another process's run also looks
# again this often.
_RECHECK_SECONDS = 0.5

Pause = Callable[[], Awaitable[None]]  # returns when another process may have committed


class Wakeups:
    """Wakes the tasks that wait for a commit.

    `about` is a workflow's id, or None for all. With it, a run is not woken by the commits of every other run
    in this process.
    """

    def __init__(self, database: Database) -> None:
        self._db = database
        self._marks: WeakValueDictionary[str | None, trio.Event] = WeakValueDictionary()
        self._wanted = trio.Event()
        database.on_commit = self.notify

    def notify(self, about: str | None = None) -> None:
        for key in (about, None) if about else list(self._marks):
            if (mark := self._marks.pop(key, None)) is not None:
                mark.set()

    def mark(self, about: str | None = None) -> trio.Event:
        """An event that the next change sets.

        Get it before reading the store and `wait` on it afterwards, so that no change is missed.
        """
        return self._marks.setdefault(about, trio.Event())

    async def wait(self, mark: trio.Event, recheck: bool = False) -> None:
        self._wanted.set()
        with trio.move_on_after(_RECHECK_SECONDS if recheck else float("inf")):
            await mark.wait()

    async def until(self, condition: Callable[[], object], about: str | None = None) -> None:
        while not condition():
            await self.wait(self.mark(about), recheck=True)

    async def poll(self, pause: Pause) -> NoReturn:
        """Watch for other processes' commits, but only while some task is waiting."""
        version: int | None = None
        while True:
            await self._wanted.wait()
            await pause()
            try:
                latest = self._db.version()
            except WorkflowError:
                latest = None  # each waiter meets the error itself when it reads
            if latest != version:
                version = latest
                self.notify()
            elif not any(mark.statistics().tasks_waiting for mark in self._marks.values()):
                self._wanted = trio.Event()
