"""A Codex and a bridge that misbehave at random, until `chaos.calm` is set."""

from contextlib import asynccontextmanager

import trio

from codex_workflow.testing.answers import finding, met, plan_answer, question, review_answer
from tests.support.memory_codex import Fail, Gate, MemoryCodex, Pretend, Refuse
from tests.support.world import Bridge, agreeable

_PAUSES = (0.01, 0.1, 0.7, 3)  # on both sides of the simulation's interrupt, request and idle limits
_REFUSABLE = ("thread/start", "turn/start", "turn/interrupt", "thread/archive", "thread/unsubscribe")


def is_faulty(files):
    return any("!" in text for text in files.values())


class Chaos:
    """Each seed has its own mix, so that some runs are deep and others stormy."""

    def __init__(self, random):
        self.random = random
        self.calm = False
        self._rates = {
            "request": random.choice((0, 0.02, 0.1)),
            "model": random.choice((0, 0.1, 0.3)),
            "commit": random.choice((0, 0, 0.03, 0.1)),
            "crash": random.choice((0, 0, 0.02)),
            "lag": random.choice((0, 0.2)),
        }

    def strikes(self, what):
        return not self.calm and self.random.random() < self._rates[what]

    async def pause(self, *ignored):
        await trio.sleep(self.random.choice(_PAUSES))


class UnreliableCodex(MemoryCodex):
    def __init__(self, chaos):
        super().__init__(self._think)
        self.chaos = chaos
        self.slow_starts = set()  # threads on which a client may rightly have given up before a turn began

    def interception(self, method, params):
        chaos = self.chaos
        if not chaos.strikes("request") and not (method == "turn/interrupt" and chaos.strikes("model")):
            return None
        if method in ("turn/start", "turn/started"):
            self.slow_starts.add(params["threadId"])
        faults = [chaos.pause, chaos.pause, chaos.pause, Gate(), _LateReply(chaos)]
        if method in _REFUSABLE:
            faults.append(Refuse())
        if method == "turn/interrupt":
            faults.append(Pretend())
        return chaos.random.choice(faults)

    async def run_check(self, world, check):
        """It fails on a file with a `!`."""
        files = world.workspaces.files_in(world.copies.lent[check.cwd])
        check.write(b"collecting\n")
        await self.chaos.pause()
        return None if self.chaos.strikes("model") else int(is_faulty(files))

    def _think(self, turn):
        async def reply(turn):
            await self.chaos.pause()
            return self._failure() if self.chaos.strikes("model") else self._opinion(turn)

        return agreeable(turn) if self.chaos.calm else reply

    def _failure(self):
        quota = Fail("usageLimitExceeded", resets_at=1_900_000_000)
        silence = Gate()
        others = (Fail("other"), Fail("contextWindowExceeded"), Fail(completes=False), "prose", "")
        return self.chaos.random.choice((Fail(), Fail(), quota, silence, *others))

    def _opinion(self, turn):
        if self.chaos.random.random() < 0.5:
            return agreeable(turn)
        defect = finding(severity=self.chaos.random.choice(("high", "high", "low")), title=turn.id)
        return {
            "plan": plan_answer(questions=[question()]),
            "review": review_answer(summary=turn.id, criteria=met("C1"), findings=[defect]),
            "alignment": {"conflicts": [{"id": "F1", "reason": "Out of scope."}]},
            "reconciliation": {"rulings": [{"id": "F1", "evidence": "None.", "ruling": "withdrawn"}]},
        }[turn.kind]


class _LateReply(Gate):
    def __init__(self, chaos):
        super().__init__(after=True)
        self.hold = chaos.pause


class WatchedBridge(Bridge):
    """Shows each commit to the invariants. Any commit may fail, or be the last thing that it does."""

    def __init__(self, world, name, chaos, invariants):
        super().__init__(world, name)
        self._chaos, self._invariants = chaos, invariants
        self._written = []
        self.commit_fails = lambda: chaos.strikes("commit")
        self.store.db.rows("PRAGMA synchronous = OFF")  # no simulated crash takes the machine down

    def execute(self, rows, sql, *values):
        if sql.startswith("BEGIN"):
            self._written = []
        result = super().execute(rows, sql, *values)
        if sql.startswith(("INSERT", "UPDATE")):
            self._written.append((sql.removeprefix("INSERT INTO ").removeprefix("UPDATE "), values))
        elif sql == "COMMIT":
            self._show_commit(rows)
            if self._chaos.strikes("crash"):
                self.crash()
        return result

    def _show_commit(self, rows):
        for statement, values in self._written:
            if statement.startswith("workflows"):
                self._invariants.saved(self, values[-1])
            elif not statement.startswith("leases"):
                self._invariants.wrote(self)
        if any(statement.startswith("leases") for statement, _ in self._written):
            self._invariants.leased(self, rows("SELECT workflow_id, owner, epoch FROM leases"))

    @asynccontextmanager
    async def launch(self, *overrides):
        async with super().launch(*overrides) as process:
            try:
                yield _LaggingLink(process, self._lag)
            finally:
                self._invariants.ended(self, process)

    async def offload(self, function, *args):
        await trio.lowlevel.checkpoint_if_cancelled()
        with trio.CancelScope(shield=True):
            await self._lag()
            return await super().offload(function, *args)

    async def _lag(self):
        if self._chaos.strikes("lag"):
            await trio.sleep(0.02)


class _LaggingLink:
    def __init__(self, process, lag):
        self.send, self.wait, self._receive, self._lag = process.send, process.wait, process.receive, lag

    async def receive(self):
        data = await self._receive()
        await self._lag()
        return data
