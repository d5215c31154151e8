"""`doctor`, `login`, `demo`, `prune` and the log."""

import json
import logging
import sys
from contextlib import closing
from pathlib import Path

import apsw
import pytest
from click.testing import CliRunner

from codex_workflow import logs
from codex_workflow.cli.main import cli
from codex_workflow.testing import demo
from codex_workflow.testing.answers import plan_answer, resolved, review_answer
from codex_workflow.testing.model import Commentary, HttpError, Shell
from tests.support.commands import FIXED, NO_CONFLICTS, objection, parsed
from tests.support.limits import WINDOWS


def checks_of(done, code):
    return {check["name"]: (check["state"], check["detail"]) for check in parsed(done, code)["checks"]}


def test_doctor_passes_a_sound_machine_without_a_model_call(command, model):
    checks = checks_of(command("doctor", "--json"), 0)
    assert {"git", "store", "codex", "login", "reviewer", "protocol", "sandbox"} <= checks.keys()
    assert not WINDOWS or "WSL" in checks.pop("sandbox")[1]
    assert {state for state, _ in checks.values()} == {"ok"}
    assert not model.requests


def test_doctor_goes_on_past_broken_settings(command, existing_state, repo):
    (existing_state / "config.toml").write_text("reviewer_modle = 'x'")
    repo.write(".codex-workflow.toml", "codex_command = 'x'")
    checks = checks_of(command("doctor", "--offline", "--json"), 1)
    assert checks["settings"][0] == "failed" and "reviewer_model" in checks["settings"][1]
    assert checks["project"][0] == "failed" and "only be set by the user" in checks["project"][1]
    assert (checks["login"], checks["sandbox"][0]) == (
        ("skipped", "--offline"),
        "warning" if WINDOWS else "ok",
    )


def test_doctor_names_each_fix(command, existing_state, env):
    (existing_state / "store.sqlite3").write_text("not a database " * 100)
    env.update(CODEX_WORKFLOW_CODEX_COMMAND="no-such-codex", PATH=str(existing_state))
    checks = checks_of(command("doctor", "--json"), 1)
    for name, fix in {"git": "Install git", "store": "move it away", "codex": "codex_command"}.items():
        assert checks[name][0] == "failed" and fix in checks[name][1]
    assert checks["sandbox"] == ("skipped", "needs codex")


def test_doctor_finds_a_bad_effort_and_a_missing_login(command, env):
    env["CODEX_WORKFLOW_REVIEWER_EFFORT"] = "hihg"
    state, detail = checks_of(command("doctor", "--json"), 1)["reviewer"]
    assert state == "failed" and "reviewer_effort" in detail and "high" in detail

    config = Path(env["CODEX_HOME"], "config.toml")
    config.write_text(config.read_text().replace("[features]", "requires_openai_auth = true\n[features]"))
    state, detail = checks_of(command("doctor", "--json"), 1)["login"]
    assert state == "failed" and "codex-workflow login" in detail


def test_login_is_the_configured_codexs_own(command, env):
    done = command("login", "status")
    assert done.returncode == 1 and "Not logged in" in done.stderr
    env["CODEX_WORKFLOW_CODEX_COMMAND"] = json.dumps(
        [sys.executable, "-c", "import sys; print(sys.argv[1:])"]
    )
    assert (
        command("login", "--device-auth", "-c", "a b").stdout == "['login', '--device-auth', '-c', 'a b']\n"
    )


def test_the_demo_passes_and_touches_nothing_of_the_users(command, env, model):
    env["CODEX_WORKFLOW_MAX_REVIEW_CYCLES"] = "1"
    done = command("demo")
    assert done.returncode == 0, done.stderr
    assert "scripted" in done.stdout.splitlines()[0]
    assert done.stdout.index("stats.py:8") < done.stdout.index("Passed")
    assert not model.requests and not Path(env["CODEX_WORKFLOW_HOME"]).exists()


def test_a_demo_that_leaves_its_script_fails(monkeypatch):
    monkeypatch.setattr(demo, "SCRIPT", (plan_answer(),))
    result = CliRunner().invoke(cli, ["demo"])
    assert result.exit_code == 2 and "did not go as scripted" in result.stderr


