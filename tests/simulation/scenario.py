"""One seeded run: agents work on several bridges while faults strike, then everything must come to rest."""

from collections import Counter
from functools import partial
from random import Random

import trio

from codex_workflow.store.leases import LEASE_SECONDS
from codex_workflow.workflow.continuation import FINAL
from codex_workflow_protocol.errors import NeedsPerson, WorkflowError
from tests.simulation.faults import Chaos, UnreliableCodex, WatchedBridge
from tests.simulation.hearing import MAX_NUDGES
from tests.simulation.invariants import Invariants
from tests.simulation.steering import Consent, blockers, job_of, situation
from tests.support.memory_workspaces import MemoryWorkspaces
from tests.support.world import open_world

# Short limits keep a seed cheap. The idle exit is below the longest turn and the first backoff.
_SETTINGS = {
    "part_bytes": 4000,
    "max_nudges": MAX_NUDGES,
    "startup_seconds": 2.5,
    "rpc_seconds": 2,
    "idle_turn_seconds": 4,
    "interrupt_seconds": 0.5,
    "idle_exit_seconds": 2,
    "retry_budget_seconds": 10,
}
_SESSIONS = ("a", "b", "c")
BLOWS = (
    *("abort", "abort", "cancel", "stop", "crash", "kill codex"),
    *("lose a thread", "reassign", "steal", "steal", "edit", "waive", "ack", "sandbox"),
)
_WHIMS = ("amend", "amend", "ask", "ask", "report", "report", "clear")
_STEPS_TO_FINISH = 8  # answer, plan, replace a thread, review, decide; with room for a stale verdict


