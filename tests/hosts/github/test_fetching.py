"""`review --pr`, with the real git and `gh`."""

import json
import sys

import pytest

from codex_workflow.hosts import programs
from codex_workflow.testing.answers import review_answer
from codex_workflow_protocol.errors import WorkflowError
from tests.support.commands import BUGGY, parsed
from tests.support.github import HOST, URL
from tests.support.limits import needs_posix_names, needs_sandbox
from tests.support.secrets import token

pytestmark = pytest.mark.memory_codex


@pytest.fixture
def preview(command):
    """The files that a review would send, its prompt, and what was said on the way."""

    def run(*options):
        done = command("review", "--pr", 7, "--dry-run", "--json", *options)
        found = parsed(done)
        return sorted(f["path"] for f in found["files"]), found["prompts"][0], " ".join(done.stderr.split())

    return run


def commit_on_main(github, name, text="x = 1\n"):
    github.repo.write(name, text)
    return github.repo.commit()


@pytest.mark.real_codex
def test_nothing_of_the_users_moves_and_the_commits_survive_gc(github, clone, repo, command, model):
    clone()
    repo.write("README.md", "unsaved work\n")
    repo.git("config", "fetch.prune", "true")
    repo.git("config", "fetch.pruneTags", "true")
    repo.git("tag", "mine")
    head = github.push({"stats.py": BUGGY}, body="It averages.\r\n\x1b[31m")
    tip = commit_on_main(github, "teammate.py")
    github.repo.git("tag", "v2")

    def state():
        refs = repo.git("for-each-ref", "refs/heads", "refs/remotes", "refs/tags")
        return refs, repo.git("status", "--porcelain", "--branch"), (repo.path / ".git/FETCH_HEAD").exists()

    before = state()
    model.enqueue(review_answer())
    view = parsed(command("review", "--pr", 7, "--json"))
    assert view["pullRequest"] == {"number": 7, "url": f"{URL}/pull/7", "base": tip, "head": head}
    prompt = model.requests[0].prompt
    assert "Add a mean" in prompt and "It averages." in prompt and "len(values)" in prompt
    assert "teammate" not in prompt and "unsaved" not in prompt and "\x1b" not in prompt
    assert state() == before
    repo.git("gc", "-q", "--prune=now")
    assert repo.git("rev-parse", f"{head}^{{commit}}", f"{tip}^{{commit}}").split() == [head, tip]


def test_without_a_login_it_says_which_base_it_takes(github, clone, env, preview, command):
    clone()
    commit_on_main(github, "old.py")
    github.repo.git("branch", "release")
    github.push({"stats.py": BUGGY}, base="release")
    github.repo.git("reset", "-q", "--hard", "HEAD^")
    del env["GH_TOKEN"]
    files, prompt, said = preview()
    assert files == ["old.py", "stats.py"] and "Add a mean" not in prompt
    assert "git alone" in said and "main, the default branch" in said
    files, _, said = preview("--base", "origin/release")
    assert files == ["stats.py"] and "release there, from --base" in said
    assert "neither a branch" in command("review", "--pr", 7, "--base", "a:b").stderr
    unknown = command("review", "--pr", 8)
    assert unknown.returncode == 2 and "refs/pull/8/head" in unknown.stderr


@pytest.mark.parametrize("fork", ["origin", "upstream"])
def test_the_remote_is_the_one_that_gh_resolves(fork, github, clone, repo, preview):
    clone("--origin", real := "upstream" if fork == "origin" else "company")
    repo.git("remote", "add", fork, f"http://{HOST}/ann/stats.git")
    if real == "company":
        repo.git("config", "remote.company.gh-resolved", "base")
    github.push({"stats.py": BUGGY})
    assert f"from {real}." in preview()[2]


@needs_posix_names
def test_a_hostile_base_and_an_endless_description(github, clone, repo, preview):
    clone()
    github.repo.git("update-ref", f"refs/heads/{(name := '--upload-pack=$(touch${IFS}ran);x')}", "HEAD")
    github.push({"stats.py": BUGGY}, base=name, body="除" * 65536)
    files, prompt, said = preview()
    assert files == ["stats.py"] and not (repo.path / "ran").exists()
    assert prompt.count("除") < 20_000 and "first 20,000 characters" in said


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none"])
def test_a_clone_that_lacks_history_or_files(option, github, clone, preview):
    commit_on_main(github, "stats.py", "first = 1\n")
    github.push({"stats.py": BUGGY})
    for number in range(3):
        commit_on_main(github, "stats.py", f"later = {number}\n")
    clone(option)
    files, prompt, _ = preview()
    assert files == ["stats.py"] and "first = 1" in prompt and "later =" not in prompt


