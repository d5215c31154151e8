"""Commits that a remote has, or that are being merged, need no pass. What must hold of them all the same."""

import re
import shlex

import pytest

from codex_workflow.testing.answers import resolved, review_answer
from tests.support.faces import BUG, CURE, numbered, objection
from tests.support.limits import needs_sandbox
from tests.support.secrets import ELF, token

pytestmark = pytest.mark.memory_codex

WORK = numbered("work")
TOGETHER = '[checks]\ntogether = "test ! -f stats.py || test ! -f breaking.txt"\n'


@pytest.fixture
def topic(team, gate, repo):
    repo.git("switch", "-qc", "topic")


@pytest.fixture
def to_main(command, repo):
    """Pushes HEAD to the remote's `topic` with no hook, and gives what the hook says of a push to `main`."""

    def ask():
        repo.git("push", "-qf", "origin", "HEAD:topic")
        old, new = repo.git("rev-parse", "origin/main", "HEAD").split()
        return command("verify", "--push", stdin=f"refs/heads/topic {new} refs/heads/main {old}\n")

    return ask


def cure_of(refusal):
    assert refusal.returncode == 1, refusal.stdout
    return shlex.split(re.search(r"(?m)^Run +codex-workflow (.*)", refusal.stdout)[1])


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.py", f'TOKEN = "{token()}"\n'), ("credentials.json", "{}\n"), ("tool.so", ELF)],
    ids=["credential", "secret file", "program"],
)
def test_a_flag_keeps_its_work_out_of_main_until_it_is_waived(
    topic, gate, command, repo, to_main, name, content
):
    repo.write(name, content)
    repo.commit()
    key = gate.view("review")["id"]
    repo.write("more.py", "x = 1\n")
    repo.commit()
    assert (refusal := to_main()).returncode == 1 and name in refusal.stdout
    command("waive", key, "F1")
    assert to_main().returncode == 0


@pytest.mark.parametrize("is_known", [True, False])
def test_so_does_a_secret_that_a_later_commit_removes(topic, gate, command, repo, to_main, is_known):
    repo.write("a.py", f'TOKEN = "{token()}"\n')
    repo.commit()
    key = is_known and gate.view("review")["id"]
    repo.write("a.py", "x = 1\n")
    repo.commit()
    if is_known:
        assert (refusal := to_main()).returncode == 1 and "Earlier commits hold 1 secret" in refusal.stdout
        command("waive", key, "F1")
    assert to_main().returncode == 0


@needs_sandbox
def test_so_does_a_failed_check_until_it_has_passed(team, gate, repo, to_main):
    team.mate_pushes({".codex-workflow.toml": TOGETHER, "breaking.txt": "here\n"})
    repo.git("switch", "-qc", "topic", "--no-track", "origin/main")
    repo.write("stats.py", CURE)
    repo.commit()
    assert gate.view("review", "--base", "origin/main")["outcome"] == "changes_requested"
    assert to_main().returncode == 1
    repo.git("rm", "-q", "breaking.txt")
    repo.commit()
    gate.passes("--base", "origin/main", "--new")
    assert to_main().returncode == 0


def test_a_comment_on_its_line_does_not_take_a_blocker_to_main(topic, gate, repo, to_main):
    repo.write("stats.py", BUG)
    repo.commit()
    gate.objects(objection())
    repo.write("stats.py", "".join(f"{line}  # fine\n" for line in BUG.splitlines()))
    repo.commit()
    assert to_main().returncode == 1


def test_nor_does_an_edit_that_nobody_has_read(topic, gate, command, repo, to_main):
    repo.write("stats.py", BUG + WORK)
    repo.commit()
    gate.objects(objection())
    repo.write("stats.py", CURE + WORK)
    repo.commit()
    assert command(*cure_of(to_main())).returncode == 0
    assert to_main().returncode == 0


def test_a_teammates_commit_on_mended_work_needs_no_pass(topic, gate, model, repo, to_main):
    repo.write("stats.py", BUG + WORK)
    gate.objects(objection())
    repo.write("stats.py", CURE + WORK)
    gate.passes("--new")
    repo.commit()
    repo.write("theirs.py", "never read\n")
    repo.commit()
    assert to_main().returncode == 0


@pytest.mark.parametrize("subject", [[], ["--staged"]])
def test_a_merge_cannot_be_committed_with_a_blocker_that_it_brings(topic, gate, model, repo, subject):
    repo.write("stats.py", BUG + WORK)
    repo.commit()
    gate.objects(objection())
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "--no-commit", "topic")
    assert gate.verify(*subject) == 1
    repo.git("merge", "--abort")
    repo.git("switch", "-q", "topic")
    repo.write("stats.py", CURE + WORK)
    model.enqueue(review_answer(earlierFindings=resolved("F1")))
    gate.passes()
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "--no-commit", "topic")
    assert gate.verify(*subject) == 0


def test_a_blocker_that_main_has_does_not_stop_a_merge_of_main(team, gate, repo):
    repo.git("branch", "topic")
    repo.write("stats.py", BUG)
    gate.objects(objection())
    repo.commit()
    repo.git("push", "-q")
    repo.git("switch", "-q", "topic")
    repo.git("merge", "-q", "--no-ff", "--no-commit", "main")
    assert gate.verify("--staged") == 0


@needs_sandbox
@pytest.mark.parametrize(("theirs", "code"), [("harmless.txt", 0), ("breaking.txt", 1)])
def test_a_clean_merge_of_pushed_commits_is_checked_and_no_model_is_asked(
    gate, model, repo, team, theirs, code
):
    team.mate_pushes({".codex-workflow.toml": TOGETHER})
    repo.git("switch", "-qc", "topic", "--no-track", "origin/main")
    repo.write("stats.py", CURE)
    repo.commit()
    repo.git("push", "-qu", "origin", "topic")
    team.mate_pushes({theirs: "theirs\n"})
    repo.git("merge", "-q", "--no-edit", "origin/main")
    assert (gate.run_cure("--push"), gate.verify("--push"), model.requests) == (code, code, [])
    if code:
        [failed] = gate.view("workflows")["workflows"]
        assert [each["status"] for each in gate.view("show", failed["id"])["workflow"]["checks"]] == [
            "failed"
        ]
        repo.git("rm", "-q", "breaking.txt")
        repo.commit()
        gate.cured("--push")


@needs_sandbox
@pytest.mark.parametrize("into", ["topic", "main"])
def test_a_check_that_one_side_breaks_has_failed_on_the_merge(gate, command, repo, team, into):
    checks = '[checks]\nlint = { run = "test ! -f stats.py", paths = ["*.py"] }\nother = "true"\n'
    team.mate_pushes({".codex-workflow.toml": checks})
    repo.git("switch", "-qc", "topic", "--no-track", "origin/main")
    repo.write("stats.py", CURE)
    repo.commit()
    repo.git("push", "-qu", "origin", "topic")
    team.mate_pushes({"notes.txt": "theirs\n"})
    repo.git("switch", "-q", into)
    for other in ("origin/main", "topic"):
        repo.git("merge", "-q", "--no-edit", other)
    assert gate.run_cure("--push") == 1
    [failed] = gate.view("workflows")["workflows"]
    assert gate.view("show", failed["id"])["workflow"]["checks"][0]["status"] == "failed"
    assert cure_of(command("verify", "--push")) == ["show", failed["id"]]
