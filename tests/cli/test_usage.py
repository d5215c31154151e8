"""`usage`, and the login that a first review offers."""

import json
import sys
from datetime import date

import pytest

from codex_workflow.testing.answers import finding, plan_answer, reply_answer, review_answer
from tests.support.commands import on_terminal
from tests.support.git import Repo
from tests.support.limits import WINDOWS
from tests.support.openai_service import API_KEY


def test_tokens_add_up_by_project_and_model_and_outlive_their_workflows(command, repo, model, tmp_path):
    began, other = date.today().isoformat(), Repo.create(tmp_path / "other")
    repo.write("a.py", "a = 1\n")
    model.enqueue(review_answer(findings=[finding()]), reply_answer(), plan_answer())
    command("review", "--model", "gpt-5.5")
    command("ask", "Why?")
    ours = json.loads(command("show", "--json").stdout)["workflow"]
    theirs = json.loads(command("plan", "Add paging", "--json", cwd=other.path).stdout)
    command("cancel")
    assert command("prune", "--older-than", "0", "--commit").returncode == 0
    report = json.loads(command("usage", "--json").stdout)
    assert report["allowances"] == [] and all(row["day"] >= began for row in report["spent"])
    for view, project in ((ours, repo), (theirs, other)):
        rows = [row for row in report["spent"] if row["project"] == str(project.path)]
        assert {row["model"] for row in rows} == {view["model"]}
        for count in ("inputTokens", "cachedInputTokens", "outputTokens"):
            assert sum(row[count] for row in rows) == view["usage"][count]
    page = command("usage", "--here").stdout
    assert "gpt-5.5" in page and theirs["model"] not in page and f"{ours['usage']['inputTokens']:,}" in page


def test_the_allowance_of_a_plan_is_shown_and_its_absence_is_no_error(command, machine):
    machine.log_in("plus")
    assert "58% of the plan's allowance for 5 hours, until 2033-05-1" in command("usage").stdout
    machine.service.allowance = None
    done = command("usage")
    assert done.returncode == 0 and "could not be read" in done.stdout and "No tokens" in done.stdout


@pytest.mark.skipif(WINDOWS, reason="needs a pseudo-terminal")
def test_a_first_review_offers_to_log_in_and_then_goes_on(machine, repo, model, tmp_path):
    """The real Codex logs in with a key here, since its default way needs a browser."""
    wrapper = tmp_path / "codex.py"
    wrapper.write_text(
        "import os, subprocess, sys\n"
        "from codex_cli_bin import bundled_codex_path as codex\n"
        "if sys.argv[1:] == ['login']:\n"
        "    arguments = [codex(), 'login', '--with-api-key']\n"
        f"    sys.exit(subprocess.run(arguments, input={API_KEY.encode()}).returncode)\n"
        "os.execv(codex(), [codex(), *sys.argv[1:]])\n"
    )
    machine.env["CODEX_WORKFLOW_CODEX_COMMAND"] = json.dumps([sys.executable, str(wrapper)])
    repo.write("a.py", "a = 1\n")
    model.enqueue(review_answer())
    code, screen = on_terminal(["review"], machine.env, repo.path, typed=b"n\n")
    assert code == 2 and "Log in now?" in screen and not model.requests
    code, screen = on_terminal(["review"], machine.env, repo.path, typed=b"\n")
    assert code == 0 and "Passed" in screen
