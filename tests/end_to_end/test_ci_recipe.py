"""The scripts of docs/ci.md, as an ordinary user, with the real `gh` and an imitation of GitHub."""

import re
import subprocess
from textwrap import dedent

import pytest

from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.replies import HttpError
from tests.support.commands import BUGGY
from tests.support.git import Repo
from tests.support.github import URL
from tests.support.github_access import git_online, serving
from tests.support.limits import needs_sh
from tests.support.namespaces import as_user
from tests.support.paths import ROOT
from tests.support.reports import at

pytestmark = needs_sh
PAGE = (ROOT / "docs" / "ci.md").read_text(encoding="utf-8")
STEPS = {
    name: dedent(script)
    for name, script in re.findall(r"(?m)- name: (\w+)\n(?: {8}.*\n)*? {8}run: \|\n((?: {10}.*\n)+)", PAGE)
}
TITLE = '--new "$(touch ran)" `touch ran` %s'
CHECK = """[checks]\ntests = 'test -f stats.py && test -z "$OPENAI_API_KEY"'\n"""


@pytest.fixture
def origin(repo):
    """A branch of two commits, and a `main` that has moved on."""
    repo.git("switch", "-qc", "feature")
    for name, text in (("stats.py", BUGGY), ("more.py", "more = 1\n")):
        repo.write(name, text)
        repo.commit()
    repo.git("switch", "-q", "main")
    repo.write("teammate.py", "theirs = 1\n")
    repo.commit()
    return repo


@pytest.fixture
def clone(tmp_path):
    return Repo.init(tmp_path / "clone")


@pytest.fixture
def run(env, clone, tmp_path, command_on_path):
    env |= {
        "TMPDIR": str(tmp_path),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
        "PR": "7",
    }

    def run_script(script, sandbox=False, **variables):
        command = [*as_user(root=False, user_namespaces=sandbox), "bash", "-ec", script]
        return subprocess.run(
            command,
            env=env | variables,
            cwd=clone.path,
            capture_output=True,
            encoding="utf-8",
            **command_on_path,
        )

    return run_script


@pytest.fixture
def github(tmp_path, env, clone):
    """A pull request whose base has moved on, checked out as `actions/checkout` does it."""
    with serving(tmp_path, env) as github:
        github.repo.write(".codex-workflow.toml", CHECK)
        github.repo.commit()
        head = github.push({"stats.py": BUGGY})
        github.repo.write("teammate.py", "theirs = 1\n")
        github.repo.commit()
        github.repo.git("switch", "-qc", "merge")
        github.repo.git("merge", "-q", "--no-ff", "-m", "Merge", head)
        clone.git("remote", "add", "origin", f"{URL}.git")
        git_online(clone, env, "fetch", "origin")
        clone.git("checkout", "-q", "--detach", "origin/merge")
        yield github


def check_out(clone, origin, branch, depth):
    clone.git("remote", "add", "-t", branch, "origin", origin.path.as_uri())
    clone.git("fetch", "-q", f"--depth={depth}", "origin")
    clone.git("checkout", "-q", "--detach", f"origin/{branch}")
    assert clone.git("rev-parse", "--is-shallow-repository") == "true"


def obeys_no_command(log):
    first, *_, last = log.splitlines()
    return last == f"::{first.removeprefix('::stop-commands::')}::"


@pytest.mark.parametrize(
    ("sandbox", "reply", "code", "said"),
    [
        pytest.param(True, review_answer(), 0, "tests passed", marks=pytest.mark.cold_start),
        (True, review_answer(findings=[at(2, "##[error]Crash")]), 1, "1 serious finding"),
        (False, review_answer(), 1, "`tests` could not run here"),
        (False, HttpError(400), 2, "review: error"),
    ],
)
def test_github_actions(sandbox, reply, code, said, github, clone, run, model, tmp_path):
    assert run(STEPS["Prepare"]).returncode == 0 and not (clone.path / "stats.py").exists()
    model.enqueue(reply)
    review = run(STEPS["Review"], sandbox, TITLE=TITLE, BODY="", OPENAI_API_KEY="a-key")
    assert (review.returncode, review.stderr) == (code, "") and obeys_no_command(review.stdout), review.stdout
    prompt = model.requests[0].prompt
    assert TITLE in prompt and "len(values)" in prompt and "theirs" not in prompt

    publish = run(STEPS["Publish"], GH_TOKEN="token-of-a-job")
    assert (publish.returncode, publish.stderr) == (2 if code == 2 else 0, ""), publish.stdout
    assert obeys_no_command(publish.stdout) and said in (tmp_path / "summary.md").read_text(encoding="utf-8")
    assert [said in each["body"] for each in github.summaries] == ([] if code == 2 else [True])
    assert [each["line"] for each in github.comments] == ([2] if sandbox and code else [])
    assert clone.git("status", "--porcelain") == ""


def test_other_ci_refuses_a_clone_that_is_too_shallow(origin, clone, run, model, tmp_path):
    script, cure = re.search(r"(?s)## Other CI.*?```sh\n(.*?)```.*?`(git fetch .*?)`", PAGE).groups()
    check_out(clone, origin, "feature", 1)
    assert run(script).returncode == 2 and not model.requests
    assert run(cure).returncode == 0
    model.enqueue(review_answer(findings=[at(2, "Crash")]))
    assert run(script).returncode == 1 and "Crash" in (tmp_path / "review.md").read_text(encoding="utf-8")
    assert "theirs" not in model.requests[0].prompt
