"""`python -m tests.bench`: measures us and the peers, and prints Markdown. See docs/benchmarks.md."""

import argparse
import compileall
import sys
import traceback

import codex_workflow
import codex_workflow_protocol
from tests.bench import (
    agents,
    copies,
    cost,
    disk,
    first_run,
    gate,
    growth,
    load,
    operations,
    recovery,
    shell,
    sizes,
    waiting,
)
from tests.bench.lab import Lab
from tests.bench.rows import table_line

TABLES = {
    ("Measure", "Ours", "Compared with", "Ratio", "Target", "Result"): (
        *(cost.turns, cost.request_bytes, cost.second_round, cost.repeat, sizes.results),
        *(waiting.warm, waiting.cold, waiting.spawn, waiting.snapshot, waiting.commit_messages),
        *(waiting.delivery, waiting.hooks, agents.turn_hooks, agents.parts),
        *(gate.rebased, gate.stored_passes),
        *(first_run.setting_up, first_run.pull_requests),
        *(copies.first_copy, copies.copy, copies.reading_tools, shell.command),
        *(load.status, load.fifty, recovery.cancel, recovery.codex_death, recovery.bridge_death),
    ),
    ("Operation, in ms", *operations.FACES): (operations.operations,),
    ("Job at 1x", "Time, 1x → 10x", "Bridge CPU", "Bridge memory added", "Result"): (
        *(growth.many_files, growth.large_diff, growth.many_findings),
        *(growth.long_turn, growth.stalled_client),
    ),
    ("On the disk", "After 100 reviews", "200", "300", "Added per review", "Result"): (disk.disk,),
}


def main():
    """Exits 1 if a benchmark got a wrong result. A missed target is only reported."""
    names = [benchmark.__name__ for benchmarks in TABLES.values() for benchmark in benchmarks]
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description="Measure us and the peers.")
    parser.add_argument(
        "--only", action="extend", nargs="+", choices=names, metavar="NAME", help=", ".join(names)
    )
    parser.add_argument("--runs", type=int, default=5, metavar="N", help="repeats (default: 5)")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    sys.stdout.reconfigure(encoding="utf-8", line_buffering=True)
    for package in (codex_workflow, codex_workflow_protocol):
        compileall.compile_dir(package.__path__[0], quiet=1)
    sound = True
    for heading, benchmarks in TABLES.items():
        if chosen := [benchmark for benchmark in benchmarks if benchmark.__name__ in (options.only or names)]:
            print(table_line(heading), "|---" * len(heading) + "|", sep="\n")
            for benchmark in chosen:
                sound &= _report(benchmark, options.runs, len(heading))
            print()
    return 0 if sound else 1


def _report(benchmark, runs, columns):
    try:
        with Lab() as lab:
            for cells in benchmark(lab, runs):
                print(table_line(cells))
    except Exception:
        traceback.print_exc()
        print(table_line([benchmark.__name__, *[""] * (columns - 2), "**failed**"]))
        return False
    return True


if __name__ == "__main__":
    sys.exit(main())
