"""`python -m tests.bench.quality`: what we and `codex review` find in real commits, and at what cost."""

import argparse
import os
import shutil
import signal
import sys
from pathlib import Path

from tests.bench.lab import COMMAND
from tests.bench.quality.cases import CASES, load_cases
from tests.bench.quality.judging import load_matches, load_results, sheet, unjudged
from tests.bench.quality.report import report
from tests.bench.quality.running import run
from tests.bench.quality.tools import TOOLS

_OFFLINE = Path(__file__).parents[3] / ".ci" / "offline.py"


def main():
    parser = _parser()
    options = parser.parse_args()
    sys.stdout.reconfigure(encoding="utf-8")
    cases = load_cases(options.cases)
    if options.action == "run":
        if options.case not in cases:
            parser.error(f"the cases are {', '.join(cases)}")
        if options.tool == "codex" and (options.implementer or options.summary):
            parser.error("`codex review` has no loop, and takes no summary")
        if options.relay and not options.confined and sys.platform == "linux":
            os.execv(sys.executable, [sys.executable, _OFFLINE, *sys.orig_argv, "--confined"])
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the answerers are told
        return run(cases[options.case], options)
    if options.action == "judge" and options.only:
        cases = {name: case for name, case in cases.items() if name in options.only}
    results = [result for result in load_results(options.results) if result["case"] in cases]
    matches = load_matches(options.matches)
    if options.action == "judge":
        print(*sheet(cases, results, matches), sep="\n")
    elif waiting := sum(len(unjudged(case, results, matches)) for case in cases.values()):
        return f"Findings that nobody has judged: {waiting}. `judge` prints them."
    else:
        print(*report(cases, results, matches), sep="\n")
    return 0


def _parser():
    parser = argparse.ArgumentParser(prog="python -m tests.bench.quality", description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    runner = actions.add_parser("run", help="review one case with one tool")
    runner.add_argument("case")
    runner.add_argument("tool", choices=TOOLS)
    runner.add_argument("--clones", type=Path, required=True, help="holds a clone named for each case")
    runner.add_argument("--relay", type=Path, help="a folder for answerers; without it your login is used")
    runner.add_argument("--label", default="", help="tells versions apart in the report")
    runner.add_argument("--executable", type=_program, default=COMMAND, help="another codex-workflow")
    runner.add_argument("--summary", help="what the implementer says of the work")
    runner.add_argument("--implementer", help="a shell command that fixes the findings on its input")
    runner.add_argument("--model", default="gpt-6.2-sol")
    runner.add_argument("--effort", default="high")
    runner.add_argument("--confined", action="store_true", help=argparse.SUPPRESS)
    judge = actions.add_parser("judge", help="print the findings that nobody has judged")
    judge.add_argument("only", nargs="*", metavar="CASE", help="only these cases")
    reporter = actions.add_parser("report", help="print the totals and ratios")
    for action in (runner, judge, reporter):
        action.add_argument("--cases", type=Path, default=CASES, help="another file of cases")
        action.add_argument("--results", type=Path, required=True, help="a folder with a file for each run")
    for action in (judge, reporter):
        action.add_argument("--matches", type=Path, required=True, help="the judge's TOML file")
    return parser


def _program(name):
    if not (found := shutil.which(name)):
        raise argparse.ArgumentTypeError(f"{name} is not a program")
    return os.path.abspath(found)


if __name__ == "__main__":
    sys.exit(main())