def stored_content(existing_state):
    [file] = (existing_state / "snapshots").glob("*.db")
    with closing(apsw.Connection(str(file))) as database:
        return b"".join(data for (data,) in database.execute("SELECT data FROM objects"))


def test_prune_removes_only_what_is_finished_delivered_and_old(
    command, bridge, model, repo, env, existing_state
):
    def reviewed(session, answer):
        repo.write("stats.py", f"# only in {session}\n" + FIXED)
        model.enqueue(answer)
        work = {"sessionId": session, "cwd": str(repo.path), "implementationSummary": "Done"}
        return bridge.call("workflow/reviewOnly", **work)["id"], model.requests[-1].thread

    def threads():
        return "".join(file.name for file in Path(env["CODEX_HOME"]).rglob("rollout-*"))

    finished, its_thread = reviewed("finished", review_answer())
    untold, untold_thread = reviewed("untold", review_answer())
    active, active_thread = reviewed("active", objection())
    bridge.close()
    command("reassign", untold, "absent", "--force")

    assert parsed(command("prune", "--commit", "--json"))["workflows"] == []
    dry = command("prune", "--older-than", "0").stdout
    assert finished in dry and "Would remove 1 workflow" in dry and f"{untold}: its session has not" in dry
    assert its_thread in threads() and b"only in finished" in stored_content(existing_state)

    assert "Removed 1 workflow" in command("prune", "--older-than", "0", "--commit").stdout
    assert {w["id"] for w in parsed(command("workflows", "--json"))["workflows"]} == {untold, active}
    assert [thread in threads() for thread in (its_thread, untold_thread, active_thread)] == [
        False,
        True,
        True,
    ]
    content = stored_content(existing_state)
    assert [b"only in " + name in content for name in (b"finished", b"untold", b"active")] == [
        False,
        True,
        True,
    ]

    repo.write("stats.py", FIXED)
    model.enqueue(review_answer(earlierFindings=resolved("F1")))
    assert command("review", "--id", active).returncode == 0
    assert "-# only in active" in model.requests[-1].prompt


def test_logs_hold_nobodys_text(command, model, repo, env, existing_state):
    env["CODEX_WORKFLOW_LOG_LEVEL"] = "debug"
    repo.write("stats.py", "PRIVATE_code = 1\n")
    repo.write(".env", "PRIVATE_key=1\n")
    looking = [Commentary("PRIVATE remark"), Shell("cat stats.py .env # PRIVATE")]
    model.enqueue(
        looking, HttpError(400, "PRIVATE body"), "PRIVATE prose", objection(title="PRIVATE"), NO_CONFLICTS
    )
    runs = [
        command("review", "--json", "--task", "PRIVATE task", "--summary", "PRIVATE summary") for _ in "12"
    ]
    assert [run.returncode for run in runs] == [2, 1]
    for log in ((existing_state / "codex-workflow.log").read_text(), runs[0].stderr + runs[1].stderr):
        assert "turn/start" in log and "model_error" in log and "PRIVATE" not in log


@pytest.fixture
def logger(monkeypatch, existing_state):
    monkeypatch.setenv("CODEX_WORKFLOW_HOME", str(existing_state))
    ours = logging.getLogger("codex_workflow")
    for name in ("handlers", "propagate", "level"):
        monkeypatch.setattr(ours, name, getattr(ours, name))
    monkeypatch.setattr(logging, "raiseExceptions", logging.raiseExceptions)
    logs.start_logging("info")
    yield ours
    for handler in ours.handlers:
        handler.close()


def test_the_log_is_bounded_and_quotes_no_exception(logger, existing_state):
    for _ in range(500):
        logger.info("x" * 10_000)
    try:
        raise ValueError("private".upper())
    except ValueError:
        logger.exception("a bug")
    assert sum(file.stat().st_size for file in existing_state.iterdir()) <= 2_000_000
    assert "ValueError" in logs.log_file().read_text() and "PRIVATE" not in logs.log_file().read_text()
