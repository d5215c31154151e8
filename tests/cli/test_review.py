"""`review`: one loop across several runs, its exit codes, and being stopped."""

import re

import psutil
import pytest

from codex_workflow.testing.answers import met, plan_answer, question, resolved, review_answer, statuses
from codex_workflow.testing.model import Commentary, Hold, HttpError
from tests.support.commands import BUGGY, FIXED, NO_CONFLICTS, objection, parsed
from tests.support.interrupts import INTERRUPTS, interrupt

pytestmark = pytest.mark.memory_codex


@pytest.mark.real_codex
def test_a_blocker_then_a_committed_fix_is_one_loop(command, model, repo):
    repo.write("stats.py", BUGGY)
    model.enqueue(
        [Commentary("Reading the callers."), objection()], review_answer(earlierFindings=resolved("F1"))
    )
    first = command("review")
    assert first.returncode == 1
    assert "Reading the callers." in first.stderr
    for expected in (
        "F1  high  Empty input crashes\n    stats.py:2",
        "> 2 |     return sum(",
        "1 file reviewed",
        "1 turn",
    ):
        assert expected in first.stdout

    assert (command("review").returncode, len(model.requests)) == (1, 1)
    repo.write("stats.py", FIXED)
    repo.commit()
    view = parsed(command("review", "--json"))
    assert (view["phase"], view["reviewCycles"]) == ("passed", 2)
    assert view["id"] in first.stdout


def test_a_pass_keeps_its_plan_and_waivers(command, model, repo):
    model.enqueue(plan_answer(), objection() | {"criteria": met("C1")}, NO_CONFLICTS)
    command("plan", "Add a mean")
    repo.write("stats.py", BUGGY)
    loop = parsed(command("review", "--json"), 1)["id"]
    command("waive", loop, "F1")
    assert (parsed(command("review", "--json"))["id"], len(model.requests)) == (loop, 3)
    repo.write("stats.py", BUGGY + "# more\n")
    model.enqueue(objection() | {"criteria": met("C1")})
    assert parsed(command("review", "--json"))["findings"][0]["status"] == "waived"


def test_moving_on_from_notes_leaves_their_pass(command, model, repo):
    repo.write("stats.py", BUGGY)
    model.enqueue(objection(severity="low"), review_answer())
    command("review")
    repo.commit()
    later = repo.write("later.py", "x = 1\n")
    assert parsed(command("review", "--json"))["coverage"]["reviewed"] == ["later.py"]
    later.unlink()
    assert command("verify").returncode == 0


def test_a_dispute_reaches_the_reviewer(command, model, fixing_id):
    model.enqueue(review_answer(earlierFindings=statuses("withdrawn", "F1", note="Agreed.")))
    done = command("review", "--dispute", "f1=Callers check len(x) == 0")
    assert done.returncode == 0
    assert "Callers check len(x) == 0" in model.requests[-1].prompt
    assert "F1  withdrawn" in done.stdout and "Reviewer: Agreed." in done.stdout


def test_new_starts_afresh_but_a_slip_closes_nothing(command, model, fixing_id):
    for slip in (
        ["--new", "--base", "no-such-branch"],
        ["--new", "--summary", " "],
        ["--task", "Other work"],
    ):
        assert command("review", *slip).returncode == 2
    assert parsed(command("show", "--json"))["workflow"]["phase"] == "fixing"

    model.enqueue(review_answer(earlierFindings=statuses("withdrawn", "F1")))
    view = parsed(command("review", "--new", "--json"))
    assert view["id"] != fixing_id and view["notices"] == [f"Closed workflow {fixing_id}."]
    assert (
        "the whole change" in model.requests[-1].prompt
        and "F1 (high) stats.py:2" in model.requests[-1].prompt
    )
    assert parsed(command("show", fixing_id, "--json"))["workflow"]["phase"] == "cancelled"


def test_notes_pass_and_do_not_hold_up_the_next_change(command, model, repo):
    repo.write("stats.py", BUGGY)
    model.enqueue(objection(severity="low"), review_answer())
    first = parsed(command("review", "--json"))
    assert first["phase"] == "waiting_review_decision"

    repo.commit()
    repo.write("next.py", "x = 1\n")
    second = parsed(command("review", "--json"))
    assert second["id"] != first["id"]
    assert second["coverage"]["reviewed"] == ["next.py"]


def test_a_blocked_loop_waits_for_a_decision(command, model, repo, env):
    env["CODEX_WORKFLOW_MAX_REVIEW_CYCLES"] = "1"
    repo.write("stats.py", BUGGY)
    model.enqueue(objection(), review_answer(earlierFindings=resolved("F1")))
    blocked = parsed(command("review", "--json"), 1)
    assert blocked["phase"] == "blocked"

    again = command("review")
    assert (again.returncode, len(model.requests)) == (1, 1) and "workflow decide fix" in again.stdout

    repo.write("stats.py", FIXED)
    assert command("decide", blocked["id"], "fix").returncode == 0
    assert parsed(command("review", "--json"))["id"] == blocked["id"]