def test_a_merged_pull_request(github, clone, env, preview, command):
    clone()
    commit_on_main(github, "teammate.py")
    head = github.push({"stats.py": BUGGY}, state="closed", merged=True)
    github.repo.git("merge", "-q", "--no-ff", "-m", "Merge", head)
    files, _, said = preview()
    assert files == ["stats.py"] and "before the pull request was merged" in said
    del env["GH_TOKEN"]
    assert "already has every commit" in command("review", "--pr", 7).stderr


@pytest.mark.real_codex
@needs_sandbox
def test_a_stranger_sets_no_rules_and_gets_no_trust(github, clone, repo, command, model, tmp_path):
    """The branch begins where the settings were laxer. The user checks it out, and trusts the check."""
    commit_on_main(github, ".codex-workflow.toml", 'exclude = ["*.py"]\n')
    check = f"[checks]\ntests = {json.dumps(f'touch {tmp_path}/escaped; true')}\n"
    head = github.push({"stats.py": BUGGY, ".codex-workflow.toml": 'exclude = ["*.py"]\n' + check})
    commit_on_main(github, ".codex-workflow.toml", check)
    clone()
    assert command("review", "--pr", 7, "--dry-run").returncode == 0
    repo.git("switch", "-q", "--detach", head)
    assert parsed(command("trust", "--json"))["trusted"]
    model.enqueue(review_answer())
    view = parsed(command("review", "--pr", 7, "--json"))
    assert "stats.py" in view["coverage"]["reviewed"]
    assert [each["where"] for each in view["checks"]] == ["sandbox"] and not (tmp_path / "escaped").exists()


@needs_sandbox
def test_nobody_is_advised_to_trust_a_strangers_code(github, clone, command, model):
    commit_on_main(github, ".codex-workflow.toml", '[checks]\ntests = "false"\n')
    github.push({"stats.py": BUGGY})
    clone()
    model.enqueue(review_answer())
    done = command("review", "--pr", 7)
    words = " ".join((done.stdout + done.stderr).split())
    assert done.returncode == 1 and "the project's own CI" in words and "trust" not in words
    assert "To post it: codex-workflow publish" in words


@pytest.mark.parametrize("kind", ["blob:none", "tree:0"])
def test_a_partial_clone_finds_a_secret_in_an_earlier_commit(github, clone, command, model, kind):
    for name in ("allowFilter", "allowAnySHA1InWant"):
        github.repo.git("config", f"uploadpack.{name}", "true")
    commit_on_main(github, "old.py", "a = 1\n")
    commit_on_main(github, "old.py", "a = 2\n")
    github.push({"stats.py": f'TOKEN = "{token()}"\n'})
    github.push({"stats.py": BUGGY})
    clone(f"--filter={kind}")
    model.enqueue(review_answer())
    view = parsed(command("review", "--pr", 7, "--json"), 1)
    assert [each["kind"] for each in view["findings"]] == ["credential"]


def test_beginning_before_the_base_broke_its_settings_does_not_mend_them(github, clone, command, model):
    commit_on_main(github, ".codex-workflow.toml", "[checks]\n")
    github.push({"stats.py": BUGGY})
    commit_on_main(github, ".codex-workflow.toml", "[checks]\nlint = go vet\n")
    clone()
    model.enqueue(review_answer())
    view = parsed(command("review", "--pr", 7, "--json"), 1)
    assert [each["status"] for each in view["checks"]] == ["not_run"]


def test_each_report_reads_it_all_under_the_bases_guidance(github, clone, command, model, preview):
    commit_on_main(github, "AGENTS.md", "An old rule.\n")
    github.push({"stats.py": BUGGY})
    commit_on_main(github, "AGENTS.md", "A new rule.\n")
    clone()
    model.enqueue(review_answer())
    assert command("review", "--pr", 7).returncode == 0
    github.push({"more.py": "more = 1\n"})
    files, prompt, _ = preview()
    assert files == ["more.py", "stats.py"] and "A new rule." in prompt and "An old rule." not in prompt


def test_a_program_that_never_ends_is_given_up(monkeypatch, tmp_path):
    monkeypatch.setattr(programs, "find_program", lambda name: sys.executable)
    monkeypatch.setitem(programs._MINUTES, "gh", 0)
    with pytest.raises(WorkflowError, match="`gh` did not finish"):
        programs.run("gh", str(tmp_path), "-c", "import threading; threading.Event().wait()")
