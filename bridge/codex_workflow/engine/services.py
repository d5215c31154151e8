"""The services of this process, which every operation is given."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from random import Random
from typing import Any, Protocol, TypeVar

from pydantic_core import to_json

from codex_workflow.codex.codex import Codex
from codex_workflow.engine.runtime.wakeups import Wakeups
from codex_workflow.settings import Settings
from codex_workflow.store.store import Store
from codex_workflow.workspace.copy.pool import Copies
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.views import ChildEvent

T = TypeVar("T")


class Offload(Protocol):
    """Runs blocking work: in a thread, or on the spot in a simulation."""

    def __call__(self, function: Callable[..., T], /, *args: Any) -> Awaitable[T]: ...


class Events:
    """What this process's Planners and Reviewers are doing, for whoever is listening now."""

    def __init__(self) -> None:
        self._listeners: list[Callable[[ChildEvent], None]] = []

    @contextmanager
    def heard_by(self, listener: Callable[[ChildEvent], None]) -> Iterator[None]:
        """The listener must neither block nor raise."""
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    def publish(self, event: ChildEvent) -> None:
        for listener in self._listeners:
            listener(event)


@dataclass(frozen=True)
class Services:
    settings: Settings
    store: Store
    wakeups: Wakeups
    codex: Codex
    workspaces: Workspaces
    copies: Copies
    offload: Offload
    random: Random
    events: Events = field(default_factory=Events)

    def new_id(self) -> str:
        return f"{self.random.getrandbits(48):012x}"


def digest(*values: object) -> str:
    return sha256(to_json(values)).hexdigest()