@pytest.mark.parametrize(
    ("arguments", "kind", "words"),
    [
        ([], "nothing_to_review", "--base"),
        (["--base", "nowhere"], "invalid_params", "nowhere"),
        (["--bogus"], "invalid_params", "--bogus"),
        (["--plan", "missing.md"], "invalid_params", "missing.md"),
        (["--dispute", "F1"], "invalid_params", "F1=WHY"),
        (["--dispute", "F1=no"], "invalid_params", "nothing to dispute"),
        (["--summary", " "], "invalid_params", "--summary: it is blank"),
    ],
)
def test_refusals_exit_2_in_json_too(command, model, arguments, kind, words):
    error = parsed(command("review", "--json", *arguments), 2)["error"]
    assert error["kind"] == kind and words in error["message"]
    assert not model.requests


def test_a_failed_run_is_no_verdict(command, model, repo):
    repo.write("stats.py", BUGGY)
    model.enqueue(HttpError(400, "Unsupported request."))
    done = command("review")
    assert done.returncode == 2
    assert "Unsupported request." in done.stdout and "codex-workflow resume" in done.stdout


def test_a_plan_file_saved_the_windows_way(command, model, repo, tmp_path):
    repo.write("stats.py", BUGGY)
    plan = tmp_path / "plan.md"
    plan.write_text("# 计划\nAdd mean.\n", encoding="utf-16")
    done = command("review", "--plan", plan)
    assert done.returncode == 2 and "plan.md is not UTF-8" in done.stderr

    plan.write_text("# 计划\nAdd mean.\n", encoding="utf-8-sig", newline="\r\n")
    model.enqueue(review_answer())
    assert command("review", "--plan", plan).returncode == 0
    assert parsed(command("show", "--json"))["task"] == "# 计划\nAdd mean.\n"


@pytest.mark.real_codex
@pytest.mark.parametrize("how", INTERRUPTS)
def test_a_signal_stops_the_model_and_says_how_to_resume(begin, command, model, repo, how):
    repo.write("stats.py", BUGGY)
    hold = Hold()
    model.enqueue(hold, review_answer())
    child = begin("review")
    hold.arrived.wait()
    family = [each for each in psutil.Process(child.pid).children(True) if each.name() != "conhost.exe"]
    interrupt(child, how)
    _, said = child.communicate()
    assert child.returncode == 2 and "Traceback" not in said
    assert family and not any(process.is_running() for process in family)
    hold.closed.wait()

    advice = said.splitlines()[-1].partition("codex-workflow ")[2].split()
    view = parsed(command(*advice, "--json"))
    assert (advice[0], view["phase"], view["reviewCycles"]) == ("resume", "passed", 1)


def test_plan_asks_at_the_prompt_and_review_holds_the_work_to_it(command, model, repo):
    questions = [question(), question(id="Q2", question="Which name?", options=[])]
    model.enqueue(plan_answer(questions=questions), plan_answer(planMarkdown="Add mean()."))
    done = command("plan", "Add", "a mean", stdin="2\n平均\n")
    assert done.returncode == 0 and "Add mean()." in done.stdout
    assert "Which database?" in done.stderr and "2. PostgreSQL" in done.stderr
    assert "PostgreSQL" in model.requests[1].prompt and "平均" in model.requests[1].prompt
    assert "--new" in command("plan", "Something else").stderr

    repo.write("stats.py", BUGGY)
    model.enqueue(
        review_answer(criteria=statuses("unmet", "C1")), NO_CONFLICTS, review_answer(criteria=met("C1"))
    )
    assert "C1  unmet" in command("review").stdout
    assert parsed(command("review", "--again", "--json"))["mode"] == "planned"


def test_questions_wait_when_nobody_can_answer(command, model):
    model.enqueue(plan_answer(questions=[question()]), plan_answer())
    done = command("plan", "Add a store")
    assert done.returncode == 1 and "codex-workflow resume" in done.stdout
    assert "no plan yet" in command("review").stderr
    assert parsed(command("resume", "--answer", "Q1=Plain files", "--json"))["phase"] == "executing"
    assert "Plain files" in model.requests[1].prompt


def test_the_advice_after_a_subjects_review_goes_on_with_that_subject(command, model, repo):
    repo.write("src/stats.py", BUGGY)
    repo.write("other.py", "unrelated\n")
    repo.git("add", "-A")
    model.enqueue(objection(file="src/stats.py"), review_answer(earlierFindings=resolved("F1")))
    first = command("review", "--staged", "stats.py", cwd=repo.path / "src")
    assert first.returncode == 1 and "the staged changes, in src/stats.py" in first.stdout
    repo.write("src/stats.py", FIXED)
    repo.git("add", "-A")
    advised = re.search(r"After a fix: +codex-workflow (.*)", first.stdout)[1]
    view = parsed(command(*advised.split(), "--json"))
    assert (view["reviewCycles"], view["coverage"]["reviewed"]) == (2, ["src/stats.py"])


def test_commits_are_reviewed_one_after_another_beside_an_unfinished_loop(command, model, repo, fixing_id):
    commits = [repo.git("rev-parse", "HEAD"), repo.commit()]
    model.script = lambda request: objection()
    views = [parsed(command("review", "--commit", commit, "--json"), 1) for commit in commits]
    assert [view["coverage"]["reviewed"] for view in views] == [["README.md"], ["stats.py"]]
    assert parsed(command("review", "--commit", commits[0], "--json"), 1)["id"] == views[0]["id"]
    assert parsed(command("review", "--json"), 1)["id"] == fixing_id
