"""The `history` tool gives the messages of earlier commits, and nothing that is or ever was secret."""

import json
import random

import pytest

from codex_workflow.codex.link import codex_command
from codex_workflow.review.history import _before_the_change
from codex_workflow.testing.answers import plan_answer, review_answer
from codex_workflow.testing.model import ToolCall
from tests.support.git import Repo
from tests.support.namespaces import as_user


def numbered(*words):
    return "".join(f"{word} = 0\n" for word in words)


@pytest.fixture
def ask(command, model):
    """Runs a command whose model calls `history` with each of the arguments, and gives what it was told."""

    def run(*calls, args=("review", "--report", "--again"), answer=None, **options):
        script = "".join(f"text(await tools.history({json.dumps(call)})); text('<end>');" for call in calls)
        model.enqueue(ToolCall("exec", script), answer or review_answer())
        done = command(*args, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return model.requests[-1].tool_outputs[-1].partition("Output:\n")[2].split("<end>")[:-1]

    return run


@pytest.fixture
def project(repo):
    repo.write("app.py", numbered(*"abcdef"))
    repo.commit("Add the app")
    repo.write("app.py", numbered(*"abc", "guard", *"def"))
    repo.commit("Guard against an empty list\n\nIt crashed.\n\nSigned-off-by: Test <test@example.com>")
    repo.write("other.py", "x = 1\n")
    repo.commit("Add another")
    repo.write("app.py", numbered("new1", "new2", "new3", "new4", *"abcdef"))
    return repo


def messages(text):
    return [row.split(" ", 2)[2] for row in text.splitlines() if not row.startswith(" ")]


def test_log_and_blame_of_lines_as_they_are_now(ask, project):
    log, removed, kept, added, everything, new_file, too_far = ask(
        {"path": "app.py"},
        {"path": "app.py", "startLine": 7, "endLine": 8},
        {"path": "app.py", "startLine": 9, "endLine": 10},
        {"path": "app.py", "startLine": 2},
        {},
        {"path": "none.py"},
        {"path": "app.py", "startLine": 900},
    )
    assert messages(log) == messages(removed) == ["Guard against an empty list", "Add the app"]
    assert "It crashed." in log and "example.com" not in log
    assert messages(kept) == ["Add the app"] and added == "The change added all of those lines."
    assert len(messages(everything)) == 4 and "no such file" in new_file and "No history" in too_far


def test_a_review_of_a_commit_sees_no_later_one(ask, project):
    (log,) = ask({}, args=("review", "--commit", "HEAD~"))
    assert messages(log) == ["Add the app", "first"]


def test_the_planner_has_it_and_so_has_a_model_with_no_shell(ask, project, env, model):
    with_no_sandbox = [*as_user(root=False, user_namespaces=False), *codex_command(None)]
    env["CODEX_WORKFLOW_CODEX_COMMAND"] = json.dumps(with_no_sandbox)
    (log,) = ask({"path": "other.py"}, args=("plan", "Add a mean."), answer=plan_answer())
    assert messages(log) == ["Add another"] and "read_file" in json.dumps(model.requests[0].body)


def test_nothing_that_was_ever_secret_comes_through(ask, project, model):
    secrets = ["correct-horse-battery", "Tr0ub4dor-and-3", "side-branch-phrase", "todays-own-phrase"]
    token = "ghp_" + "".join(random.Random(1).choices("abcdefghijkmnpqrstuvwxyzABCDEFGH0123456789", k=36))
    project.commit(f"Say {secrets[1]} before any file has it")
    for password in secrets[:2]:
        project.write(".env", f"DB_PASSWORD={password}\n")
        project.write("app.py", f"connect({password!r})\n")
        project.commit(f"Connect with {password} and {token}")
    project.git("switch", "-qc", "side")
    project.write("deploy/.env.production", f"ADMIN_PASSWORD={secrets[2]}\n")
    project.commit("Deploy")
    project.git("rm", "-rq", "deploy")
    project.commit("Undo")
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "--no-ff", "-m", "Merge", "side")
    project.git("rm", "-q", ".env")
    project.write(".gitignore", ".env\n")
    project.write("app.py", "connect()\n")
    project.commit(f"Drop {secrets[2]} for {secrets[3]}")
    project.write(".env", f"DB_PASSWORD={secrets[3]}\n")
    project.write("app.py", "connect(1)\n")
    everything, _, secret_file = ask({}, {"path": "app.py", "startLine": 1}, {"path": ".env"})
    assert everything.count("MASKED-") >= 7 and "or it is secret" in secret_file
    sent = json.dumps([request.body for request in model.requests])
    assert not [secret for secret in (*secrets, token) if secret in sent]


