"""A Codex thread that is open for the length of an `async with`.

- Once `thread/start` or `thread/resume` is sent, we wait for the reply even if the caller is cancelled. A
  thread that opens is released exactly once. If no reply comes, the process is retired.
- No turn runs unless Codex has confirmed the lock-down.
- Releasing a thread needs an `AtRest`, the proof that no turn is running. If the release fails, the process
  is retired, and its exit frees the thread.
"""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial

import trio

from codex_workflow.codex import lockdown, login, policy, rollouts
from codex_workflow.codex.app_server import AppServer, KeepAlive
from codex_workflow.codex.failures import as_setup_failure, quote, setup_failure
from codex_workflow.codex.rpc import Answer, Refused
from codex_workflow.codex.transcript import Transcript
from codex_workflow.codex.turns import AtRest, Turn
from codex_workflow.codex.values import Budget, Json, Listener, ThreadSpec, Tokens
from codex_workflow_protocol.errors import WorkflowError

log = logging.getLogger(__name__)

_LOCK_WAIT_SECONDS = 3  # a Codex that is shutting down keeps its writer locks for 2.1 s
_LOCK_POLL_SECONDS = 0.1
_TURNS_PER_PAGE = 8
_NEARLY_FULL = 0.85  # the share of the context in use; from 0.9, Codex summarises before the next turn
# Codex gives every refusal about a thread the same code, so only its words tell them apart.
_LOCKED = "already has an active writer"
_BAD_CONFIG = "failed to load configuration"
_GONE = (rollouts.MISSING, "thread not found", "invalid thread id", "invalid session id")
_NEW_POLICY = "A Codex policy has just come into force, and may deny files, so nothing was sent. Try again."


@asynccontextmanager
async def open_thread(
    server: AppServer, keep_alive: KeepAlive, spec: ThreadSpec, resume: str | None
) -> AsyncIterator["Thread"]:
    with as_setup_failure():
        user, rules = await policy.read(server)
        params = await lockdown.thread_params(server, spec, user, rules.approval, rules.profile)
    notices = rules.judge(params["config"], spec.shell)
    if rules.requirements and not spec.under_policy:  # as after logging in to a workspace
        raise WorkflowError("lockdown_unconfirmed", _NEW_POLICY)
    thread = Thread(server, keep_alive, spec, resumed=resume is not None)
    try:
        reply = await (thread._start(params) if resume is None else thread._resume(resume, params))
        await trio.lowlevel.checkpoint_if_cancelled()
        lockdown.confirm(params, reply, spec)
        with as_setup_failure():
            thread.notices = (*notices, *await rules.judge_features(server, thread.id, params["config"]))
        server.set_working(keep_alive, False)
        yield thread
    finally:
        with trio.CancelScope(shield=True):
            await thread._close()


async def delete_thread(server: AppServer, thread_id: str) -> None:
    try:
        await server.call("thread/delete", {"threadId": thread_id})
    except Refused as refusal:
        if not any(words in refusal.message for words in _GONE):
            raise _unavailable(thread_id, refusal.message) from None


