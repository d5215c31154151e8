"""Implements `Steps` for a run: it stores each step's result in the job, and puts questions to Codex."""

from collections.abc import Awaitable, Callable
from typing import Any

import trio

from codex_workflow.engine.runtime.conversation import consult
from codex_workflow.engine.runtime.run import Run
from codex_workflow.engine.runtime.workplace import Workplace
from codex_workflow.review.steps import A, Answered, Ask, M, T
from codex_workflow.workflow import jobs


class Journal:
    def __init__(
        self, run: Run, workplace: Workplace, children: trio.Nursery, instruction: str | None
    ) -> None:
        self._run, self._workplace, self._children, self._instruction = run, workplace, children, instruction
        self.under_way = run.begun

    async def step(self, key: str, kind: type[M], work: Callable[[], Awaitable[M]]) -> M:
        run = self._run
        assert run.record.job
        if key in run.record.job.steps:
            if not run.begun.is_set():
                run.begin()
            return kind.model_validate(run.record.job.steps[key])
        result = await work()
        run.write(lambda record: jobs.with_step(record, key, result))
        return result

    async def ask(self, ask: Ask[A]) -> Answered[A]:
        return await consult(self._run, self._workplace, self._children, ask, self._instruction)

    async def offload(self, function: Callable[..., T], /, *args: Any) -> T:
        return await self._run.services.offload(function, *args)

    def report(self, activity: str) -> None:
        self._run.report(activity)
