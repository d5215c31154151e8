"""A seeded run in which one session lands a plan in parts, turn by turn, with subagents in worktrees."""

import os
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import trio

from codex_workflow.testing.answers import finding, plan_answer, resolved, review_answer, statuses
from codex_workflow.workflow.continuation import FINAL, Place
from tests.simulation.faults import UnreliableCodex
from tests.simulation.hearing import folder_of
from tests.simulation.parts import is_about_a_part
from tests.simulation.scenario import BLOWS, Scenario
from tests.support.memory_workspaces import MemoryWorkspaces
from tests.support.plan_in_parts import CRITERIA

_SESSION, _AGENTS = "a", (None, "one", "two")


class Worktrees(MemoryWorkspaces):
    """`/a.one` is a worktree of `/a`, on the branch `one`."""

    def place(self, root):
        repository, _, branch = root.partition(".")
        return Place(root, repository, branch)

    project_at = place

    def repository_of(self, root):
        return self.place(root).repository

    def repository(self, root):
        return SimpleNamespace(resolve=lambda name: None)


@contextmanager
def worktrees_on_disk():
    """The product asks the disk whether a worktree still exists."""
    is_dir, folders = os.path.isdir, set(map(folder_of, _AGENTS))
    with patch.object(os.path, "isdir", lambda path: path in folders or is_dir(path)):
        yield


class PlanningCodex(UnreliableCodex):
    """Its plans have three parts. If it is `stubborn`, it never finds more than the first of them done."""

    stubborn = False

    def _opinion(self, turn):
        random = self.chaos.random
        if turn.kind == "plan":
            revised = [*CRITERIA[:2], {"id": "C4", "text": turn.id}]
            return plan_answer(criteria=revised if "Not that." in turn.prompt else CRITERIA)
        if turn.kind != "review":
            return {"conflicts": []} if turn.kind == "alignment" else super()._opinion(turn)
        if random.random() < (0.3 if self.stubborn else 0.05):
            return review_answer(verdict="cannot_review", summary=turn.id)
        done = 1 if self.stubborn else random.choice((1, 2, 2, 8))
        rest = "later" if is_about_a_part(turn) or random.random() < 0.5 else "unmet"
        said = [statuses("met" if n <= done else rest, f"C{n}")[0] for n in range(1, 9)]
        # Together they are longer than a recap may be.
        faults = [finding(title=f"{turn.id}-{name}", file=name, body="Why. " * 1000) for name in "xyz"]
        return review_answer(
            summary=turn.id,
            criteria=said,
            findings=faults if not self.stubborn and random.random() < 0.25 else [],
            earlierFindings=resolved(*(f"F{n}" for n in range(1, 40))),
        )


