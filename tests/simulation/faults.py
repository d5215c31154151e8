"""A Codex and a bridge that misbehave at random, until `chaos.calm` is set."""

import json
from contextlib import asynccontextmanager

import trio

from codex_workflow.testing.answers import finding, met, plan_answer, question, review_answer, statuses
from tests.support.memory_codex import Fail, Gate, MemoryCodex, Pretend, Refuse
from tests.support.world import Bridge, agreeable

_PAUSES = (0.01, 0.1, 0.7, 3)  # on both sides of the simulation's interrupt, request and idle limits
_REFUSABLE = ("thread/start", "turn/start", "turn/interrupt", "thread/archive", "thread/unsubscribe")
_FINDINGS, _CRITERIA = ([f"{letter}{n}" for n in range(1, 9)] for letter in "FC")


def is_faulty(files):
    return any("!" in text for text in files.values())


def _content(turn):
    """Also with the criteria that amendments have added."""
    return agreeable(turn) | ({"criteria": met(*_CRITERIA)} if turn.kind == "review" else {})


class Chaos:
    """Each seed has its own mix, so that some runs are deep and others stormy."""

    def __init__(self, random):
        self.random = random
        self.calm = False
        self.mild = random.random() < 0.3  # few faults, so that workflows get far enough to be steered
        self._rates = {
            "request": random.choice((0, 0.02, 0.1)),
            "model": random.choice((0, 0.1, 0.3)),
            "commit": random.choice((0, 0, 0.03, 0.1)),
            "crash": random.choice((0, 0, 0.02)),
            "lag": random.choice((0, 0.2)),
        }

    def strikes(self, what):
        return not self.calm and self.random.random() < self._rates[what] / (5 if self.mild else 1)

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

        return _content(turn) if self.chaos.calm else reply

    def _failure(self):
        quota = Fail("usageLimitExceeded", resets_at=1_900_000_000)
        silence = Gate()
        others = (Fail("other"), Fail("contextWindowExceeded"), Fail(completes=False), "prose", "")
        return self.chaos.random.choice((Fail(), Fail(), quota, silence, *others))

    def _opinion(self, turn):
        choice = self.chaos.random.choice
        if self.chaos.random.random() < (0.2 if self.chaos.mild else 0.5) or turn.kind == "question":
            return _content(turn)
        defect = finding(severity=choice(("high", "high", "low")), title=turn.id, file="x", line=1)
        objection = {"findings": [defect], "criteria": choice((met(*_CRITERIA), []))}
        retreat = {"earlierFindings": statuses("withdrawn", *_FINDINGS), "criteria": met(*_CRITERIA)}
        other_plan = plan_answer(criteria=[{"id": "C1", "text": turn.id}])
        no_plan = plan_answer(status="failed", message="It cannot be done.")
        return {
            "plan": choice((*[plan_answer(questions=[question()]), other_plan, other_plan] * 2, no_plan)),
            "review": review_answer(summary=turn.id, **choice((objection,) * 4 + (retreat,))),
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
            if statement.startswith("workflows ("):
                names = statement.removeprefix("workflows (").partition(")")[0].split(", ")
                columns = dict(zip(names, values, strict=True))
                self._invariants.saved(self, columns["record"], columns["nudge"])
            elif statement.startswith("INSERT OR IGNORE INTO passes"):
                self._invariants.passed(json.loads(values[-1]))
            elif not statement.startswith("leases"):
                self._invariants.wrote(self)
                if statement.startswith("messages ("):
                    self._invariants.hearing.posted(values[1])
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
