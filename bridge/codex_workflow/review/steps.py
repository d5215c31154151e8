"""What a round needs of whoever runs it: a journal, a model, and a worker thread for blocking I/O."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import trio

from codex_workflow_protocol.answers import Answer
from codex_workflow_protocol.base import Model
from codex_workflow_protocol.views import Reproduction, Stage

T = TypeVar("T")
M = TypeVar("M", bound=Model)
A = TypeVar("A", bound=Answer)


@dataclass(frozen=True)
class Ask(Generic[A]):
    stage: Stage
    answer: type[A]
    prompt: Callable[[bool], str]  # given whether the thread still remembers its earlier prompts
    durable: bool = False  # on the role's own thread, rather than a private one
    label: str = ""
    model: str | None = None  # overrides the role's model
    flaw_in: Callable[[A], str | None] = lambda answer: None
    aside: bool = False  # a question on the role's thread, which later plans and rounds do not build on


@dataclass(frozen=True)
class Answered(Generic[A]):
    answer: A
    thread_id: str
    cut_short: str | None = None  # which budget ran out, if the model was made to answer
    commands: Sequence[Reproduction] = ()  # those that the model ran for this answer, uncut


class Steps(Protocol):
    @property
    def under_way(self) -> trio.Event:
        """Set once a step has got as far as the model, or has been found in the journal."""

    async def step(self, key: str, kind: type[M], work: Callable[[], Awaitable[M]]) -> M:
        """The stored result of the step `key`; or else that of `work`, which is then stored."""

    async def ask(self, ask: Ask[A]) -> Answered[A]: ...

    async def offload(self, function: Callable[..., T], /, *args: Any) -> T: ...

    def report(self, activity: str) -> None: ...
