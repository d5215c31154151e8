"""Plays one seeded week. `__main__.py` says what a week is."""

import os
from contextlib import ExitStack
from pathlib import Path
from random import Random
from types import SimpleNamespace
from unittest.mock import patch

import trio

from codex_workflow.engine.engine import open_engine
from codex_workflow.testing.model import HttpError, ScriptedModel
from codex_workflow.testing.rig import scratch_environment
from tests.simulation.week.agents import AGENTS_ENVIRONMENT, AgentsWeek
from tests.simulation.week.history import History
from tests.simulation.week.oracle import Broken
from tests.support.faces import Team
from tests.support.git import Repo
from tests.support.memory_codex import Fail, MemoryCodex
from tests.support.memory_workspaces import MemoryCopies

__all__ = ["Broken", "play"]

# A week is made of habits, because single steps drawn at random would seldom reach a passed branch that then
# meets the teammate's work. Of the steps between bars one is taken, and `-` is none.
_WORK = "edit|edit|edit|delete"
_NEWS = "teammate|teammate|teammate_deletes"
_OF_COMMITS = "passing:commit|passing:range|passing:HEAD~1|passing:HEAD~2..HEAD|passing:commit:report"
HABITS = {
    _WORK: 5,
    f"{_WORK} passing": 3,
    f"{_WORK} passing|passing|passing:report|cure:working commit": 4,
    f"{_WORK} commit {_OF_COMMITS}|based|-": 3,
    f"{_WORK} stage staged|cure:staged {_WORK}|commit passing|blocking|-": 2,
    "edit blocking|blocking|blocking:report fix|waive|commit|cancel|blocking passing|cure|-": 3,
    "edit commit blocking:commit|blocking:range fix|waive|edit passing|cure commit": 1,
    "edit blocking edit blocking edit blocking commit|fix|waive cure passing:new|-": 0.4,
    "edit commit|- rename|move passing|cure commit|stage": 1.5,
    f"{_NEWS} rebase|merge|-": 2,
    f"{_WORK} passing|- commit cure:range|cure:push {_NEWS} rebase|merge": 3,
    f"commit {_NEWS} merging|checkout_ours cure|passing|edit|- commit cure:push|-": 2,
    f"commit {_NEWS} merge_ours|uncommit:origin/main cure|-": 1,
    "edit:shared.txt passing|- commit teammate:shared.txt teammate_deletes:shared.txt merging|rebase cure": 1,
    f"{_WORK} passing|- commit {_WORK} commit cure:range squash|uncommit": 1,
    f"branch {_WORK} commit push:own {_WORK} commit {_NEWS} merge|merge|checkout_ours commit cure:push": 1,
    f"branch {_WORK} passing|blocking|- commit branch:origin/main pick": 1,
    "commit revert cure|-": 1,
    "cure:push|- push": 2,
    "cure": 3,
    "switch|switch|worktree|stash": 3,
    "plan|plan|cancel|failing|passing:new": 2,
    "commit|amend|stage|fix|waive|pick|passing|based": 3,
}
_PART = f"{_WORK} part|part|part|part:block turn|- fix|- part|-"
_APART = (
    f"subagent:branch|subagent:detached turn:edit|turn:edit|turn {_WORK}|commit part|part:block turn fix part"
)
AGENTS_HABITS = {
    f"commit split {_PART} land {_WORK} short|- {_PART} land|- {_WORK} whole|whole:block|whole:fail recap": 3,
    f"commit split {_PART} land {_NEWS} rebase|merge {_WORK} whole:block part fix whole land": 2,
    f"commit split {_APART} land back|- {_APART} recap land back turn gather whole land": 3,
    "turn|turn:edit|turn:commit|turn:switch edit|- turn|turn:edit": 2,
}
FIRST_AGENTS_SEED = 1000  # from here on, a week also has the habits of a session of agents


def steps_of(seed):
    random, steps = Random(f"steps {seed}"), []
    habits = HABITS | {h: 12 * weight for h, weight in AGENTS_HABITS.items() if seed >= FIRST_AGENTS_SEED}
    while len(steps) < 40:
        [habit] = random.choices(list(habits), list(habits.values()))
        steps += [step for choice in habit.split() if (step := random.choice(choice.split("|"))) != "-"]
    return steps


def play(folder, seed, steps=None, in_memory=False):
    """Raises `Broken` if the oracle objects. Without `steps`, the seed chooses about forty.

    `in_memory` replaces Codex and its copies of the project, which is faster. Git is real either way.
    """
    with ExitStack() as stack:
        if in_memory:
            model, failure = MemoryCodex(), Fail("badRequest")
            seams = {"launcher": model.launch, "copies": MemoryCopies()}
            environment = scratch_environment(folder, SimpleNamespace(write_codex_home=Path))
        else:
            model, failure, seams = stack.enter_context(ScriptedModel()), HttpError(400), {}
            environment = scratch_environment(folder, model)
        environment |= AGENTS_ENVIRONMENT
        stack.enter_context(patch.dict(os.environ, environment, clear=True))
        team = Team.around(Repo.create(folder / "project"), folder)
        week = AgentsWeek(team, stack.enter_context(History(team.author)), seed, failure)
        model.script = week.oracle.answer

        async def live():
            async with open_engine(**seams) as engine:
                await week.live(engine, steps or steps_of(seed), sampled=not steps)

        try:
            trio.run(live)
        except Exception as error:
            taken = " ".join(line for line in week.log if not line.startswith(" "))
            error.add_note("\n".join([f"steps: {taken}", *week.log]))
            raise
    return week
