"""Drives one workflow in a `World`, and reads what became of it."""

import math
from dataclasses import dataclass

import trio

from codex_workflow.store.leases import LEASE_SECONDS
from codex_workflow.testing.answers import finding, met, review_answer
from tests.support.memory_codex import Gate, Pretend
from tests.support.world import SESSION, Bridge, agreeable

PASS = review_answer(criteria=met("C1"))
DEFECT = review_answer(criteria=met("C1"), findings=[finding()])
CONFLICT = {"conflicts": [{"id": "F1", "reason": "The task rules it out."}]}


@dataclass
class Work:
    """One workflow, and the bridge through which it is called unless `on` names another."""

    server: Bridge
    id: str
    session: str

    def begin(self, name, on=None, **params):
        if name in ("review", "submit"):
            params = {"implementationSummary": "Done."} | params
        return (on or self.server).begin(name, **{"session": self.session, "workflowId": self.id} | params)

    async def call(self, name, on=None, **params):
        return await self.begin(name, on, **params).result()

    async def held_at(self, gate, name="review", on=None, **params):
        """The call, once its run has reached `gate`."""
        call = self.begin(name, on, **params)
        if name == "submit":  # it returns at once
            await call.result()
            call = self.begin("status", on, waitSeconds=3000)
        return await call.reaches(gate)

    async def mid_turn(self, name="review", on=None, then=agreeable, **params):
        """The call, and the gate at which its model is thinking."""

        async def reply(turn):
            return then(turn) if callable(then) else then

        self.server.world.codex.enqueue(gate := Gate(reply))
        return await self.held_at(gate, name, on, **params), gate

    async def parked(self):
        """A review that its caller aborted in mid-turn."""
        call, _ = await self.mid_turn()
        call.abort()
        await quiet()
        return await self.call("status")

    def edit(self, path="app.py", text=None):
        files = self.server.world.workspaces.files[f"/{self.session}"]
        files[path] = text or files.get(path, "") + "line\n"

    def row(self):
        return self.server.world.row(self.id)

    def steal(self, thief):
        """The owner looks frozen to `thief`, which resumes the job."""
        thief.store.leases._now = lambda: thief.world.now() + LEASE_SECONDS + 1
        return self.begin("resume", thief)

    async def attach(self, on=None):
        await (on or self.server).call("session/attach", sessionId=self.session, cwd=f"/{self.session}")
        await quiet()


async def planned(server, session=SESSION):
    view = await server.call("start", session=session, cwd=f"/{session}", task="Add a feature.")
    await quiet()
    work = Work(server, view["id"], session)
    work.edit()
    return work


async def quiet():
    """On virtual time, this lets everything happen that needs no timeout."""
    await trio.sleep(1)


def state(view):
    return view["phase"], view["processState"], view["error"] and view["error"]["kind"]


def counts(view):
    return view["reviewCycles"], view["reviewAttempt"]


def turns(codex):
    """The kind of each turn after the plan."""
    return [turn.kind for turn in codex.turns if turn.kind != "plan"]


def children(codex):
    """How often each thread but the Planner's was loaded and released."""
    return [(thread.loads, thread.releases) for thread in list(codex.threads.values())[1:]]


def messages(server):
    return server.notifications("session/message")


def ignore_interrupts(codex):
    codex.intercept("turn/interrupt", Pretend(), times=math.inf)


def fail_next_commit(server, when=lambda: True):
    """`when` runs inside the transaction, and sees what it has written."""

    def once():
        if fails := when():
            server.commit_fails = lambda: False
        return fails

    server.commit_fails = once
