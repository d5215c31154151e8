"""A secret in any commit of a range stops a review and a push, until it is rewritten or waived."""

import json
import shlex

import pytest

from codex_workflow.testing.answers import finding, review_answer, statuses
from codex_workflow.workflow.text import NO_SUMMARY
from tests.support.secrets import flags, token, traces

pytestmark = pytest.mark.memory_codex

SECRETS = {".env": ("unread", f"TOKEN={token()}\n"), "a.py": ("credential", f'TOKEN = "{token()}"\n')}


@pytest.fixture
def branch(repo):
    """A branch, off a `main` that a remote has."""
    repo.git("update-ref", "refs/remotes/origin/main", "HEAD")
    repo.git("switch", "-qc", "feature")


@pytest.fixture
def verify(command):
    def run(*options):
        done = command("verify", "--json", *options)
        return done.returncode, json.loads(done.stdout)

    return run


def commit_and_remove(repo, name):
    file = repo.write(name, SECRETS[name][1])
    first = repo.commit()
    file.unlink()
    repo.commit()
    return first


@pytest.mark.real_codex
@pytest.mark.parametrize("name", SECRETS)
def test_a_range_that_comes_to_nothing_is_refused_until_a_person_waives_it(
    name, branch, repo, review, verify, command, model, env
):
    first = commit_and_remove(repo, name)
    code, refusal = verify("--push")
    assert (code, refusal["state"]) == (1, "blocking") and first[:12] in refusal["blockers"][0]
    view = review(*shlex.split(refusal["cure"])[2:])
    assert flags(view) == [(SECRETS[name][0], name)] and "Rewrite the history" in view["findings"][0]["body"]
    assert verify("--push")[0] == 1
    assert command("waive", view["id"], "F1").returncode == 0
    assert verify("--push")[0] == verify("--commit", "main..feature")[0] == 0
    assert not model.requests and token().encode() not in traces(model, env)


def test_squashing_is_a_cure_although_the_content_stays_the_same(branch, repo, review, verify, model):
    repo.write("a.py", "x = 1\n")
    assert review()["outcome"] == "passed"
    repo.write("a.py", SECRETS["a.py"][1])
    repo.commit()
    repo.write("a.py", "x = 1\n")
    repo.commit()
    assert verify("--commit", "main..feature")[0] == 1
    assert flags(review("--commit", "main..feature")) == [("credential", "a.py")]
    repo.git("reset", "-q", "--soft", "main")
    repo.commit()
    assert verify("--push")[0] == 0
    assert review("--commit", "main..feature")["outcome"] == "passed" and len(model.requests) == 1


def test_against_a_base_a_finding_outlasts_the_fix_and_no_dispute_ends_it(branch, repo, review, model):
    repo.write("a.py", SECRETS["a.py"][1])
    repo.commit()
    assert flags(review("--base", "main")) == [("credential", "a.py")]
    repo.write("a.py", "x = 1\n")
    model.enqueue(review_answer(earlierFindings=statuses("withdrawn", "F1", note="A fixture.")))
    [finding] = review("--base", "main", "--dispute", "F1=It is made up")["findings"]
    assert (finding["id"], finding["status"], finding["title"]) == (
        "F1",
        "open",
        "A secret is in an earlier commit",
    )
    repo.git("commit", "-qa", "--amend", "--no-edit")
    assert review("--base", "main")["outcome"] == "passed"


def test_what_was_waived_in_its_own_commit_needs_no_second_waiver(branch, repo, review, verify, command):
    for number in range(2):
        repo.write(".env.test", f"PORT={number}\n")
        view = review("--commit", repo.commit())
        assert command("waive", view["id"], "F1").returncode == 0
    assert verify("--push")[0] == 0
    assert review("--commit", "main..feature")["outcome"] == "passed"


def test_an_ordinary_push_and_a_verdict_that_a_bridge_repeats_do_not_load_the_scanner(
    branch, repo, review, verify, spawn, env, tmp_path
):
    for number in range(3):
        repo.write("a.py", f"api_key = read_from_environment({number})\n")
        repo.commit()
    assert review("--commit", "main..feature")["outcome"] == "passed"
    env["KF_RULE_CACHE_DIR"] = str(tmp_path / "rules")
    asked = {"cwd": str(repo.path), "commit": "main..feature", "implementationSummary": NO_SUMMARY}
    with spawn() as bridge:
        assert verify("--push")[0] == 0 and bridge.call("workflow/reviewOnly", **asked)["outcome"] == "passed"
    assert not (tmp_path / "rules").exists()


