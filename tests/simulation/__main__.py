"""python -m tests.simulation [--seeds COUNT] [--first SEED], or --seed SEED to replay one with its trace.

Seeds from 1000000 on play a plan in parts, with subagents and turns.
"""

import argparse
import sys
import time
from collections import Counter

from tests.simulation.invariants import Broken
from tests.simulation.running import simulate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seed", type=int)
    args = parser.parse_args()
    if args.seed is not None:
        simulate(args.seed, show=print)
        return 0
    seen, failures = Counter(), 0
    for done, seed in enumerate(range(args.first, args.first + args.seeds), 1):
        try:
            seen += simulate(seed).seen
        except Broken as broken:
            failures += 1
            print(broken, flush=True)
        if done % 1000 == 0 or done == args.seeds:
            print(f"{done} seeds, {failures} failed, {time.process_time():.0f} s of CPU", flush=True)
    print(", ".join(f"{what} {count}" for what, count in seen.most_common()))
    return bool(failures)


sys.exit(main())
