"""Shows that the tests notice a broken rule: `python -m tests.mutations [WORD...]`.

Each mutation is applied alone to a scratch copy of the repository, where the tests that it names are run.
Words choose the mutations whose area or rule has one of them. The exit status is 1 if any was not caught.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.mutations.catalog import mutations
from tests.support.paths import ROOT

_COPIED = ("bridge", "protocol", "tests")
_OUTCOMES = {pytest.ExitCode.TESTS_FAILED: "caught", pytest.ExitCode.OK: "SURVIVED"}


def run_tests(copy, tests):
    # PYTHONPATH comes before an installed product, in the tests and in every process that they start.
    env = os.environ | {"PYTHONPATH": os.pathsep.join(str(copy / name) for name in ("bridge", "protocol"))}
    command = [sys.executable, "-m", "pytest", "-xq", "-o", f"cache_dir={ROOT / '.pytest_cache'}", *tests]
    return subprocess.run(command, cwd=copy, env=env, capture_output=True, text=True)


def outcome_of(mutation, copy):
    path = mutation.path(copy)
    source = path.read_text(encoding="utf-8")
    _rewrite(path, mutation.applied_to(source))
    done = run_tests(copy, mutation.tests)
    _rewrite(path, source)
    return _OUTCOMES.get(done.returncode, f"NOT RUN\n{done.stdout}{done.stderr}")


def _rewrite(path, source):
    """Python would trust its compiled file, if the source kept its size and changed within the second."""
    path.write_text(source, encoding="utf-8")
    shutil.rmtree(path.with_name("__pycache__"), ignore_errors=True)


def main(words):
    chosen = [each for each in mutations() if any(word in each.area + each.rule for word in words or [""])]
    if not chosen:
        sys.exit("No mutation has one of those words.")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        for name in _COPIED:
            shutil.copytree(ROOT / name, copy / name)
        shutil.copy(ROOT / "pyproject.toml", copy)
        if (done := run_tests(copy, sorted({test for each in chosen for test in each.tests}))).returncode:
            sys.exit(f"The tests fail with no mutation.\n{done.stdout}{done.stderr}")
        caught = 0
        for mutation in chosen:
            caught += (outcome := outcome_of(mutation, copy)) == "caught"
            print(f"{mutation.area}: {mutation.rule}: {outcome}", flush=True)
    print(f"{caught} of {len(chosen)} were caught.")
    return caught != len(chosen)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
