"""The scripts of docs/ci.md, in a shallow clone on a machine whose sandbox cannot start."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path
from textwrap import dedent

import pytest

from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.replies import HttpError
from tests.cli.kit import BUGGY, NO_CONFLICTS
from tests.reports.kit import at, sarif_run
from tests.support.git import Repo
from tests.support.limits import needs_sh
from tests.support.namespaces import as_user

pytestmark = needs_sh
PAGE = (Path(__file__).parents[2] / "docs" / "ci.md").read_text(encoding="utf-8")
STEPS = {
    name: dedent(script)
    for name, script in re.findall(r"(?m)- name: (\w+)\n(?: {8}.*\n)*? {8}run: \|\n((?: {10}.*\n)+)", PAGE)
}
TITLE = '--new "$(touch ran)" `touch ran` %s'


@pytest.fixture
def origin(repo):
    """A branch of two commits, a `main` that has moved on, and the merge that GitHub makes of them."""
    repo.git("switch", "-qc", "feature")
    for name, text in (("stats.py", BUGGY), ("more.py", "more = 1\n")):
        repo.write(name, text)
        repo.commit()
    repo.git("switch", "-q", "main")
    repo.write("teammate.py", "theirs = 1\n")
    repo.commit()
    repo.git("switch", "-qc", "merge")
    repo.git("merge", "-q", "--no-ff", "-m", "Merge", "feature")
    return repo


@pytest.fixture
def clone(tmp_path):
    return Repo.init(tmp_path / "clone")


@pytest.fixture
def run(env, clone, tmp_path):
    prefix = as_user(root=False, user_namespaces=False)
    env |= {
        "PATH": sysconfig.get_path("scripts") + os.pathsep + env["PATH"],
        "RUNNER_TEMP": str(tmp_path),
        "TMPDIR": str(tmp_path),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
        "TITLE": TITLE,
        "BODY": "",
    }
    return lambda script: subprocess.run(
        [*prefix, "bash", "-ec", script], env=env, cwd=clone.path, capture_output=True, encoding="utf-8"
    )


def check_out(clone, origin, branch, depth):
    clone.git("remote", "add", "-t", branch, "origin", origin.path.as_uri())
    clone.git("fetch", "-q", f"--depth={depth}", "origin")
    clone.git("checkout", "-q", "--detach", f"origin/{branch}")
    assert clone.git("rev-parse", "--is-shallow-repository") == "true"


@pytest.mark.parametrize(
    ("code", "replies", "heading", "annotation"),
    [
        (0, [review_answer()], "report: no findings", ""),
        (
            1,
            [review_answer(findings=[at(2, "##[error]Crash")]), NO_CONFLICTS],
            "report: 1 serious finding",
            "::error file=stats.py,line=2",
        ),
        (2, [HttpError(400)], "review: error", "::error title=Codex gave no verdict"),
    ],
)
def test_github_actions(code, replies, heading, annotation, origin, clone, run, model, tmp_path):
    check_out(clone, origin, "merge", re.search(r"fetch-depth: (\d+)\n", PAGE)[1])
    model.enqueue(*replies)
    review = run(STEPS["Review"])
    assert (review.returncode, review.stderr) == (code, ""), review.stdout
    first, *_, last = review.stdout.splitlines()
    assert last == f"::{first.removeprefix('::stop-commands::')}::"
    prompt = model.requests[0].prompt
    assert TITLE in prompt and "len(values)" in prompt and "more = 1" in prompt and "theirs" not in prompt

    report = run(STEPS["Report"])
    assert report.returncode == 0 and report.stdout.startswith(annotation), report.stderr
    summary = (tmp_path / "summary.md").read_text(encoding="utf-8")
    assert summary.startswith(f"## Codex {heading}\n")
    assert code == 2 or "could read but not run" in summary
    sarif = sarif_run((tmp_path / "review.sarif").read_text())
    assert (len(sarif["results"]), sarif["invocations"][0]["executionSuccessful"]) == (code == 1, code != 2)
    assert clone.git("status", "--porcelain") == ""


def test_other_ci_refuses_a_clone_that_is_too_shallow(origin, clone, run, model, tmp_path):
    script, cure = re.search(r"(?s)```sh\n(.*?)```.*?`(git fetch .*?)`", PAGE).groups()
    check_out(clone, origin, "feature", 1)
    assert run(script).returncode == 2 and not model.requests
    assert run(cure).returncode == 0
    model.enqueue(review_answer(findings=[at(2, "Crash")]))
    assert run(script).returncode == 1 and "Crash" in (tmp_path / "review.md").read_text(encoding="utf-8")
    assert "theirs" not in model.requests[0].prompt
