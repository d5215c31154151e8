"""`init`, from a fresh clone to a gated push."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from codex_workflow.hosts.project.settings_file import clones_checks
from codex_workflow.testing.answers import plan_answer, review_answer
from codex_workflow_protocol.errors import WorkflowError
from tests.support.commands import PROGRAM, parsed

pytestmark = [
    pytest.mark.memory_codex,
    pytest.mark.skipif(sys.platform == "win32", reason="it needs make, a sandbox and a terminal"),
    pytest.mark.usefixtures("committer"),
]

SETTINGS, SHARED = ".git/codex-workflow/checks.toml", ".codex-workflow.toml"
NEEDS_THE_SHELL = 'test:\n\ttest -n "$$ONLY_IN_THE_SHELL"\n'


@pytest.fixture
def answering(env, repo):
    """Runs `init` on a terminal. `answers` has a word of a question, and its answer. Others get Enter."""
    import pty

    def init(**answers):
        ours, theirs = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        with subprocess.Popen([*PROGRAM, "init"], env=env | {"TERM": "dumb"}, cwd=repo.path, **streams):
            os.close(theirs)
            said = ""
            with open(ours, "r+b", buffering=0) as terminal:
                try:
                    while chunk := terminal.read(65536):
                        said += chunk.decode()
                        if said.endswith(("[Y/n]: ", "[y/N]: ")):
                            question = said.splitlines()[-1]
                            answer = next((text for word, text in answers.items() if word in question), "")
                            terminal.write(f"{answer}\n".encode())
                except OSError:  # how Linux says that the other end has closed
                    pass
        return said

    return init


@pytest.mark.real_codex
def test_from_a_clone_to_a_gated_push(command, repo, remote, model, run):
    repo.write("Makefile", "test:\n\t! grep BUG a.py\nlint:\n\tfalse\ntypes:\n\techo edit >>a.py\n")
    repo.write("a.py", "a = 1\n")
    repo.commit()
    repo.git("push", "-q")
    done = command("init", "--yes")
    assert done.returncode == 0, done.stdout + done.stderr
    assert (repo.path / SETTINGS).read_text() == '[checks]\ntests = "make test"\n'
    assert repo.git("status", "--porcelain") == "" and not model.requests

    written = [SETTINGS, ".git/hooks/pre-push", ".git/codex-workflow/pre-push"]
    before = [(repo.path / name).stat().st_ino for name in written]
    assert command("init", "--yes").returncode == 0
    assert [(repo.path / name).stat().st_ino for name in written] == before

    repo.write("a.py", "a = 'BUG'\n")
    assert [check["status"] for check in parsed(command("review", "--json"), 1)["checks"]] == ["failed"]
    repo.write("a.py", "a = 2\n")
    model.enqueue(review_answer())
    assert not parsed(command("review", "--json"))["notices"]
    repo.commit()
    assert run("git", "push").returncode == 0
    repo.write("a.py", "a = 3\n")
    repo.commit()
    assert run("git", "push").returncode == 1


def test_no_checkout_can_take_the_checks_away(command, repo, model, tmp_path):
    repo.write("Makefile", "test:\n\ttest ! -e broken.py\n")
    repo.commit()
    repo.git("switch", "-qc", "theirs")
    repo.write(SHARED, "# nothing\n")
    repo.commit()
    repo.git("switch", "-q", "main")
    assert command("init", "--yes").returncode == 0
    repo.git("switch", "-q", "theirs")
    repo.git("worktree", "add", "-q", str(tmp_path / "side"), "main")
    for folder in (repo.path, tmp_path / "side"):
        (folder / "broken.py").write_text("x = 1\n")
        view = parsed(command("review", "--json", cwd=folder), 1)
        assert [check["status"] for check in view["checks"]] == ["failed"] and not view["notices"]
        assert command("verify", cwd=folder).returncode == 1


@pytest.mark.parametrize("before", ["a pass", "a plan"])
def test_the_clones_checks_apply_to_a_workflow_that_began_before_them(command, repo, model, before):
    model.enqueue(review_answer() if before == "a pass" else plan_answer())
    repo.write("broken.py" if before == "a pass" else "other.py", "x = 1\n")
    first = parsed(command(*(["review"] if before == "a pass" else ["plan", "Add it"]), "--json"))
    repo.write("broken.py", "x = 1\n")
    repo.write(SETTINGS, "[checks]\ntests = 'test ! -e broken.py'\n")
    view = parsed(command("review", "--json"), 1)
    assert (view["id"], view["checks"][0]["status"]) == (first["id"], "failed")
    assert not any(SHARED in notice for notice in view["notices"])


def test_the_clones_file_can_only_add_checks(command, repo):
    repo.write(SHARED, "[checks]\ntests = 'test ! -e broken.py'\n")
    repo.commit()
    repo.write("broken.py", "x = 1\n")
    repo.write(SETTINGS, "[checks]\ntests = 'true'\n")
    assert [check["status"] for check in parsed(command("review", "--json"), 1)["checks"]] == ["failed"]
    repo.write(SETTINGS, "exclude = ['*.py']\n")
    assert "only [checks]" in parsed(command("review", "--new", "--json"), 2)["error"]["message"]


def test_init_refuses_in_the_clones_file_what_a_review_refuses(tmp_path):
    (tmp_path / "checks.toml").write_text("exclude = ['*.py']\n")
    with pytest.raises(WorkflowError, match="takes only"):
        clones_checks(tmp_path / "checks.toml")


def test_only_a_persons_own_yes_trusts(command, answering, repo, env):
    repo.write("Makefile", NEEDS_THE_SHELL)
    env["ONLY_IN_THE_SHELL"] = "1"
    assert "Only a person" in command("init", "--yes").stdout
    env["CLAUDECODE"] = "1"
    assert "Only a person" in answering(trust="y")
    del env["CLAUDECODE"]
    assert "Left out: tests" in answering()
    assert not (repo.path / SETTINGS).exists()
    assert "Trusted tests" in answering(trust="y")
    done = command("doctor", "--offline")
    assert "outside the sandbox" in done.stdout and "Check tests: running" in done.stderr
    assert "check tests" not in command("doctor", "--offline", "--no-checks").stdout


@pytest.mark.real_codex
def test_each_step_can_be_declined_or_taken(command, answering, repo, env):
    repo.write("Makefile", "test:\n\ttrue\n")
    (cursor := Path(env["HOME"], ".cursor")).mkdir()
    config = Path(env["CODEX_HOME"], "config.toml")
    config.write_text(config.read_text().replace("[features]", "requires_openai_auth = true\n[features]"))
    done = command("init")
    assert done.returncode == 2 and "--yes" in done.stderr
    said = answering(Log="n", before="n", push="n")
    assert "Log in now?" in said and "install cursor" in said
    assert not any(
        path.exists() for path in (repo.path / SETTINGS, repo.path / ".git/hooks", cursor / "mcp.json")
    )
    answering(Log="n", Try="n", Cursor="y")
    assert (cursor / "mcp.json").exists() and (repo.path / ".git/hooks/pre-push").exists()
