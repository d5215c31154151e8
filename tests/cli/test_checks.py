"""Checks as a person at the terminal meets them."""

import pytest

from codex_workflow.settings import Settings, load_settings, parse_project
from codex_workflow.testing.answers import plan_answer, review_answer
from codex_workflow_protocol.errors import WorkflowError
from tests.support.commands import parsed
from tests.support.declared_checks import SOUND, declare, statuses

pytestmark = [pytest.mark.usefixtures("sandbox"), pytest.mark.memory_codex]
PNG = b"\x89PNG\r\n\x1a\n\0\0"


@pytest.mark.real_codex
def test_a_failure_a_waiver_and_the_pass_that_names_its_checks(command, repo, model):
    declare(repo, tests=SOUND, lint="true")
    repo.write("src/a.py", "BUG\n")
    assert "Check" not in "".join((dry := command("review", "--dry-run")).stdout + dry.stderr)
    done = command("review")
    assert done.returncode == 1 and "Check tests, on the baseline: passed" in done.stderr
    assert "src/a.py:BUG" in done.stdout and "Coverage" not in done.stdout
    command("waive", parsed(command("show", "--json"), 0)["workflow"]["id"], "F1")
    assert parsed(command("verify", "--json"), 1)["state"] == "unreviewed"
    model.enqueue(review_answer())
    for arguments in (["review"], ["verify"], ["show", "--markdown"]):
        done = command(*arguments)
        assert done.returncode == 0 and "tests failed; lint passed" in done.stdout


def test_a_file_that_a_failed_round_brought_into_scope_is_still_read(command, repo, model):
    declare(repo, tests=SOUND)
    repo.write("src/b.py", "left_out_at_first = 1\n")
    model.enqueue(review_answer(), review_answer())
    command("review", "src/a.py")
    repo.write("src/a.py", "BUG\n")
    assert parsed(command("review", "--json"), 1)["reviewCycles"] == 1
    repo.write("src/a.py", "mended\n")
    assert command("review").returncode == 0 and "+left_out_at_first" in model.requests[1].prompt


def test_cancelling_after_a_waiver_leaves_no_pass(command, repo, model):
    declare(repo, tests=SOUND)
    model.enqueue(review_answer())
    command("review")
    repo.write("src/a.py", "BUG\n")
    key = parsed(command("review", "--json"), 1)["id"]
    assert command("waive", key, "F1").stdout and command("cancel", key).stdout
    assert command("verify").returncode == 1


@pytest.mark.parametrize("edit", ['[checks]\ntests = "true"\n', '[checks]\nmore = "true"\n', ""])
def test_a_change_cannot_alter_its_own_checks(command, repo, edit):
    declare(repo, tests=SOUND)
    repo.write("src/a.py", "BUG\n")
    repo.write(".codex-workflow.toml", edit)
    assert statuses(parsed(command("review", "--json"), 1)) == {"tests": "failed"}


def test_nor_replace_the_users_from_a_file_that_it_has_git_ignore(command, repo, state):
    state.mkdir()
    (state / "config.toml").write_text(f'[checks]\ntests = "{SOUND}"\n')
    repo.write("src/a.py", "BUG\n")
    repo.write(".gitignore", ".codex-workflow.toml\n")
    repo.write(".codex-workflow.toml", '[checks]\ntests = "true"\n')
    assert statuses(parsed(command("review", "--json"), 1)) == {"tests": "failed"}
    repo.git("add", ".gitignore")
    repo.git("commit", "-m", "Keep my settings to myself")
    assert statuses(parsed(command("review", "--json", "--new"), 1)) == {"tests": "failed"}


def test_a_pass_is_not_run_again_as_the_next_baseline(command, repo, model):
    declare(repo, tests=SOUND)
    model.enqueue(review_answer())
    command("review")
    repo.commit()
    repo.write("src/b.py", "BUG\n")
    done = command("review")
    assert done.returncode == 1 and "tests: failed" in done.stderr and "baseline" not in done.stderr


@pytest.mark.parametrize(("name", "paths"), [("src/logo.png", []), ("src/b.py", ["src/a.py"])])
def test_checks_see_what_no_model_has_to_read(command, repo, model, name, paths):
    declare(repo, tests=SOUND)
    model.enqueue(review_answer())
    command("review", *paths)
    repo.write(name, PNG)
    assert "tests: passed" in command("review", *paths).stderr
    assert command("review", *paths).stderr == ""
    repo.write(name, PNG + b"BUG")
    assert statuses(parsed(command("review", "--json", *paths), 1)) == {"tests": "failed"}
    assert parsed(command("verify", "--json"), 1)["state"] == "blocking"
    assert len(model.requests) == 1


def test_a_check_that_is_new_runs_on_a_pass_from_another_session_and_no_model_is_paid(
    agent, repo, model, env
):
    repo.write("src/a.py", "a = 1\n")
    agent.review_only(review_answer(), sessionId="one")
    assert "this is that verdict" in agent.review_only(sessionId="two")["notices"][0]
    agent.restart()
    env["CODEX_WORKFLOW_CHECKS"] = '{ tests = "true" }'
    view = agent.review_only(sessionId="two")
    assert (view["phase"], statuses(view), len(model.requests)) == ("passed", {"tests": "passed"}, 1)
    assert statuses(agent.review_only(review_answer(), sessionId="three")) == {"tests": "passed"}


