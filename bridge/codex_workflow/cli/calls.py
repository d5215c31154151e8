"""Runs a command's calls on an engine of its own, shows their progress, and stops them on a signal."""

import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

import trio

from codex_workflow.cli.options import checked, here
from codex_workflow.cli.render.output import is_screen, remark
from codex_workflow.engine.caller import at_console
from codex_workflow.engine.engine import Engine, open_engine
from codex_workflow.logs import start_logging
from codex_workflow.settings import Settings, load_settings
from codex_workflow.system.stdio import STOP_SIGNALS
from codex_workflow.workflow.text import one_line
from codex_workflow_protocol.errors import WorkflowError, sole_cause
from codex_workflow_protocol.operations import OPERATIONS
from codex_workflow_protocol.views import ChildEvent, Excerpts, View

T = TypeVar("T")
Listener = Callable[[ChildEvent], None]


class Person:
    """The engine, as the person at the terminal calls it."""

    def __init__(self, engine: Engine, listener: Listener | None) -> None:
        self.next_change = engine.next_change
        self.running: str | None = None  # the workflow whose run this command began
        self._engine = engine
        self._listener = listener

    async def call(self, method: str, /, **fields: Any) -> Any:
        params = checked(OPERATIONS[method].params, **fields)
        return await self._engine.call(method, params, replace(at_console(), on_event=self._hear))

    async def view(self, method: str, /, **fields: Any) -> View:
        view: View = await self.call(method, **fields)
        return view

    async def id_or_latest(self, workflow_id: str | None, unfinished: bool = False) -> str:
        if workflow_id is not None:
            return workflow_id
        return str((await self.call("workflow/latest", cwd=here(), unfinished=unfinished)).id)

    async def excerpts(self, view: View) -> Excerpts:
        excerpts: Excerpts = await self.call("workflow/excerpts", workflow_id=view.id)
        return excerpts

    def _hear(self, event: ChildEvent) -> None:
        self.running = event.workflow_id or None
        if self._listener:
            self._listener(event)


def act(
    action: Callable[[Person], Awaitable[T]], progress: bool = False, settings: Settings | None = None
) -> T:
    """Runs `action` on a new engine. By the time this returns or raises, Codex has exited."""
    settings = settings or load_settings()
    with _progress(progress) as listener:
        start_logging(settings.log_level)
        return trio.run(_until_signalled, action, settings, listener)


def call(method: str, /, **fields: Any) -> Any:
    return act(lambda person: person.call(method, **fields))


async def _until_signalled(
    action: Callable[[Person], Awaitable[T]], settings: Settings, listener: Listener | None
) -> T:
    try:
        with trio.open_signal_receiver(*STOP_SIGNALS) as signals:
            async with open_engine(settings) as engine, trio.open_nursery() as nursery:

                async def stop() -> None:
                    await anext(signals)
                    nursery.cancel_scope.cancel("signal")

                nursery.start_soon(stop)
                person = Person(engine, listener)
                result = await action(person)
                nursery.cancel_scope.cancel()
                return result
    except ExceptionGroup as group:
        raise sole_cause(group) from None
    advice = f" To go on: codex-workflow resume {person.running}" if person.running else ""
    raise WorkflowError("interrupted", f"Stopped.{advice}")


def _print_activity(event: ChildEvent) -> None:
    if event.type == "activity":
        remark(one_line(event.text, 300))


@contextmanager
def _progress(wanted: bool) -> Iterator[Listener | None]:
    if not wanted:
        yield None
    elif not (is_screen(sys.stdout) and is_screen(sys.stderr)):
        yield _print_activity
    else:
        from rich.live import Live

        from codex_workflow.cli.render.screen import Progress, console_on

        console = console_on(sys.stderr)
        display = Progress(console)

        def listen(event: ChildEvent) -> None:
            work = "Planning" if event.role == "planner" else "Reviewing"
            display.title = work if event.workflow_id else "Checking"
            if event.type == "activity":
                display.recent.append(one_line(event.text, 300))

        with Live(display, console=console, transient=True, refresh_per_second=10):
            yield listen
