"""Decides whether a failed turn is sent again, and after what pause.

Status 429 can mean that the service is busy for now, or that one request is larger than the account's tokens
per minute, which no waiting cures. Codex drops the text that says which. So once a whole minute has brought
nothing but that status, a tiny request is sent. If it is served, then size is the cause.
"""

from collections.abc import Iterator
from dataclasses import astuple, replace

import trio

from codex_workflow.codex.failures import TooManyRequests
from codex_workflow.codex.values import Budget, ThreadSpec, Tokens
from codex_workflow.engine.runtime.run import Run
from codex_workflow.workflow import jobs
from codex_workflow_protocol.answers import ReplyAnswer
from codex_workflow_protocol.errors import Fence, WorkflowError
from codex_workflow_protocol.schema import answer_schema
from codex_workflow_protocol.views import Stage, SubmissionState

_TRANSIENT = ("overloaded", "rate_limited", "connection_lost")
_REFILL_SECONDS = 60  # a limit per minute is wholly renewed in this time
_TINY_PROMPT = "Answer with the word OK."


class Retries:
    """One conversation's pauses, which share `retry_budget_seconds`."""

    def __init__(self, run: Run, stage: Stage) -> None:
        self._run, self._stage = run, stage
        self._pauses = self._backoff()
        # Set while every reply is a 429: the workflow's tokens so far, and the time of the first 429.
        self._refused: tuple[int, float] | None = None

    async def wait_after(self, error: WorkflowError, spec: ThreadSpec) -> None:
        """Wait until the next try. Raises if there should be none."""
        if not isinstance(error, TooManyRequests):
            self._refused = None
        elif self._seconds_refused() >= _REFILL_SECONDS and await _TinyRequest(
            self._run, self._stage
        ).is_served(spec):
            raise WorkflowError(
                "context_exceeded",
                "The service keeps refusing this request with status 429, yet takes a small one, so it is "
                "too large for your tokens per minute. Ask for less at once, or have that limit raised.",
            )
        if error.kind not in _TRANSIENT or (pause := next(self._pauses, None)) is None:
            raise error
        self._run.report(f"{error.message} Trying again in {pause:.0f} s.")
        self._mark_submission("retrying")
        await trio.sleep(pause)
        self._mark_submission("sending")

    def _mark_submission(self, state: SubmissionState) -> None:
        if self._run.record.job and self._run.record.job.background:
            self._run.write(lambda record: jobs.submission(record, state))

    def _seconds_refused(self) -> float:
        """How long the service has answered only with 429.

        The count starts again when any thread of the workflow is served, since that may be what used up the
        minute's tokens.
        """
        sources = self._run.services.store.usage.sources(self._run.record.id)
        tokens = sum(source.total_tokens or 0 for source in sources)
        if not self._refused or self._refused[0] != tokens:
            self._refused = tokens, trio.current_time()
        return trio.current_time() - self._refused[1]

    def _backoff(self) -> Iterator[float]:
        """3, 6, 12 … 60 s, each up to a tenth longer so that runs drift apart, until the budget is spent."""
        services = self._run.services
        pause, budget = 3.0, services.settings.retry_budget_seconds
        while True:
            jittered = pause * services.random.uniform(1, 1.1)
            budget -= jittered
            if budget < 0:
                return
            yield jittered
            pause = min(2 * pause, 60)


class _TinyRequest:
    """The tiny request, on a thread of its own. It is also that turn's `Listener`, to count what it costs."""

    def __init__(self, run: Run, stage: Stage) -> None:
        self._run, self._stage = run, stage
        self._thread_id = self._model = ""

    async def is_served(self, spec: ThreadSpec) -> bool:
        tiny = replace(spec, instructions=_TINY_PROMPT, durable=False, shell=False, tools=None)
        async with self._run.services.codex.thread(tiny) as thread:
            self._thread_id, self._model = thread.id, spec.choice.model
            try:
                await thread.turn(_TINY_PROMPT, answer_schema(ReplyAnswer), "trial", self, Budget(commands=0))
            except WorkflowError as error:
                if error.kind in _TRANSIENT:
                    return False
                if error.kind != "over_budget":  # a model that called a tool was served too
                    raise
        return True

    def received(self) -> None:
        usage, workflow_id = self._run.services.store.usage, self._run.record.id
        self._run.account(
            lambda: usage.add_turn(workflow_id, self._thread_id, self._stage, False, self._model)
        )

    def usage(self, total: Tokens) -> None:
        usage, workflow_id = self._run.services.store.usage, self._run.record.id
        self._run.account(lambda: usage.set_total(workflow_id, self._thread_id, astuple(total), True))

    def activity(self, text: str) -> None:
        pass

    def fence(self, state: Fence) -> None:
        self._run.fence(state)
