"""A bounded cache for values that never change."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Recent(Generic[T]):
    """A thread-safe cache of the values last used, up to a total weight.

    Each value weighs 1 plus what `weigh` returns. The newest value is kept even if it alone is too heavy.
    """

    def __init__(self, capacity: int, weigh: Callable[[T], int] = lambda _: 0) -> None:
        self._room = capacity
        self._weigh = weigh
        self._values = OrderedDict[Hashable, T]()
        self._lock = threading.Lock()

    def peek(self, key: Hashable) -> T | None:
        with self._lock:
            if (value := self._values.get(key)) is not None:
                self._values.move_to_end(key)
        return value

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        value = self.peek(key)
        return self.put(key, make()) if value is None else value

    def put(self, key: Hashable, value: T) -> T:
        with self._lock:
            if key in self._values:
                self._room += 1 + self._weigh(self._values.pop(key))
            self._room -= 1 + self._weigh(value)
            while self._room < 0 and self._values:
                self._room += 1 + self._weigh(self._values.popitem(last=False)[1])
            self._values[key] = value
        return value
