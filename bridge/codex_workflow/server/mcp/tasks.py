"""MCP's tasks extension: a slow call answers with a handle, and the host fetches the result when it is ready.

A task is the same call, run in the server's nursery so that it outlives the request. Cancelling the task has
the same effect as cancelling the call. A task ends with this process, but its id names its workflow, so a
later process can still tell the host how that workflow stands.
"""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from uuid import uuid4

import trio

from codex_workflow.server.transport.methods import ProtocolError
from codex_workflow.workflow.record import timestamp
from codex_workflow_protocol.envelope import INVALID_PARAMS, Json

EXTENSION = "io.modelcontextprotocol/tasks"
MISSING_CAPABILITY = -32021

_INLINE_SECONDS = 2  # a refusal or a stored verdict comes sooner, and needs no task
_POLL_MS = 1000
_KEEP_SECONDS = 3600
_MAX_TASKS = 256

Report = Callable[[str], None]
# Work returns a function that makes its result. The argument is True if the host fetches the result later,
# since the files may have changed by then and made a pass stale.
Result = Callable[[bool], Awaitable[Json]]
Work = Callable[[Report], Awaitable[Result]]


def declares_tasks(capabilities: object) -> bool:
    extensions = capabilities.get("extensions") if isinstance(capabilities, dict) else None
    return isinstance(extensions, dict) and EXTENSION in extensions


@dataclass
class _Task:
    id: str
    created_at: float = field(default_factory=time.time)
    updated_at: float = field(default_factory=time.time)
    message: str = "Codex is working."
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    ended: trio.Event = field(default_factory=trio.Event)
    result: Result | None = None
    trace: str = ""
    is_revived: bool = False
    handed_over: bool = False  # the host has its id

    def report(self, message: str) -> None:
        self.message, self.updated_at = message, time.time()

    def describe(self) -> Json:
        working = not self.ended.is_set()
        final_status = "completed" if self.result else "cancelled"
        return {
            "taskId": f"{self.id}.{self.trace}",
            "status": "working" if working else final_status,
            "statusMessage": self.message,
            "createdAt": timestamp(self.created_at),
            "lastUpdatedAt": timestamp(self.updated_at),
            "ttlMs": None if working else int(1000 * (self.updated_at - self.created_at + _KEEP_SECONDS)),
            "pollIntervalMs": _POLL_MS,
        }


class Tasks:
    def __init__(self, nursery: trio.Nursery, revive: Callable[[str], Work | None]) -> None:
        """`revive` makes the work for a task that an earlier process began, from the trace in its id."""
        self._nursery = nursery
        self._revive = revive
        self._tasks: dict[str, _Task] = {}  # for look-ups only: each task removes itself

    def methods(self) -> dict[str, Callable[[Json], Awaitable[Json]]]:
        return {"tasks/get": self._get, "tasks/update": self._update, "tasks/cancel": self._cancel}

    @property
    def has_room(self) -> bool:
        return len(self._tasks) < _MAX_TASKS

    async def run(self, work: Work, report: Report, trace: Callable[[], str]) -> Json:
        """Returns the result if it comes soon, and otherwise a task.

        Until then, `report` gets the progress.
        """
        task = _Task(uuid4().hex[:12])

        def hear(message: str) -> None:
            task.report(message)
            if not task.handed_over:
                report(message)

        self._tasks[task.id] = task
        self._nursery.start_soon(self._own, task, work, hear)
        try:
            with trio.move_on_after(_INLINE_SECONDS):
                await task.ended.wait()
        except trio.Cancelled:
            task.scope.cancel("caller abort")
            raise
        if task.result:
            return await task.result(False)
        task.handed_over, task.trace = True, trace()
        return {"resultType": "task", **task.describe()}

    async def _own(self, task: _Task, work: Work, report: Report) -> None:
        with task.scope:
            task.result = await work(report)
        task.report("Finished." if task.result else "Cancelled.")
        task.ended.set()
        if task.handed_over:
            await trio.sleep(_KEEP_SECONDS)
        del self._tasks[task.id]

    async def _get(self, params: Json) -> Json:
        task = self._find(params)
        if task.is_revived:  # its outcome is nearly always known at once
            with trio.move_on_after(_INLINE_SECONDS):
                await task.ended.wait()
        return task.describe() | ({"result": await task.result(True)} if task.result else {})

    async def _update(self, params: Json) -> Json:
        self._find(params)  # no task of ours asks for input
        return {}

    async def _cancel(self, params: Json) -> Json:
        task = self._find(params)
        task.scope.cancel("caller abort")
        await task.ended.wait()
        return {}

    def _find(self, params: Json) -> _Task:
        key, _, trace = str(params.get("taskId")).partition(".")
        if key not in self._tasks and self.has_room and (work := self._revive(trace)):
            task = self._tasks[key] = _Task(key, trace=trace, is_revived=True, handed_over=True)
            self._nursery.start_soon(self._own, task, work, task.report)
        if key in self._tasks:
            return self._tasks[key]
        raise ProtocolError(
            INVALID_PARAMS,
            "No such task. Call codex_workflow_status to see how the workflow stands.",
            kind="not_found",
        )
