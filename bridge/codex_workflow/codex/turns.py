"""One turn, from `turn/start` to the proof that it ended.

- `run` neither returns nor raises until `end` is set, and only three things set it: this turn's own
  `turn/completed`, the exit of the process, and Codex's refusal to start the turn.
- `turn/start` is sent only once. However late its reply comes, we take the turn that it names as ours.
- Codex refuses an interrupt that comes before `turn/started`, and the turn runs on. So we wait for that
  notification before we interrupt.
- Two tasks are involved. The one that reads from Codex only changes state and fills queues. The one that
  called `run` empties them: it calls the listener and our tools, so their exceptions reach its caller.
"""

import logging
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import trio

from codex_workflow.codex.app_server import AppServer, KeepAlive
from codex_workflow.codex.failures import (
    EditedToolsRejected,
    is_about_tools,
    is_too_large,
    start_failure,
    turn_failure,
)
from codex_workflow.codex.meter import Meter
from codex_workflow.codex.rpc import Answer, Refused, Reply
from codex_workflow.codex.transcript import Transcript, activity, activity_line
from codex_workflow.codex.values import Budget, Json, Listener, Tokens, Toolbox
from codex_workflow_protocol.errors import Fence, WorkflowError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AtRest:
    """Proof that no turn is running on a thread. Releasing the thread takes one."""

    because: Literal["no turn started", "turn/completed", "process exited"]
    outcome: str | WorkflowError = ""


