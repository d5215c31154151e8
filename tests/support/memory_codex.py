"""A strict in-memory Codex behind the `Launcher` seam: trio only, no threads, no real clock, no randomness.

    codex = MemoryCodex(script=lambda turn: {"verdict": "pass", ...})
    async with open_codex(codex.launch, Limits()) as client: ...
    codex.assert_clean()

One `MemoryCodex` is one CODEX_HOME. Give `codex.launch` to several bridges and they share its durable
threads and writer locks. A durable thread reaches the disk with its first prompt and survives its process.

Answers. A turn takes the next of `codex.enqueue(...)`, else `script(turn)`; with neither it is a violation.
    a dict or a str          the final answer
    Fail(info, ...)          the turn fails with this `codexErrorInfo`
    Gate(then=reply)         the turn stays live until `gate.release()`; never released, it is a silent model
    an async function        called with the `MemoryTurn`, to `emit` or `item` anything; returns a reply

Checks. `codex.check_script` is an async function of a `MemoryCheck`, which may `write` output. It returns the
exit status, or None for a sandbox that breaks down. `codex.checks` has every one that was started.

Requests. `codex.intercept(method, how, times=1, when=None)` changes the next matching requests.
    Gate()                   held before it takes effect; never released, it is never answered
    Gate(after=True)         takes effect, and its reply is held (a held `turn/start` begins only after it)
    Refuse(message, code)    answered with an error, to no effect
    Pretend(result)          answered with `result`, to no effect: `Pretend()` is an ignored interrupt
    an async function        called with the params before the request takes effect, for delays and faults
`gate.reached` is a `trio.Event`, and `gate.subject` is the params or the turn that reached it.

Faults. `process.kill()` or `codex.kill()`; `turn.interrupt()`; `del codex.threads[id]` loses a thread;
`thread.writer = object()` is another client's lock; `codex.logged_in`, `codex.launch_error`, `codex.config`;
`process.emit(method, params)` and `process.write(raw_bytes)` send anything at all.

Evidence. `calls` (a Counter of methods as they arrive), `requests`, `turns` (every turn started),
`live_turns`, `subscriptions`, `live_processes`, `threads` (each with `.loads` and `.releases`), and
`violations`: a release during a live turn, a second release, a turn on a busy or released thread, a resume of
a loaded thread, a missing lock-down. `assert_clean()` demands none, and nothing left live or subscribed.
"""

import itertools
import json
from collections import Counter, deque
from contextlib import asynccontextmanager

import trio

from tests.support.memory_process import MemoryProcess, Pretend
from tests.support.memory_threads import Fail, Gate, MemoryThread, MemoryTurn, Refuse

__all__ = ["Fail", "Gate", "MemoryCodex", "MemoryThread", "MemoryTurn", "Pretend", "Refuse"]

MODELS = {"gpt-6.2-sol": ("low", "medium", "high", "xhigh"), "gpt-5.5": ("low", "medium", "high")}


class MemoryCodex:
    def __init__(self, script=None):
        self.script = script
        self.check_script = None
        self.checks = []
        self.logged_in = True  # a process reads it once, as it starts
        self.sandbox_works = True
        self.launch_error = None  # an OSError for `launch` to raise
        self.config = {}  # the user's config.toml
        self.requirements = None  # an administrator's; they deny no file
        self.models = dict(MODELS)  # the first is the default, and so is each model's first effort
        self.context_window = 272_000  # of every model
        self.threads = {}
        self.processes = []
        self.turns = []
        self.requests = []  # (method, params)
        self.calls = Counter()
        self.violations = []
        self._replies = deque()
        self._intercepts = []
        self._ids = itertools.count(1)

    def enqueue(self, *replies):
        self._replies.extend(replies)

    def intercept(self, method, how, times=1, when=None):
        """Returns `how`. `times` may be `math.inf`; `when` is a test on the params."""
        self._intercepts.append({"method": method, "how": how, "times": times, "when": when})
        return how

    def kill(self):
        for process in self.live_processes:
            process.kill()

    @property
    def live_processes(self):
        return [process for process in self.processes if not process.dead.is_set()]

    @property
    def live_turns(self):
        return [turn for turn in self.turns if turn.live]

    @property
    def subscriptions(self):
        return [thread for process in self.live_processes for thread in process.loaded.values()]

    def assert_clean(self, processes=0):
        """`processes=None` allows any number, for a check while the client is still open."""
        assert self.violations == []
        assert self.live_turns == []
        assert self.subscriptions == []
        assert processes in (None, len(self.live_processes))
        # The end of a process hides a leak, unless somebody looks at what it still held.
        assert [thread for process in self.processes for thread in process.abandoned] == []

    @asynccontextmanager
    async def launch(self, *arguments):
        await trio.lowlevel.checkpoint()
        if self.launch_error:
            raise self.launch_error
        async with trio.open_nursery() as nursery:
            process = MemoryProcess(self, nursery)
            if arguments[:2] == ("debug", "models"):
                catalog = [{"slug": name, "context_window": self.context_window} for name in self.models]
                process.print_and_exit(json.dumps({"models": catalog}).encode())
            else:
                self.processes.append(process)
            try:
                yield process
            finally:
                process.end()

    def new_id(self, prefix):
        return f"{prefix}-{next(self._ids)}"

    def reply_for(self, turn):
        if self._replies:
            return self._replies.popleft()
        if self.script:
            return self.script(turn)
        self.violations.append(f"no answer is scripted for {turn}")
        return Fail("other", "The script ran out.")

    def interception(self, method, params):
        for rule in self._intercepts:
            if rule["method"] == method and rule["times"] and (not rule["when"] or rule["when"](params)):
                rule["times"] -= 1
                return rule["how"]
        return None
