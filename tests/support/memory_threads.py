"""The threads and turns of the in-memory Codex. Import them from `memory_codex`, which explains them."""

import json
from dataclasses import dataclass

import trio

from codex_workflow.testing.requests import strictness_faults, turn_kind

TOKENS_PER_TURN = {
    "inputTokens": 100,
    "cachedInputTokens": 40,
    "outputTokens": 10,
    "reasoningOutputTokens": 3,
}


class Gate:
    def __init__(self, then="", after=False):
        self.then, self.after = then, after
        self.reached = trio.Event()
        self.subject = None
        self._open = trio.Event()

    def release(self):
        self._open.set()

    async def hold(self, subject):
        self.subject = subject
        self.reached.set()
        await self._open.wait()


class Refuse(Exception):
    def __init__(self, message="Refused.", code=-32600):
        super().__init__(message)
        self.message, self.code = message, code


@dataclass(frozen=True)
class Fail:
    info: str | dict = "serverOverloaded"
    message: str = "Scripted failure."
    resets_at: int | None = None  # for `usageLimitExceeded`
    completes: bool = True  # False: the final `error` comes, and the turn stays live until interrupted


class MemoryThread:
    def __init__(self, thread_id, durable):
        self.id, self.durable = thread_id, durable
        self.params = {}  # of the latest start or resume
        self.first_params = {}
        self.turns = []
        self.writer = None  # the process that has it loaded
        self.archived = False
        self.loads = self.releases = self.paid_turns = 0

    def __repr__(self):
        return f"<{self.id}>"

    @property
    def on_disk(self):
        return self.durable and any(turn.items for turn in self.turns)

    @property
    def live_turn(self):
        return next((turn for turn in self.turns if turn.live), None)

    def rollout(self):
        """Of the thread's file, only the lines that end a turn."""
        ends = (
            {"type": "task_complete", "turn_id": turn.id, "last_agent_message": turn.last_message}
            for turn in self.turns
            if turn.status == "completed"
        )
        return "".join(json.dumps({"type": "event_msg", "payload": end}) + "\n" for end in ends)

    def load(self, process, params):
        self.writer, self.params = process, params
        self.first_params = self.first_params or params
        self.loads += 1
        process.loaded[self.id] = self

    def unload(self):
        if turn := self.live_turn:
            turn.abort()
        del self.writer.loaded[self.id]
        self.writer = None

    def report_usage(self):
        if self.paid_turns and self.writer:
            total = {name: count * self.paid_turns for name, count in TOKENS_PER_TURN.items()}
            params = {"threadId": self.id, "turnId": self.turns[-1].id, "tokenUsage": {"total": total}}
            self.writer.emit("thread/tokenUsage/updated", params)

    async def replay_usage(self):
        self.report_usage()


class MemoryTurn:
    """Live from `turn/start` on. As in Codex, it refuses interrupts until it has `started`.

    `codex.intercept("turn/started", how)` holds or delays it in that window, and
    `codex.intercept("userMessage", how)` between its start and the thread's receipt of the prompt.
    """

    def __init__(self, process, thread, params):
        self.process, self.thread, self.params = process, thread, params
        self.id = process.codex.new_id("turn")
        self.cwd = thread.params["cwd"]
        self.prompt = "".join(part["text"] for part in params["input"])
        self.key = params.get("clientUserMessageId")
        self.schema = params.get("outputSchema")
        self.kind = turn_kind(self.schema, self.prompt)
        self.status, self.error, self.items = "inProgress", None, []
        self.started = False
        self.last_message = None
        self._scope = trio.CancelScope()
        thread.turns.append(self)
        process.codex.turns.append(self)

    def __repr__(self):
        return f"<{self.id} {self.kind} on {self.thread.id}>"

    @property
    def live(self):
        return self.status == "inProgress"

    def as_json(self):
        return {"id": self.id, "status": self.status, "error": self.error, "items": self.items}

    def emit(self, method, **params):
        self.process.emit(method, {"threadId": self.thread.id, "turnId": self.id, **params})

    def item(self, kind, completed=True, **fields):
        if self.live:
            item = {"type": kind, "id": self.process.codex.new_id("item"), **fields}
            self.items.append(item)
            self.emit("item/started", item=item)
            if completed:
                self.emit("item/completed", item=item)

    def say(self, content, phase="final_answer", **fields):
        text = content if isinstance(content, str) else json.dumps(content)
        self.last_message = text
        self.item("agentMessage", text=text, phase=phase, **fields)

    def interrupt(self):
        self._complete("interrupted")

    def abort(self):
        """End with no notification, as when the process dies."""
        self.status = "interrupted"
        self._scope.cancel()

    async def run(self):
        with self._scope:
            await self._pause("turn/started")
            self.started = True
            self.process.emit("turn/started", {"threadId": self.thread.id, "turn": self.as_json()})
            await self._pause("userMessage")
            self.item("userMessage", clientId=self.key)
            await trio.lowlevel.checkpoint()
            faults = "; ".join(strictness_faults(self.schema)) if self.schema else ""
            reply = Fail("other", faults) if faults else self.process.codex.reply_for(self)
            while isinstance(reply, Gate) or callable(reply):
                if isinstance(reply, Gate):
                    await reply.hold(self)
                    reply = reply.then
                else:
                    reply = await reply(self)
            if self.live:
                self._fail(reply) if isinstance(reply, Fail) else self._answer(reply)

    async def _pause(self, stage):
        if how := self.process.codex.interception(stage, self.params):
            await (how.hold if isinstance(how, Gate) else how)(self.params)
        await trio.lowlevel.checkpoint()

    def _answer(self, reply):
        if reply:
            self.say(reply)
        self.thread.paid_turns += 1
        self.thread.report_usage()
        self._complete("completed")

    def _fail(self, failure):
        if failure.resets_at:
            window = {"usedPercent": 100, "resetsAt": failure.resets_at}
            self.process.emit("account/rateLimits/updated", {"rateLimits": {"primary": window}})
        error = {"message": failure.message, "codexErrorInfo": failure.info}
        self.emit("error", error=error, willRetry=False)
        if failure.completes:
            self.error = error
            self._complete("failed")

    def _complete(self, status):
        if self.live:
            self.status = status
            self._scope.cancel()
            self.process.emit("turn/completed", {"threadId": self.thread.id, "turn": self.as_json()})
