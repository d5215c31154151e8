"""A secret in any commit of a range stops a review and a push, until it is rewritten or waived."""

import json
import shlex

import pytest

from codex_workflow.testing.answers import review_answer, statuses
from tests.safety.kit import flags, token, traces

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


def test_an_ordinary_push_and_a_repeated_verdict_do_not_load_the_scanner(
    branch, repo, review, verify, env, tmp_path
):
    for number in range(3):
        repo.write("a.py", f"api_key = read_from_environment({number})\n")
        repo.commit()
    assert review("--commit", "main..feature")["outcome"] == "passed"
    env["KF_RULE_CACHE_DIR"] = str(tmp_path / "rules")
    assert verify("--push")[0] == 0 and review("--commit", "main..feature")["outcome"] == "passed"
    assert not (tmp_path / "rules").exists()


PASSWORD = "amber-badger-cradle"


def test_the_secret_files_of_the_reviewed_commits_are_known_too(branch, repo, command, model, env):
    repo.write(".env", f"DB_PASSWORD={PASSWORD}\n")
    repo.write("a.py", f'go("{PASSWORD}")\n')
    repo.commit()
    repo.git("switch", "-q", "main")
    model.enqueue(review_answer())
    view = json.loads(command("review", "--json", "--commit", "feature").stdout)
    assert ("credential", "a.py") in flags(view) and PASSWORD.encode() not in traces(model, env)


def test_so_are_those_of_the_first_worktree(repo, command, model, env, tmp_path):
    repo.write(".gitignore", ".env\n")
    repo.commit()
    repo.write(".env", f"DB_PASSWORD={PASSWORD}\n")
    repo.git("worktree", "add", "-q", str(other := tmp_path / "other"))
    (other / "a.py").write_text(f'go("{PASSWORD}")\n')
    model.enqueue(review_answer())
    view = json.loads(command("review", "--json", cwd=other).stdout)
    assert flags(view) == [("credential", "a.py")] and PASSWORD.encode() not in traces(model, env)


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
