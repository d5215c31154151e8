"""An author and a teammate on real git and the real engine, and an oracle with none of our code.

Every line that anyone writes is a word of its own: `a7` is the author's, and `t8` the teammate's. So what was
read, what passed and what stands can all be told from the prompts and from git alone.

    python -m tests.everyday.week FIRST LAST                 plays those seeds, and prints any that breaks
    python -m tests.everyday.week 7 7 --keep FOLDER          keeps a broken seed's repositories and state
    python -m tests.everyday.week 0 0 --steps "edit cure"    plays those steps, with every gate after each

The steps are in `week_people` and `week_steps`, and the rules in `week_oracle` and `week_steps`.
"""

import argparse
import os
import shutil
import sys
import tempfile
import traceback
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from random import Random
from types import SimpleNamespace
from unittest.mock import patch

import trio

from codex_workflow.engine.engine import open_engine
from codex_workflow.testing.model import HttpError, ScriptedModel
from codex_workflow.testing.rig import scratch_environment
from tests.everyday.kit import Team
from tests.everyday.week_history import History
from tests.everyday.week_oracle import Broken
from tests.everyday.week_steps import Week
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


def steps_of(seed):
    random, steps = Random(f"steps {seed}"), []
    while len(steps) < 40:
        [habit] = random.choices(list(HABITS), list(HABITS.values()))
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
        stack.enter_context(patch.dict(os.environ, environment, clear=True))
        team = Team.around(Repo.create(folder / "project"), folder)
        week = Week(team, stack.enter_context(History(team.author)), seed, failure)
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


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int)
    parser.add_argument("--steps", type=str.split, help="play these in place of the seed's own")
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="play here, and keep each seed that breaks"
    )
    parser.add_argument("--real-codex", action="store_true", help="use Codex itself, with a scripted model")
    options = parser.parse_args()
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    totals = Counter(dict.fromkeys(["accepted changes", "cures", "clean rebases and merges kept"], 0))
    broken = {}
    for seed in range(options.first, options.last + 1):
        scratch = Path(tempfile.mkdtemp(prefix=f"seed-{seed}-", dir=options.keep)).resolve()
        try:
            totals.update(play(scratch, seed, options.steps, in_memory=not options.real_codex).totals)
            print(f"seed {seed}: holds", flush=True)
        except Exception as error:
            rule = str(error).partition(":")[0] if isinstance(error, Broken) else type(error).__name__
            broken.setdefault(rule, []).append(seed)
            told = [str(error), *error.__notes__] if isinstance(error, Broken) else [traceback.format_exc()]
            print(f"seed {seed}:", "\n".join(told), flush=True)
            if options.keep:
                print(f"seed {seed} is kept in {scratch}", flush=True)
                continue
        shutil.rmtree(scratch, ignore_errors=True)
    print("In the seeds that hold:")
    print(f"{sum(count for name, count in totals.items() if name.startswith('misses')):7} misses in all")
    for name, count in sorted(totals.items()):
        print(f"{count:7} {name}")
    for rule, seeds in broken.items():
        print(f"Broken, {rule}:", *seeds)
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