PASSWORD = "amber-badger-cradle"


@pytest.mark.real_codex
def test_the_secret_files_of_the_reviewed_commits_are_known_too(branch, repo, command, model, env):
    repo.write(".env", f"DB_PASSWORD={PASSWORD}\n")
    repo.write("a.py", f'go("{PASSWORD}")\n')
    repo.commit()
    repo.git("switch", "-q", "main")
    model.enqueue(review_answer())
    view = json.loads(command("review", "--json", "--commit", "feature").stdout)
    assert ("credential", "a.py") in flags(view) and PASSWORD.encode() not in traces(model, env)


@pytest.mark.real_codex
def test_so_are_those_of_the_first_worktree(repo, command, model, env, tmp_path):
    repo.write(".gitignore", ".env\n")
    repo.commit()
    repo.write(".env", f"DB_PASSWORD={PASSWORD}\n")
    repo.git("worktree", "add", "-q", str(other := tmp_path / "other"))
    (other / "a.py").write_text(f'go("{PASSWORD}")\n')
    model.enqueue(review_answer())
    view = json.loads(command("review", "--json", cwd=other).stdout)
    assert flags(view) == [("credential", "a.py")] and PASSWORD.encode() not in traces(model, env)


@pytest.mark.real_codex
@pytest.mark.parametrize("new_text", [None, "DB_PASSWORD=velvet-otter-lantern\n"], ids=["deleted", "altered"])
@pytest.mark.parametrize("how", ["unstaged", "staged", "since a base", "committed"])
def test_so_is_a_password_that_the_change_takes_out_of_a_secret_file(
    how, new_text, repo, command, model, env
):
    file = repo.write(".env", f"DB_PASSWORD={PASSWORD}\n")
    base = repo.commit()
    file.write_text(new_text) if new_text else file.unlink()
    if how == "since a base":
        repo.commit()
    repo.write("a.py", f'go("{PASSWORD}")\n')
    if how == "staged":
        repo.git("add", "-A")
    options = {"staged": ["--staged"], "since a base": ["--base", base]}.get(how, [])
    if how == "committed":
        options = ["--commit", repo.commit()]
    model.script = lambda request: review_answer(findings=[finding(file="a.py", line=1)])
    shown = command("review", *options).stdout
    assert 'go("MASKED-from-secret-file' in model.requests[0].prompt and 'go("MASKED-' in shown
    assert PASSWORD not in shown and PASSWORD.encode() not in traces(model, env)


def test_the_password_that_replaces_it_in_the_code_is_shown_as_a_change_and_blocks(repo, review, model):
    for password in (PASSWORD, "velvet-otter-lantern"):
        repo.commit()
        repo.write(".env", f"DB_PASSWORD={password}\n")
        repo.write("a.py", f'go("{password}")\n')
    assert ("credential", "a.py") in flags(review())
    assert '-go("MASKED-' in model.requests[0].prompt and '+go("MASKED-' in model.requests[0].prompt


@pytest.mark.real_codex
def test_what_a_caller_writes_is_masked_with_such_a_password_too(repo, review, model, env):
    repo.write(".env", f"DB_PASSWORD={PASSWORD}\n")
    repo.commit()
    repo.git("rm", "-q", ".env")
    repo.write("a.py", "x = 1\n")
    review("--summary", f"The password was {PASSWORD}.")
    assert "The password was MASKED-" in model.requests[0].prompt
    assert PASSWORD.encode() not in traces(model, env)


def test_an_earlier_version_that_the_clone_lacks_is_not_taken_as_clean(branch, repo, command):
    repo.write("a.py", SECRETS["a.py"][1])
    repo.commit()
    lost = repo.git("rev-parse", "HEAD:a.py")
    repo.write("a.py", "x = 1\n")
    repo.commit()
    (file := repo.path / ".git/objects" / lost[:2] / lost[2:]).chmod(0o644)
    file.unlink()
    done = command("verify", "--commit", "main..feature")
    assert done.returncode == 2 and "lacks an earlier version of a.py" in done.stderr