@pytest.mark.real_codex
def test_doctor_runs_each_check_once_on_the_working_files(command, repo):
    repo.write(".codex-workflow.toml", f'[checks]\ngood = "test -e src/a.py"\nbad = "{SOUND}"\n')
    repo.write("src/a.py", "BUG\n")
    found = {row["name"]: row for row in parsed(command("doctor", "--json"))["checks"]}
    assert (found["check good"]["state"], found["check bad"]["state"]) == ("warning", "warning")
    assert "until .codex-workflow.toml is committed" in found["check good"]["detail"]
    assert "src/a.py:BUG" in found["check bad"]["detail"] and "trust" in found["check bad"]["detail"]
    repo.commit()
    rows = parsed(command("doctor", "--json"))["checks"]
    assert [row["state"] for row in rows if row["name"] == "check good"] == ["ok"]


def test_a_review_says_that_checks_which_are_not_committed_do_not_run(command, repo, model):
    repo.write(".codex-workflow.toml", '[checks]\ntests = "false"\n')
    model.enqueue(review_answer())
    (notice,) = parsed(command("review", "--json"))["notices"]
    assert "its checks are not run" in notice


def test_checks_that_are_committed_during_a_loop_are_named_and_the_cure_runs_them(command, repo, model):
    model.enqueue(plan_answer(criteria=[]), review_answer())
    command("plan", "Do it.")
    declare(repo, tests=SOUND)
    view = parsed(command("review", "--json"))
    assert view["checks"] == [] and "review --new" in view["notices"][0]
    model.script = lambda request: review_answer()
    repo.write("src/a.py", "a = 2\n")
    assert parsed(command("verify", "--json"), 1)["cure"] == "codex-workflow review --report"
    assert command("review", "--report").returncode == 0 and command("verify").returncode == 0


@pytest.mark.real_codex
def test_a_command_that_is_not_found_passes_nothing(command, repo, model):
    declare(repo, tests="true\N{NO-BREAK SPACE}-q")
    model.enqueue(review_answer())
    view = parsed(command("review", "--json"), 1)
    assert statuses(view) == {"tests": "not_run"} and "not found" in view["findings"][0]["body"]
    assert parsed(command("verify", "--json"), 1)["state"] == "blocking"
    assert "To run it unconfined:  codex-workflow trust tests" in command("review").stdout


@pytest.mark.real_codex
@pytest.mark.parametrize("edit", ["echo fixed > src/a.py", "rm README.md"])
def test_a_check_that_edits_the_files_has_failed(command, repo, edit):
    declare(repo, lint=f"test ! -e src/a.py || {edit}")
    view = parsed(command("review", "--json"), 1)
    assert statuses(view) == {"lint": "failed"} and "changed while it ran" in view["findings"][0]["body"]


def test_but_not_one_that_writes_them_back_or_updates_an_untracked_report(command, repo, model):
    declare(repo, lint="cp src/a.py was && cp was src/a.py && echo more >> .coverage")
    repo.write(".coverage", PNG * 100)
    model.enqueue(review_answer())
    assert statuses(parsed(command("review", "--json"))) == {"lint": "passed"}


def test_a_check_with_paths_is_due_only_for_a_change_to_them(command, repo, model):
    model.script = lambda request: review_answer()
    declare(repo, lint={"run": SOUND, "paths": ["*.py"]})
    assert statuses(parsed(command("review", "--json"))) == {"lint": "passed"}
    repo.commit()
    repo.write("src/notes.md", "BUG\n")
    assert statuses(parsed(command("review", "--json"))) == {}
    assert command("verify").returncode == 0
    repo.commit()
    assert command("verify", "--commit", "HEAD~2..HEAD").returncode == 0
    repo.write("src/a.py", "a = 2\n")
    assert statuses(parsed(command("review", "--json"), 1)) == {"lint": "failed_before"}
    assert command("verify").returncode == 1


def test_a_pass_of_other_paths_does_not_vouch_for_a_check(command, repo, model):
    model.script = lambda request: review_answer()
    declare(repo, lint={"run": SOUND, "paths": ["*.py"]})
    repo.git("branch", "theirs")
    command("review")
    repo.commit()
    repo.git("switch", "-q", "theirs")
    repo.write("src/theirs.py", "theirs = 1\n")
    repo.commit()
    repo.git("rebase", "-q", "theirs", "main")
    repo.write("notes.md", "More.\n")
    command("review", "--new")
    repo.commit()
    assert "checks have not run" in command("verify", "--commit", "theirs..main").stdout
    asked = len(model.requests)
    assert command("review", "--commit", "theirs..main").returncode == 0 and len(model.requests) == asked
    assert command("verify", "--commit", "theirs..main").returncode == 0


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('checks_without_sandbox = "run"', "can only be set by the user"),
        ('checks = "pytest"', "checks: Input should be a valid dict"),
        ('[checks]\ntests = " "', "checks.tests.run: write a shell command"),
        ('[checks]\ntests = ["pytest"]', "checks.tests.run: Input should be a valid string"),
        ('[checks]\ntests = { run = "pytest", path = "src" }', "checks.tests.path"),
        ('[checks]\ntests = { paths = ["src"] }', "checks.tests.run"),
    ],
)
def test_a_projects_bad_setting_is_named(text, complaint):
    with pytest.raises(WorkflowError, match=complaint):
        parse_project(text.encode())


def test_a_projects_checks_join_the_users_and_the_environment_beats_both(monkeypatch, tmp_path):
    project = {"checks": {"tests": "npm test"}}
    mine = Settings(checks={"tests": "pytest", "words": "typos"})
    assert [check.run for check in mine.under(project).checks.values()] == ["npm test", "typos"]
    monkeypatch.setenv("CODEX_WORKFLOW_HOME", str(tmp_path))
    monkeypatch.setenv("CODEX_WORKFLOW_CHECKS", "{}")
    assert load_settings().under(project).checks == {}
