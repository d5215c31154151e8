"""Waiting for the store's write lock without holding up the event loop.

The engine's connection raises `Locked` where it would have to wait, before the transaction has begun.
A call then waits and starts again. A run cannot start again without wasting its model turns, so it goes on,
and its writes wait in a `Backlog`.
"""

from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from math import inf
from typing import NamedTuple, NoReturn, TypeVar

import trio

from codex_workflow.store.database import BUSY_SECONDS, Locked

T = TypeVar("T")
_LOOK_SECONDS = 0.01  # between tries for the lock; shorter than the pauses of SQLite's own wait


async def when_unlocked(write: Callable[[], T]) -> T:
    """Try `write` until the lock is free.

    The store may change between tries, so `write` must itself check everything that it relies on.
    """
    deadline = trio.current_time() + BUSY_SECONDS
    while True:
        try:
            return write()
        except Locked as locked:
            if trio.current_time() >= deadline:
                raise locked.refusal from None
        await trio.sleep(_LOOK_SECONDS)


async def again_if_locked(attempt: Callable[[], Awaitable[T]]) -> T:
    """Run `attempt`. Whenever it finds the store locked, wait for the lock and run it from the start."""
    while True:
        try:
            return await attempt()
        except Locked as locked:
            await when_unlocked(locked.database.try_lock)


class _Entry(NamedTuple):
    write: Callable[[], None]
    deadline: float


class Backlog:
    """A run's writes, stored in order.

    Once one has failed, only writes of token use ("accounting") are still made.
    """

    def __init__(self, on_failure: Callable[[Exception], None]) -> None:
        self._on_failure = on_failure
        self._failure: Exception | None = None
        self._entries: deque[_Entry] = deque()
        self._filled = trio.Event()

    def submit(self, write: Callable[[], None], accounting: bool = False) -> bool:
        """Write now and return True, or queue the write if the store is locked.

        A write for accounting has no deadline, because nothing depends on it.
        """
        if self._failure and not accounting:
            raise self._failure
        if not self._entries:
            with suppress(Locked):
                write()
                return True
        self._entries.append(_Entry(write, inf if accounting else trio.current_time() + BUSY_SECONDS))
        self._filled.set()
        return False

    async def keep_writing(self) -> NoReturn:
        while True:
            await self._filled.wait()
            await self._drain(inf)
            self._filled = trio.Event()

    async def catch_up(self) -> None:
        """Wait until every write is stored or has failed. Here even accounting has a deadline."""
        await self._drain(trio.current_time() + BUSY_SECONDS)

    async def _drain(self, deadline: float) -> None:
        """Several tasks may be here at once, since an entry is tried and removed with no `await` between."""
        while self._entries:
            try:
                self._entries[0].write()
                self._entries.popleft()
            except Locked as locked:
                if trio.current_time() < min(deadline, *(entry.deadline for entry in self._entries)):
                    await trio.sleep(_LOOK_SECONDS)
                else:
                    self._entries.clear()
                    self._fail(locked.refusal)
            except Exception as error:
                self._entries.popleft()
                self._fail(error)

    def _fail(self, error: Exception) -> None:
        self._entries = deque(entry for entry in self._entries if entry.deadline == inf)
        self._failure = error
        self._on_failure(error)