class Thread:
    def __init__(self, server: AppServer, keep_alive: KeepAlive, spec: ThreadSpec, resumed: bool) -> None:
        self.id = ""
        self.notices: tuple[str, ...] = ()  # what is not as usual, such as what a policy has changed
        self.spec = spec
        self._server, self._keep_alive = server, keep_alive
        self._resumed = resumed
        self._loaded = False
        self._path = ""  # of a resumed thread's file
        self.transcript = Transcript()  # a resumed thread's is complete only after `recall`
        self._transcript_is_whole = not resumed
        self._usage: Tokens | None = None
        self._nearly_full = False
        self._turn: Turn | None = None  # the latest

    async def confirm_login(self) -> None:
        with self._working():
            await login.confirm(self._server)

    async def recall(self, key: str, listener: Listener) -> Transcript:
        """Bring the transcript up to date, to learn what became of the prompts from `key`. Calls no model."""
        await trio.lowlevel.checkpoint()
        if not self._transcript_is_whole:
            with self._working():
                self.transcript = await self._read_transcript(key)
            self._transcript_is_whole = True
        if self._nearly_full:
            self.transcript.summarised()
        if self._usage:
            listener.usage(self._usage)
        return self.transcript

    async def turn(
        self, prompt: str, schema: Json, key: str, listener: Listener, budget: Budget | None = None
    ) -> str:
        """The final answer of a completed turn. However this call ends, the turn has ended before it."""
        local = {"environmentId": "local", "cwd": self.spec.sandbox.cwd}
        params = {
            "threadId": self.id,
            "input": [{"type": "text", "text": prompt}],
            "outputSchema": schema,
            "clientUserMessageId": key,
            "effort": self.spec.choice.effort,
            "environments": [local] if self.spec.shell else [],
        }
        with self._working():
            await self._server.slots.acquire()
            if self._server.exited:
                self._server.slots.release()
                raise self._server.exit_error()
            self._turn = turn = Turn(
                self._server,
                self._keep_alive,
                self.id,
                self.transcript,
                listener,
                self.spec.tools,
                budget or Budget(),
            )
            try:
                return await turn.run(params)
            finally:
                if turn.commands:  # they outlive their turn, even an interrupted one
                    with trio.CancelScope(shield=True):
                        await self._try("thread/backgroundTerminals/clean")

    @contextmanager
    def _working(self) -> Iterator[None]:
        if not self._loaded or (self._turn and not self._turn.end):
            raise RuntimeError("The thread is released, or has a turn running.")
        self._server.set_working(self._keep_alive, True)
        try:
            yield
        finally:
            self._server.set_working(self._keep_alive, False)

    async def _read_transcript(self, key: str) -> Transcript:
        transcript = Transcript()
        params: Json = {
            "threadId": self.id,
            "itemsView": "full",
            "sortDirection": "asc",
            "limit": _TURNS_PER_PAGE,
        }
        try:
            turns = await self._server.call_pages("thread/turns/list", params)
        except Refused as refusal:
            raise _unavailable(self.id, refusal.message) from None
        for turn in turns:
            for item in turn["items"]:
                transcript.add(item)
            transcript.end_turn(turn)
        if transcript.keys_from(key):  # otherwise no answer is wanted, and the file may be large
            transcript.keep_answers_of(await rollouts.answered_turns(self._server, self._path))
        return transcript

    async def _start(self, params: Json) -> Json:
        # Given an environment, Codex starts its sandbox to look for skills. So the thread gets none here, and
        # each turn that needs a shell names its own.
        params = params | {"ephemeral": not self.spec.durable, "environments": []}
        if tools := self.spec.tools:
            params["dynamicTools"] = [{"type": "function", **tool} for tool in tools.declarations]
        async with self._server.slots:
            with trio.CancelScope(shield=True):
                with as_setup_failure():
                    reply = await self._server.call("thread/start", params, urgent=True)
                self._subscribe(reply["thread"]["id"])
                self._loaded = True
        return reply

    async def _resume(self, thread_id: str, params: Json) -> Json:
        if thread_id in self._server.subscribers:  # Codex would accept, and ignore the lock-down we send
            raise _unavailable(thread_id, _LOCKED)
        self._subscribe(thread_id)
        params = params | {"threadId": thread_id, "excludeTurns": True}
        mended = False
        while True:
            try:
                return await _once_unlocked(partial(self._load, params))
            except Refused as refusal:
                if _BAD_CONFIG in refusal.message:
                    raise setup_failure(refusal) from None
                reason = refusal.message
            lost = any(words in reason for words in rollouts.SYMPTOMS)
            if lost and not mended and await rollouts.mend(self._server, thread_id):
                mended = True
            else:
                raise _unavailable(thread_id, reason)

    async def _load(self, params: Json) -> Json:
        async with self._server.slots:
            with trio.CancelScope(shield=True):
                try:
                    await self._server.call("thread/unarchive", {"threadId": self.id}, urgent=True)
                except Refused as refusal:  # after a crash it is not archived
                    if _LOCKED in refusal.message:
                        raise
                reply = await self._server.call("thread/resume", params, urgent=True)
                self._loaded = True
        self._path = reply["thread"].get("path") or ""
        return reply

    def _subscribe(self, thread_id: str) -> None:
        self.id = thread_id
        self._server.subscribers[thread_id] = self

    async def _close(self) -> None:
        if self._loaded:
            self._loaded = False
            proof = self._turn.end if self._turn else AtRest("no turn started")
            if proof:
                await self._release(proof)
            else:  # a task that outlived the block is still in `turn`
                self._server.give_up(self._keep_alive)
                return
        self._server.subscribers.pop(self.id, None)

    async def _release(self, proof: AtRest) -> None:
        log.debug("Releasing thread %s: %s", self.id, proof.because)
        self._server.set_working(self._keep_alive, True)
        # Codex writes nothing before the first prompt, and cannot archive what it has not written.
        on_disk = self.spec.durable and (self._resumed or self.transcript.has_prompts)
        methods = ("thread/archive", "thread/unsubscribe") if on_disk else ("thread/unsubscribe",)
        for method in methods:
            if await self._try(method):
                return
        self._server.retire()

    async def _try(self, method: str) -> bool:
        """Send a request about this thread, and return False if Codex refused it.

        After a timeout or an exit there is nothing more to do, because the process is ending.
        """
        try:
            await _once_unlocked(partial(self._server.call, method, {"threadId": self.id}))
        except Refused:
            log.warning("Codex refused %s for thread %s", method, self.id)
            return False
        except WorkflowError as error:
            log.info("No %s for thread %s: %s", method, self.id, error.kind)
        return True

    def notify(self, method: str, params: Json) -> None:
        if method == "thread/tokenUsage/updated":
            self._on_usage(params["tokenUsage"])
        if self._turn:
            self._turn.notify(method, params)

    def take_call(self, params: Json, answer: Answer) -> bool:
        return self._turn is not None and self._turn.take_call(params, answer)

    def _on_usage(self, report: Json) -> None:
        if window := report.get("modelContextWindow"):
            self._nearly_full = report["last"]["totalTokens"] >= _NEARLY_FULL * window
        counts = ("inputTokens", "cachedInputTokens", "outputTokens", "reasoningOutputTokens")
        usage = Tokens(*(report["total"][name] for name in counts))
        if usage.input:  # a context overflow reports zeros
            self._usage = usage
            if self._turn:
                self._turn.report_usage(usage)

    def process_exited(self) -> None:
        if self._turn:
            self._turn.process_exited()


async def _once_unlocked(request: Callable[[], Awaitable[Json]]) -> Json:
    """Repeat a request for a while, if Codex refuses it because the thread has a writer.

    The writer may be a Codex that is shutting down. For `thread/archive` it can also be the very thread that
    the request has just unloaded.
    """
    give_up_at = trio.current_time() + _LOCK_WAIT_SECONDS
    while True:
        try:
            return await request()
        except Refused as refusal:
            if _LOCKED not in refusal.message or trio.current_time() >= give_up_at:
                raise
        await trio.sleep(_LOCK_POLL_SECONDS)


def _unavailable(thread_id: str, reason: str) -> WorkflowError:
    if _LOCKED in reason:
        message = f"Another Codex client has thread {thread_id} open. Close it there, then resume."
    else:
        advice = "Resume with `replaceThread` (or --replace-thread) to get a new thread, or start over."
        message = f"Codex thread {thread_id} is gone. {advice} {quote(reason)}"
    return WorkflowError("thread_unavailable", message)
