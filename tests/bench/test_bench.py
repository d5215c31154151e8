import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.limits import needs_sandbox


@pytest.mark.extended
@needs_sandbox
def test_the_command_prints_the_chosen_rows():
    """These rows are counts, so the machine's speed cannot change their result."""
    rows = ["turns", "request_bytes", "second_round", "repeat"]
    done = subprocess.run(
        [sys.executable, "-m", "tests.bench", "--runs", "1", "--only", *rows],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    results = [line.split("|")[-2].strip() for line in done.stdout.splitlines() if line]
    assert results == ["Result", "---", *["met"] * len(rows)], done.stdout
