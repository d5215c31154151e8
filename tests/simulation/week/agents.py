"""The steps of a week that a session of agents takes: plans in parts, subagents, turns and recaps.

The main agent works in the author's folder. A subagent has a worktree of its own, and acts until `back`.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from codex_workflow.engine import instant
from tests.simulation.week.oracle import IN_PARTS, blockers_of, demand
from tests.simulation.week.people import NotNow
from tests.simulation.week.steps import Week
from tests.support.git import Repo

AGENTS_ENVIRONMENT = {"CODEX_WORKFLOW_REVIEW_BEFORE_STOP": "true"}
_SESSION = "agents"


@dataclass
class Plan:
    id: str
    passed: set = field(default_factory=set)  # the lines shown in rounds in which one of its parts passed
    landed: list = field(default_factory=list)  # the commits of such parts, once `verify` has accepted them
    is_tangled: bool = False  # a step may have made it right to show those lines again


class AgentsWeek(Week):
    def __init__(self, team, history, seed, failure):
        super().__init__(team, history, seed, failure)
        self._author, self._numbers = team.author, count()
        self._plan, self._subagents = None, {}  # the name of each subagent, by its worktree
        self._part = None  # the change of the latest part that passed, if it was all that was uncommitted
        self._steps_seen = 0

    @property
    def _agent(self):
        return self._subagents.get(self._history.here)

    def _as_agent(self):
        return {"person": False, "session_id": _SESSION, "agent_id": self._agent}

    # Plans

    async def _do_split(self):
        """A person first cancels the session's last plan, if that is unfinished."""
        self._do_back()
        if self._plan:
            await self._call("cancel", workflow_id=self._plan.id)
        task = f"Task {len(self.log)}, {IN_PARTS}"
        view = await self._call("start", **self._as_agent(), cwd=self._cwd, task=task)
        self._plan, self._steps_seen = view and Plan(view.id), len(self.log)
        if view:
            self._plan.is_tangled = not self._history.is_clean
            self.oracle.note_plan(view)

    def _do_part(self, mood="pass"):
        return self._review_under_plan(mood, partial=True)

    def _do_whole(self, mood="pass"):
        return self._review_under_plan(mood, partial=False)

    async def _do_short(self):
        """The work falls short of the whole plan, so the agent sends it again as a part."""
        await self._do_whole("short")
        await self._do_part()

    async def _review_under_plan(self, mood, partial):
        if not (plan := self._plan):
            raise NotNow
        self._note_tangles()
        named = {"workflow_id": plan.id, "partial": partial}
        view, review = await self._review(mood, "review", **self._as_agent(), **named)
        if not view:
            return
        demand((view.id == plan.id) == (not self._agent), "a subagent works under a copy", view.id)
        if self._agent:
            demand(review.is_of_a_part or not review.requests or mood == "fail", "a copy is a part", view.id)
        elif view.phase == "passed" and review.requests and mood != "fail":
            demand(not partial and not review.is_of_a_part, "a part does not pass the plan", view.id)
            self.totals["plans that passed after a part"] += bool(plan.passed)
        if plan.passed and review.requests and not (plan.is_tangled or self._agent):
            again = plan.passed & review.shown
            demand(not again, "a round after a part shows only what is new", again)
            self.totals["rounds that were spared a part"] += 1
        if view.outcome == "part_passed" or (self._agent and view.outcome == "passed"):
            plan.passed |= {line for line in review.shown if line[0] == "+"}
            self.totals["parts of subagents" if self._agent else "parts"] += 1
            await self._check_part(review)
        await self._check_landed()

    def _note_tangles(self):
        """After other steps a part's pass may no longer apply, or the Reviewer may have lost its thread."""
        plain = re.compile(
            r"edit|part|short|whole(?!:fail)|fix|land|turn(?!:switch)|recap|subagent|back|gather| "
        )
        steps, self._steps_seen = self.log[self._steps_seen :], len(self.log)
        self._plan.is_tangled |= not all(map(plain.match, steps))

    async def _check_part(self, review):
        """The gate must accept what is uncommitted, if all before it has landed as parts of their own."""
        history, plan = self._history, self._plan
        self._part = review.change
        was_committed = {word for word in review.shown if word[0] == "+"} - review.change.lines
        if not (plan.is_tangled or was_committed or review.change.is_empty or history.conflicts()):
            demand(not await self._verify("working"), "a part that passed is accepted", plan.id)
            self.totals["parts that verify had to accept"] += 1

    async def _do_land(self):
        """Commits everything. If that is a part that has passed, the gate must go on accepting the commit."""
        history = self._history
        is_part = self._plan and self._part == history.uncommitted() and not self._part.is_empty
        is_accepted = is_part and not await self._verify("working")
        with suppress(AssertionError):  # there is no such file
            history.here.git("add", "--", "*.txt")
        self._people.commit()
        if is_accepted:
            self._plan.landed.append(history.commit("HEAD"))
            await self._check_landed()

    async def _check_landed(self):
        """Only a blocker on a line of its own can take a part's pass away."""
        for commit in self._plan.landed:
            if not self.oracle.standing(self._change(commit).added):
                demand(not await self._verify(commit), "a part stays accepted", commit)
                self.totals["landed parts that were verified again"] += 1

    # Subagents

    def _do_subagent(self, kind):
        self._do_back()
        name = f"agent-{next(self._numbers)}"
        options = ("--detach",) if kind == "detached" else ("-b", name)
        self._author.git("worktree", "add", "-q", *options, str(folder := self._author.path.parent / name))
        self._history.here = Repo(folder)
        self._subagents[self._history.here] = name
        self.totals[f"subagents, {kind}"] += 1

    def _do_back(self):
        self._history.here = self._author

    def _do_gather(self):
        """The main agent merges what the subagents have committed."""
        self._do_back()
        conflicts = self._people.conflicts_met
        for worktree in list(self._subagents)[-2:]:
            with suppress(NotNow):
                self._people.merge_in(worktree.git("rev-parse", "HEAD"))
        if self._plan and conflicts != self._people.conflicts_met:
            self._plan.is_tangled = True

    # Hooks

    def _do_turn(self, deed=None):
        """One turn of the agent that works here, in which it may `edit`, edit and `commit`, or `switch`."""
        agent, cwd = self._agent, self._cwd
        instant.turn_starting(_SESSION, agent, cwd)
        with suppress(NotNow):
            if deed in ("edit", "commit"):
                self._people.edit()
            if deed in ("commit", "switch"):
                getattr(self._people, deed)()
        text = instant.nudge(_SESSION, agent, str(next(self._numbers)), cwd)
        self.log.append(f"  {agent or 'the main agent'} is told: {text}")
        self.totals["turns with no edit"] += not deed
        if text:
            key, root = re.match(r"codex-workflow ?(\w*), in (.*?): ", text).groups()
            is_another = Repo(Path(root)) in self._subagents.keys() - {self._history.here}
            demand(not is_another, "no nudge is about another agent's worktree", root)
            demand(key or deed, "a turn with no edit gets no nudge", text)
            self.totals["nudges for a loop" if key else "nudges for edits"] += 1

    async def _do_recap(self):
        if not (text := instant.recap(_SESSION, self._agent)):
            raise NotNow
        view = await self._call("status", workflow_id=re.match(r"codex-workflow (\w+)", text)[1])
        unnamed = {found.title for found in blockers_of(view) if found.title not in text}
        demand(not unnamed, "the recap names every blocker", unnamed)
        self.totals["recaps with blockers"] += bool(blockers_of(view))
