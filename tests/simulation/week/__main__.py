"""An author and a teammate on real git and the real engine, and an oracle with none of our code.

Every line that anyone writes is a word of its own: `a7` is the author's, and `t8` the teammate's. So what was
read, what passed and what stands can all be told from the prompts and from git alone.

    python -m tests.simulation.week FIRST LAST               plays those seeds, and prints any that breaks
    python -m tests.simulation.week 7 7 --keep FOLDER        keeps a broken seed's repositories and state
    python -m tests.simulation.week 0 0 --steps "edit cure"  plays those steps, with every gate after each

The steps are in `people`, `steps` and `agents`. The rules are in the last two, and in
`oracle`. Seeds from 1000 on also have a session of agents.
"""

import argparse
import shutil
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

from tests.simulation.week.oracle import Broken
from tests.simulation.week.playing import play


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