class Scenario(trio.abc.Instrument):
    codex_kind, workspaces_kind, blows = UnreliableCodex, MemoryWorkspaces, BLOWS

    def __init__(self, seed, show):
        self._show = show
        self.random = Random(seed)
        self.chaos = Chaos(self.random)
        self.seen = Counter()  # faults injected and errors met, to show what a range of seeds covers
        self._steps, self._next_blow = 0, self.random.randrange(300)
        self._edits = 0
        self._steers = 0.55 if self.chaos.mild else self.random.choice((0, 0.3))  # the chance of a whim
        self._consents = []

    async def play(self, folder):
        checks = self.random.choice(({}, {"tests": "make test"}))
        settings = {"checks": checks, "max_review_cycles": self.random.choice((1, 3, 3)), **_SETTINGS}
        async with open_world(folder, self.codex_kind(self.chaos), **settings) as self.world:
            self.world.workspaces = self.workspaces_kind()
            self.world.codex.check_script = partial(self.world.codex.run_check, self.world)
            self.world.codex.sandbox_works = self.random.random() < 0.7
            self.invariants = invariants = Invariants(self.world, self._show, self.seen)
            invariants.on_breach = self.world.nursery.cancel_scope.cancel
            trio.lowlevel.add_instrument(invariants)
            try:
                await self._storm()
                await self._come_to_rest()
                invariants.at_rest()
            except BaseException:
                for bridge in self._bridges():  # so that nothing shielded outlasts the failure
                    bridge.crash()
                raise

    async def _storm(self):
        for _ in range(self.random.choice((2, 3))):
            await self._spawn()
        trio.lowlevel.add_instrument(self)
        async with trio.open_nursery() as agents:
            for session in self.random.choice(("a", "aa", "ab", "aab")):
                agents.start_soon(self._agent, session)
        self.chaos.calm = True

    async def _spawn(self):
        return await self.world.spawn(partial(WatchedBridge, chaos=self.chaos, invariants=self.invariants))

    def _bridges(self):
        return [b for b in self.world.bridges if b.alive and not b.stopping]

    async def _any_bridge(self):
        while not (bridges := self._bridges()) or (len(bridges) == 1 and not self.chaos.calm):
            await self._spawn()
        return self.random.choice(bridges)

    # Agents

    async def _agent(self, session):
        for _ in range(3 + bool(self._steers)):
            bridge = await self._any_bridge()
            if self.random.random() < 0.2:
                bridge.begin("session/attach", sessionId=session, cwd=f"/{session}")
            name, params = self._next_call(session)
            if name not in ("decide", "cancel", "waive") and self.random.random() < 0.2:
                params["waitSeconds"] = self.random.choice((0, 0.5))
            call = bridge.begin(name, session=session, **params)
            await call.done.wait()
            if name == "submit" and not bridge.stopping:
                await bridge.begin("status", session=session, waitSeconds=5).done.wait()
            self._note(call)
            while self.random.random() < self._steers:
                await self._whim(session)

    def _next_call(self, session, record=None):
        """What an agent would do next, on what it last saw, which may be out of date by now."""
        record = record or next(
            (r for r in self.invariants.records.values() if r["sessionId"] == session and _is_active(r)), None
        )
        report = {"implementationSummary": "Done."}
        if record is None:
            if self.random.random() < 0.4:
                draft = self.random.choice((None, "1. Do it my way."))
                return "start", {"cwd": f"/{session}", "task": "Do it.", "planMarkdown": draft}
            self._edit(f"/{session}", probability=0.9 if self._steers else 0.7)
            return "reviewOnly", {"cwd": f"/{session}", "task": "Do it.", **report}
        ours = {"workflowId": record["id"]}
        if job_of(record) and (
            self.chaos.calm or record["phase"] == "planning" or self.random.random() < 0.7
        ):
            lost = (record["error"] or {}).get("kind") == "thread_unavailable"
            return "resume", {**ours, "replaceThread": lost}
        if record["phase"] == "waiting_input":
            return "continue", {**ours, "answers": {"Q1": "SQLite"}}
        if record["phase"] == "waiting_review_decision" and self._is_fresh(record):
            return "decide", {**ours, "decision": "accept"}
        failed = (
            e["id"] for e in record["ledger"]["entries"] if (e["kind"], e["status"]) == ("check", "open")
        )
        if (ids := [*failed]) and (self.chaos.calm or self.random.random() < 0.3):
            return "waive", {**ours, "ids": ids, "person": True}
        self._edit(record["site"]["root"], probability=1 if self.chaos.calm else 0.8)
        return "review" if self.chaos.calm else self.random.choice(("review", "submit")), ours | report

    def _is_fresh(self, record):
        return record["rounds"][-1]["fingerprint"] == self.world.workspaces.fingerprint(
            record["site"]["root"]
        )

    def _edit(self, root, probability):
        if self.random.random() < probability:
            self._edits += 1
            several_parts = not self.chaos.calm and self.random.random() < 0.25
            fault = "!" * (not self.chaos.calm and self.random.random() < (0.1 if self.chaos.mild else 0.4))
            for name in "xyz" if several_parts else "x":
                self.world.workspaces.files[root][name] = f"{self._edits}{fault}" + "." * 2500 * several_parts

    def _note(self, call):
        error = (
            call.outcome if isinstance(call.outcome, WorkflowError) else getattr(call.outcome, "error", None)
        )
        self.invariants.note(call.name, "gave", error and error.kind)
        if error:
            self.seen[error.kind] += 1
        elif call.outcome:
            self.seen[f"{call.name} done"] += 1
        self.seen.update(f"check {check.status}" for check in getattr(call.outcome, "checks", ()))

    # Steering

    async def _whim(self, session):
        """Something other than the next step, on the session's workflow, whatever state that is in."""
        choice, work = self.random.choice, {"cwd": f"/{session}", "task": "Do it."}
        own = [record for record in self.invariants.records.values() if record["sessionId"] == session]
        record = next(filter(_is_active, own), own[-1]) if own else None
        whims = _WHIMS
        if record and record["rounds"] and not job_of(record):  # where most can go wrong
            whims += ("decide", "amend") * 4 if blockers(record) else ("ask",) * 4
        match choice(whims):
            case "report":
                self._edit(work["cwd"], probability=0.7)
                report = {"reportOnly": True, "focus": choice((None, "Locks."))}
                await self._try("reviewOnly", session, **work, **report, implementationSummary="Done.")
            case "decide":
                await self._decide(record)
            case "ask" if record:
                await self._ask(record)
            case "clear" if record:
                await self._clear(record)
            case "amend" if record:
                await self._try("amend", session, workflowId=record["id"], **self._words("amend"))
                if self.random.random() < 0.6:  # in the hope of a pass with no more work
                    await self._try("review", session, workflowId=record["id"], implementationSummary="Done.")

    def _words(self, name):
        """Few, so that some calls repeat an earlier one."""
        choice = self.random.choice
        text = {"amend": "instruction", "ask": "question"}[name]
        return {text: choice(("Why so?", "Not that.")), "person": choice((False, False, True))} | (
            {"waitSeconds": 0} if self.random.random() < 0.4 else {}
        )

    async def _try(self, name, session, **params):
        call = (await self._any_bridge()).begin(name, session=session, **params)
        await call.done.wait()
        self._note(call)
        return call.outcome

    async def _ask(self, record):
        """Every process is asked. One may then die, or the caller go straight on to something else."""
        session, ours, words = record["sessionId"], {"workflowId": record["id"]}, self._words("ask")
        for bridge in self._bridges():
            bridge.begin("ask", session=session, **ours, **words)
        await self._try("ask", session, **ours, **words)
        match self.random.choice(("ask", "start", "crash")):
            case "ask":
                await self._try("ask", session, **ours, question="What else?")
            case "start":
                await self._try("start", session, cwd=record["site"]["root"], task="Do more.")
            case "crash" if bridges := self._bridges():
                self.random.choice(bridges).crash()

    async def _decide(self, record):
        """The user takes their time, and a yes may come back with another call than the one that asked."""
        session, choice = record["sessionId"], self.random.choice
        decision = choice(("accept", "accept", "fix", "waive"))
        ids = [choice(sorted(blockers(record)) or ["F1"])] if decision == "waive" else []
        request = {"workflowId": record["id"], "decision": decision, "ids": ids}
        asked = await self._try("decide", session, **request)
        if isinstance(asked, NeedsPerson) and situation(record) == situation(
            self.invariants.records[record["id"]]
        ):
            self._consents.append(Consent(asked.terms, record, decision))
            if self.random.random() < 0.5:
                await self._try("amend", session, workflowId=record["id"], **self._words("amend"))
            await self.chaos.pause()
            consent = choice((self._consents[-1], choice(self._consents)))
            if not isinstance(await self._try("decide", session, consent=consent, **request), Exception):
                self.seen["consent"] += 1

    async def _clear(self, record):
        """The session ends, or seems to, and two others want its plan."""
        session = record["sessionId"]
        for bridge in self._bridges():
            if self.random.random() < 0.8 and not bridge.stopping:
                await bridge.begin("session/detach", sessionId=session).done.wait()
        if self.random.random() < 0.3:
            await self._try("session/attach", session, sessionId=session, cwd=f"/{session}")
        async with trio.open_nursery() as heirs:
            for heir in self.random.sample(_SESSIONS, 2):
                heirs.start_soon(partial(self._try, "resume", heir, workflowId=record["id"]))
        self.seen["taken over"] += self.invariants.records[record["id"]]["sessionId"] != session

    # Faults

    def after_task_step(self, task):
        """Any checkpoint of any task can be the one at which a fault strikes."""
        self._steps += 1
        if self._steps > self._next_blow and not self.chaos.calm and (bridges := self._bridges()):
            self._next_blow = self._steps + self.random.randrange(3000 if self.chaos.mild else 500)
            blow = self.random.choice(self.blows + ("amend", "ask", "ask") * bool(self._steers))
            self.seen[blow] += 1
            active = [record for record in self.invariants.records.values() if _is_active(record)]
            self._strike(blow, self.random.choice(bridges), self.random.choice(active) if active else None)

    def _strike(self, blow, bridge, record):
        world, choice = self.world, self.random.choice
        ours = record and {"session": record["sessionId"], "workflowId": record["id"]}
        self.invariants.note(blow, bridge.me, record and record["id"])
        match blow:
            case "abort" if waiting := [call for call in world.calls if not call.done.is_set()]:
                choice(waiting).abort()
            case "stop":
                bridge.begin_stop()
            case "crash":
                bridge.crash()
            case "kill codex" if processes := world.codex.live_processes:
                choice(processes).kill()
            case "lose a thread" if idle := [key for key, t in world.codex.threads.items() if not t.writer]:
                del world.codex.threads[choice(idle)]
            case "cancel" if record:
                bridge.begin("cancel", **ours)
            case "reassign" if record:
                heir = {"toSessionId": choice(_SESSIONS), "mustExist": choice((False, True))}
                bridge.begin("reassign", person=True, workflowId=record["id"], **heir)
            case "steal" if record:
                world.slept += LEASE_SECONDS + 1
                bridge.begin("resume", **ours)
            case "waive" if record:
                bridge.begin("waive", person=True, workflowId=record["id"], ids=["F1"])
            case "amend" | "ask" if record:
                bridge.begin(blow, **ours, **self._words(blow))
            case "ack" if heard := bridge.notifications("session/message"):
                bridge.begin(
                    "session/ack", sessionId=heard[-1]["sessionId"], messageId=heard[-1]["messageId"]
                )
            case "sandbox" if not world.copies.lent:  # as after a reboot, it breaks or is mended
                world.codex.sandbox_works = not world.codex.sandbox_works
                world.codex.kill()
            case "edit" if record:
                self._edit(record["site"]["root"], probability=1)

    # Rest

    async def _come_to_rest(self):
        """With the faults over, every run ends by itself and every workflow can be finished."""
        world, records = self.world, self.invariants.records
        for call in world.calls:
            await call.done.wait()
        world.slept += LEASE_SECONDS * any(bridge.failed_commits for bridge in world.bridges)
        bridge = await self._any_bridge()
        await self._runs_end()
        self.invariants.steering.at_rest()
        for session in sorted({record["sessionId"] for record in records.values()}):
            await bridge.call("session/attach", sessionId=session, cwd=f"/{session}")
        await trio.sleep(0.01)
        await self._runs_end()
        for key in list(records):
            state = records[key]["submissionState"]
            self.invariants.demand(state not in ("queued", "sending", "retrying"), "a submission runs", key)
            for _ in range(_STEPS_TO_FINISH):
                if _is_active(record := records[key]):
                    name, params = self._next_call(record["sessionId"], record)
                    await bridge.call(name, session=record["sessionId"], **params)
            self.invariants.demand(not _is_active(records[key]), "a workflow can go on", records[key])
        await self._runs_end()
        heard = {message["messageId"] for message in bridge.notifications("session/message")}
        pending = {key for (key,) in world.db.rows("SELECT id FROM messages WHERE pending")}
        self.invariants.demand(pending <= heard, "a message is delivered", pending - heard)

    async def _runs_end(self):
        while any(bridge.engine._supervisor._runs for bridge in self.world.bridges):  # noqa: ASYNC110
            await trio.sleep(1)
        await trio.sleep(0.5)


def _is_active(record):
    return record["phase"] not in FINAL