class Turn:
    def __init__(
        self,
        server: AppServer,
        keep_alive: KeepAlive,
        thread_id: str,
        transcript: Transcript,
        listener: Listener,
        tools: Toolbox | None,
        budget: Budget,
    ) -> None:
        self.end: AtRest | None = None
        self.commands: set[str] = set()  # the ids of the commands that are still running
        self._server, self._keep_alive, self._thread_id = server, keep_alive, thread_id
        self._transcript, self._listener = transcript, listener
        self._id: str | None = None
        self._started = False
        self._interrupting = False
        self._last_error: Json | None = None  # the latest error, if it is one that ends the turn
        self._deadline = trio.current_time() + server.limits.rpc_seconds
        self._news: deque[Callable[[], None]] = deque()
        self._tools = tools
        self._meter = Meter(budget)
        self._total: Json | None = None  # the latest token counts
        self._summarising = False
        self._calls: deque[tuple[Json, Answer]] = deque()
        self._changed = trio.Event()

    async def run(self, params: Json) -> str:
        """Takes over one of the server's request slots, which the caller has acquired."""
        overdue = None
        try:
            try:
                self._server.wire.request("turn/start", params, self._on_receipt)
                await self._follow(until=lambda: self._id is not None)
            finally:
                self._server.slots.release()
            await self._follow(until=lambda: False)
        except _Overdue:
            overdue = self._overdue()
        finally:
            self._meter.stop()
            with trio.CancelScope(shield=True):
                listener_error = await self._stop()
        assert self.end
        if listener_error:
            raise listener_error
        if isinstance(self.end.outcome, str):
            return self.end.outcome
        raise overdue or self.end.outcome

    async def _follow(self, until: Callable[[], bool]) -> None:
        while True:
            self._tell()
            if self.end or until():
                return
            deadline = min(self._deadline, self._meter.deadline)
            if trio.current_time() >= deadline:
                raise _Overdue
            await (self._serve() if self._calls else self._wait(deadline))

    async def _serve(self) -> None:
        """If this is cancelled the call gets no answer, and the interrupt that follows ends it."""
        assert self._tools
        params, answer = self._calls.popleft()
        worked, text = await self._tools.call(params.get("tool", ""), params.get("arguments"))
        answer({"success": worked, "contentItems": [{"type": "inputText", "text": text}]})
        self._progress()

    def _overdue(self) -> WorkflowError:
        if self._last_error:
            return self._failure(self._last_error)
        if self._meter.deadline <= self._deadline:
            return WorkflowError("over_budget", "The turn's budget is spent.")
        if self._id is None:
            return self._server.timed_out("turn/start")
        seconds = self._server.limits.idle_turn_seconds
        return WorkflowError("idle_timeout", f"The model was silent for {seconds:g} s. Resume to go on.")

    async def _stop(self) -> Exception | None:
        """Make sure that the turn has ended, in up to three steps. Returns what the listener raised
        meanwhile.

        First we interrupt the turn. After `interrupt_seconds` we tell the listener that the end is
        unconfirmed, which is called the fence. After a further `settle_seconds` we retire the process, so
        that it exits.
        """
        limits = self._server.limits
        fence_at = trio.current_time() + limits.interrupt_seconds
        retire_at = fence_at + limits.settle_seconds
        fence: Fence | None = None
        listener_error = None
        while True:
            now = trio.current_time()
            if not self.end:
                if self._started or (self._id and now >= fence_at):
                    self._interrupt()
                state: Fence = "interruption_unconfirmed" if self._id else "start_receipt_pending"
                if now >= fence_at and state != fence:
                    fence = state
                    self._news.append(partial(self._listener.fence, state))
                if now >= retire_at:
                    self._server.give_up(self._keep_alive)
            while self._news:
                try:
                    self._tell()
                except Exception as error:
                    log.info("A listener raised %s while its turn was stopping", type(error).__name__)
                    listener_error = listener_error or error
            if self.end:
                return listener_error
            await self._wait(next((at for at in (fence_at, retire_at) if at > now), math.inf))

    def _interrupt(self) -> None:
        def on_reply(reply: Reply) -> None:
            self._interrupting = not isinstance(reply, Refused)  # if refused, ask again at the next event

        if not self._interrupting:
            self._interrupting = True
            params = {"threadId": self._thread_id, "turnId": self._id}
            # Takes no request slot, so it never waits.
            self._server.wire.request("turn/interrupt", params, on_reply)

    def _tell(self) -> None:
        while self._news:
            self._news.popleft()()

    async def _wait(self, deadline: float) -> None:
        self._changed = trio.Event()
        with trio.move_on_at(deadline):
            await self._changed.wait()

    # The rest runs in the reader's task.

    def _on_receipt(self, reply: Reply) -> None:
        if self._id is None:
            if isinstance(reply, Refused):
                self._finish(AtRest("no turn started", start_failure(reply)))
            else:
                self._adopt(reply["turn"]["id"])

    def _adopt(self, turn_id: str) -> None:
        self._id = turn_id
        self._progress()
        self._changed.set()

    def _progress(self) -> None:
        self._last_error = None
        self._deadline = trio.current_time() + self._server.limits.idle_turn_seconds

    def notify(self, method: str, params: Json) -> None:
        turn_id = params["turn"]["id"] if "turn" in params else params.get("turnId")
        if method == "turn/started" and self._id is None:  # it can come before the reply to `turn/start`
            self._adopt(params["turn"]["id"])
        if self.end or turn_id is None or turn_id != self._id:
            return
        if method.startswith("item/"):  # a delta counts as progress too, and is otherwise ignored
            self._progress()
        match method:
            case "turn/started":
                self._started = True
            case "item/started" | "item/completed":
                self._on_item(params["item"], completed=method == "item/completed")
            case "thread/tokenUsage/updated":
                self._on_usage(params["tokenUsage"]["total"])
            case "error" if params.get("willRetry") and is_too_large(error := params["error"]):
                self._last_error = error | {"message": error.get("additionalDetails") or error["message"]}
                self._deadline = -math.inf  # Codex would send the same request five more times
            case "error" if params.get("willRetry"):
                self._say(activity_line(params["error"]["message"]))
            case "error":
                self._last_error = params["error"]
                self._deadline = trio.current_time() + self._server.limits.interrupt_seconds
            case "turn/completed":
                self._finish(AtRest("turn/completed", self._outcome(params["turn"])))
            case _:
                return
        self._changed.set()

    def take_call(self, params: Json, answer: Answer) -> bool:
        if self.end or not self._tools:
            return False
        self._calls.append((params, answer))
        self._changed.set()
        return True

    def _on_item(self, item: Json, completed: bool) -> None:
        if item["type"] == "commandExecution":
            if completed:
                self.commands.discard(item["id"])
                self._transcript.command_ended(item)
            else:
                self.commands.add(item["id"])
        if item["type"] == "contextCompaction":
            self._summarising = not completed
        if not completed:
            self._meter.item_started(item)
        # A message is recorded when it is complete. Work is recorded when it starts, because a command may
        # end after the answer, and would then look like work that followed the answer.
        is_message = item["type"] in ("userMessage", "agentMessage")
        is_due = completed if is_message else not completed
        if is_due:
            self._transcript.add(item)
            self._say(activity(item))
            if item["type"] == "userMessage":
                self._news.append(self._listener.received)

    def _on_usage(self, total: Json) -> None:
        self._meter.response_ended(self._transcript.has_last_word)
        if total != self._total:  # an interrupt repeats the last report
            self._total = total
            if not self._summarising:
                self._transcript.response_ended()

    def _outcome(self, turn: Json) -> str | WorkflowError:
        answer = self._transcript.end_turn(turn)
        if turn["status"] == "completed":
            return answer
        if error := turn.get("error") or self._last_error:
            return self._failure(error)
        return WorkflowError("interrupted", "Codex interrupted the turn. Resume to go on.")

    def _failure(self, error: Json) -> WorkflowError:
        failure = turn_failure(error, self._server.rate_limits)
        if failure.kind in ("not_logged_in", "quota_exceeded", "invalid_model"):
            self._server.retire()  # the cure may be another login or catalog, which only a new process reads
        elif self._server.has_edited_tools and is_about_tools(failure):
            return EditedToolsRejected(failure.kind, failure.message)
        return failure

    def _say(self, line: str) -> None:
        if line:
            self._news.append(partial(self._listener.activity, line))

    def report_usage(self, total: Tokens) -> None:
        if not self.end:
            self._news.append(partial(self._listener.usage, total))
            self._changed.set()

    def process_exited(self) -> None:
        self._finish(AtRest("process exited", self._server.exit_error()))

    def _finish(self, proof: AtRest) -> None:
        self.end = self.end or proof
        self._changed.set()


class _Overdue(Exception):
    pass