def test_a_secret_file_is_followed_through_a_link_and_a_rename(ask, project):
    linked, moved = "correct-horse-battery", "Tr0ub4dor-and-3"
    project.write("conf/live.txt", f"DB_PASSWORD={linked}\n")
    (project.path / ".env.live").symlink_to("conf/live.txt")
    project.write("old/.env", "DB_PASSWORD=side-branch-phrase\n")
    project.commit()
    project.git("mv", "old/.env", "old/settings.txt")
    project.commit()
    project.write("old/settings.txt", f"DB_PASSWORD={moved}\n")
    project.commit()
    project.git("rm", "-rq", "old", "conf", ".env.live")
    project.commit(f"Drop {linked} and {moved}")
    project.write("app.py", "connect(1)\n")
    (told,) = ask({})
    assert "Drop MASKED-" in told and linked not in told and moved not in told


def test_the_reviewed_commits_own_message_is_masked_with_a_secret_file_that_is_gone(command, project, model):
    project.write(".env", "DB_PASSWORD=correct-horse-battery\n")
    project.commit()
    project.git("rm", "-q", ".env")
    project.commit()
    project.write("app.py", "connect(1)\n")
    project.commit("Stop using correct-horse-battery now")
    model.enqueue(review_answer())
    seen = command("review", "--commit", "HEAD").stdout + model.requests[0].prompt
    assert "Stop using MASKED-" in seen and "correct-horse-battery" not in seen


def test_a_shallow_clone_gives_what_it_has_and_a_partial_one_nothing_that_it_cannot_mask(
    ask, project, tmp_path
):
    project.write(".env", "DB_PASSWORD=correct-horse-battery\n")
    project.commit("Use correct-horse-battery")
    project.git("rm", "-q", ".env")
    project.commit("Forget it")
    project.git("config", "uploadpack.allowFilter", "true")
    told = []
    for option in ("--depth=1", "--filter=blob:none"):
        project.git("clone", "-q", option, project.path.as_uri(), str(clone := tmp_path / option[2:7]))
        Repo(clone).write("app.py", "x = 2\n")
        told += ask({}, cwd=clone)
    assert messages(told[0]) == ["Forget it"] and "No history" in told[1]


def test_a_folder_without_git_has_no_history(ask, tmp_path):
    (folder := tmp_path / "plain").mkdir()
    (folder / "a.py").write_text("x = 1\n")
    assert ask({}, cwd=folder) == ["The project has no commit before this change."]


@pytest.mark.parametrize(
    ("headers", "lines", "before"),
    [
        ("", (3, 5), (3, 5)),
        ("@@ -0,0 +1,4 @@", (5, 6), (1, 2)),
        ("@@ -0,0 +1,4 @@", (3, 6), (1, 2)),
        ("@@ -0,0 +1,4 @@", (1, 4), None),
        ("@@ -4,2 +4,5 @@", (6, 6), (4, 5)),
        ("@@ -4,2 +4,5 @@", (9, 9), (6, 6)),
        ("@@ -4,2 +3,0 @@", (3, 3), (3, 5)),
        ("@@ -4,2 +3,0 @@", (4, 4), (4, 6)),
        ("@@ -4,2 +3,0 @@", (5, 5), (7, 7)),
        ("@@ -2 +2 @@\n@@ -9,0 +10,3 @@", (2, 11), (2, 9)),
    ],
)
def test_new_lines_are_mapped_to_those_that_they_replace(headers, lines, before):
    assert _before_the_change(headers, *lines) == before