class Team(Scenario):
    codex_kind, workspaces_kind = PlanningCodex, Worktrees
    blows = tuple(blow for blow in BLOWS if blow not in ("reassign", "edit"))

    async def play(self, folder):
        with worktrees_on_disk():
            await super().play(folder)

    async def _storm(self):
        self.chaos.mild, self._steers, self._plan_asked_for = True, 0, trio.Event()
        self.world.codex.stubborn = stubborn = self.random.random() < 0.3
        self.world.codex.sandbox_works = True
        await self._try("session/attach", _SESSION, sessionId=_SESSION, cwd="/a")
        trio.lowlevel.add_instrument(self)
        async with trio.open_nursery() as agents:
            if stubborn:
                agents.start_soon(self._alternate)
            else:
                for agent in _AGENTS[: self.random.choice((1, 2, 2, 3))]:
                    agents.start_soon(self._take_turns, agent)
        self.chaos.calm = True

    def _loop_of(self, agent):
        own = [record for record in self.invariants.records.values() if record["agent"] == agent]
        return own[-1] if own and own[-1]["phase"] not in ("failed", "cancelled") else None

    async def _as(self, agent, name, **params):
        return await self._try(name, _SESSION, agentId=agent, **params)

    async def _alternate(self):
        """The agent follows each failing review of the whole with one of a part, to gain rounds."""
        for _ in range(14):
            record = self._loop_of(None)
            if record and record["phase"] in FINAL:
                return
            await self._work(None, partial=not record or record["phase"] != "part_passed")

    async def _take_turns(self, agent):
        idles = self.random.random() < 0.25  # it edits and never asks for a review
        if agent:
            await self._plan_asked_for.wait()
            await trio.sleep(4)  # or all of its turns could be over before the plan is ready
        for number in range(5):
            hearing, files = self.invariants.hearing, self.world.workspaces.files[folder_of(agent)]
            where, before, revisions = {"cwd": folder_of(agent)}, dict(files), hearing.revisions()
            await trio.sleep(0.001)  # on virtual time, two turns could otherwise begin at one instant
            began = await self._as(agent, "session/turnStarting", **where)
            hearing.turn_began(agent, revisions if hasattr(began, "text") else None)
            if idles:
                self._edit(folder_of(agent), probability=0.8)
            elif self.random.random() < 0.85:
                await self._work(agent, partial=self.random.random() < 0.6)
                await self._recap(agent)
                await self._intervene(agent)
            self._plan_asked_for.set()
            if self.random.random() < 0.3:  # `cwd` is optional
                where = {}
            nudge = await self._as(agent, "session/turnStopping", turnId=number, **where)
            if text := getattr(nudge, "text", None):
                # If a start or a stop was lost to a fault, the turn that is judged is a longer one.
                hearing.nudged(agent, text, has_edited=files != before or not hasattr(began, "text"))
            self.seen["turn with no edit"] += files == before
            if self.random.random() < 0.3:  # the user edits between turns
                self._edit(folder_of(agent), probability=1)

    async def _work(self, agent, partial):
        folder, record, plan = folder_of(agent), self._loop_of(agent), self._loop_of(None)
        if not record and (not agent or self.random.random() < 0.15):
            await self._as(agent, "start", cwd=folder, task="Do it.", waitSeconds=self._patience())
        elif record and record["phase"] == "planning":
            await self._as(agent, "resume", workflowId=record["id"], replaceThread=bool(record["error"]))
        else:
            self._edit(folder, probability=0.8 if record and record["rounds"] else 1)
            report = {"cwd": folder, "implementationSummary": "Done."}
            if named := record or (self.random.random() < 0.6 and plan):
                name = self.random.choice(("review", "review", "submit"))
                report |= {"workflowId": named["id"], "partial": partial and named["task"]["planned"]}
                await self._as(agent, name, **report)
                await self._as(agent, "status", waitSeconds=10)
            else:
                await self._as(agent, "reviewOnly", **report)

    def _patience(self):
        return self.random.choice((0, 30, 30))

    async def _recap(self, agent):
        hearing = self.invariants.hearing
        revisions, recap = hearing.revisions(), await self._as(agent, "session/recap")
        if hasattr(recap, "text") and revisions == hearing.revisions():
            hearing.recapped(agent, recap.text)

    async def _intervene(self, agent):
        while (record := self._loop_of(agent)) and self.random.random() < 0.5:
            await self._steer(agent, record)

    async def _steer(self, agent, record):
        ours, choice = {"workflowId": record["id"]}, self.random.choice
        ruling = {"person": True, **ours}
        match choice(("amend", "amend", "accept", "waive", "waive", "pass", "object")):
            case "amend":
                await self._as(agent, "amend", **ours, instruction="Not that.", waitSeconds=self._patience())
            case "accept":
                await self._try("decide", _SESSION, **ruling, decision="accept")
            case "waive":
                await self._try("waive", _SESSION, **ruling, ids=[choice(("C2", "C2", "C3", "F1"))])
            case "pass":
                await self._try("respond", _SESSION, **ruling, verdict="pass", summary="Fine.")
            case "object":
                found = [{"severity": "high", "title": "Wrong.", "body": "It is wrong."}]
                await self._try(
                    "respond", _SESSION, **ruling, verdict="changes_requested", summary="No.", findings=found
                )
