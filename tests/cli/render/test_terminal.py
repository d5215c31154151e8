"""What a person reads at the terminal."""

import re

import pytest

from codex_workflow.testing.answers import (
    met,
    plan_answer,
    question,
    reply_answer,
    resolved,
    review_answer,
    statuses,
)
from tests.support.commands import BUGGY, FIXED, NO_CONFLICTS, objection, on_terminal, parsed
from tests.support.limits import needs_terminal
from tests.support.reports import at

pytestmark = pytest.mark.memory_codex

TWO_CRITERIA = [{"id": "C1", "text": "It gives the mean."}, {"id": "C2", "text": "It exports CSV."}]


def hints(text):
    return re.findall(r"(?m):  +codex-workflow (.*)$", text)


@pytest.mark.real_codex
@needs_terminal
def test_nine_findings_end_in_one_screen_with_the_worst_by_the_verdict(command, model, repo, env):
    repo.write("stats.py", "".join(f"value_{n} = {n}\n" for n in range(1, 10)))
    severities = ["high", "critical", "low", "medium", "high", "low", "medium", "low", "high"]
    findings = [
        at(n, f"Fault {n} " + "with a long title " * (n == 5) * 6, severity=severity, body=f"Body {n}.")
        for n, severity in enumerate(severities, 1)
    ]
    model.enqueue(review_answer(findings=findings))
    _, written = on_terminal(["review"], env, repo.path)
    text = re.sub(r"\x1b\[[\d;?]*\w", "", written.rpartition("\x1b[2K")[2])
    rows = text.splitlines()
    verdict = next(n for n, row in enumerate(rows) if row.startswith("Result"))
    listed = [row[10:12] for row in rows[verdict - 10 : verdict - 1]]
    assert listed == ["F8", "F6", "F3", "F7", "F4", "F9", "F5", "F1", "F2"]
    assert len(rows) - (verdict - 10) < 24 and len(rows) < 50 and max(map(len, rows)) <= 80
    assert "Body 2." in text and "Body 3." not in text and hints(text)[0] == "show"
    assert "Body 3." in command("show").stdout


def test_a_draft_its_amendment_and_the_pass(command, model, repo):
    model.enqueue(plan_answer(criteria=TWO_CRITERIA, concerns=["It forgets the empty list."]))
    text = command("plan", "--draft", "-", stdin="# Add a mean\n").stdout
    assert text.index("It forgets the empty list.") < text.index("1. Make the change.")

    repo.write("stats.py", BUGGY)
    criteria = [*met("C1"), *statuses("unmet", "C2")]
    model.enqueue(objection() | {"criteria": criteria}, NO_CONFLICTS)
    assert "Focus     Edge cases\n" in command("review", "--focus", "Edge cases").stdout

    model.enqueue(plan_answer(questions=[question()]))
    assert "Which database?" in command("amend", "No CSV").stdout
    model.enqueue(plan_answer(planMarkdown="A shorter plan.", criteria=TWO_CRITERIA[:1]))
    text = command("resume", "--answer", "Q1=None").stdout
    assert "A shorter plan." in text and "C2  dropped  It exports CSV." in text
    assert "Blocking  F1" in text and "Result    Amended." in text
    assert "IndexError" not in text and "The change has defects." not in text

    repo.write("stats.py", FIXED)
    model.enqueue(review_answer(criteria=met("C1"), earlierFindings=resolved("F1")))
    done = command("review")
    assert done.returncode == 0 and "Amended   By a person, dropping C2: No CSV\n" in done.stdout
    assert "By a person, dropping C2: No CSV" in command("show", "--markdown").stdout


def test_an_agents_amendment_awaits_a_person(command, bridge, model, repo):
    session = {"sessionId": "agent"}
    model.enqueue(plan_answer(criteria=TWO_CRITERIA))
    key = bridge.call("workflow/start", task="Add a mean", cwd=str(repo.path), **session)["id"]
    repo.write("stats.py", BUGGY)
    model.enqueue(review_answer(criteria=[*met("C1"), *statuses("unmet", "C2")]))
    bridge.call("workflow/review", workflowId=key, implementationSummary="Done", **session)
    model.enqueue(plan_answer(criteria=TWO_CRITERIA[:1]))
    bridge.call("workflow/amend", workflowId=key, instruction="No CSV", **session)
    text = command("show").stdout
    assert (
        "Amended   By an agent: No CSV" in text and "Awaiting  An agent's amendment would remove C2." in text
    )
    assert hints(text)[:2] == ["waive C2", f"review --id {key}"]
    assert "Awaiting" not in command("waive", "C2").stdout


def test_a_report_asks_for_nothing(command, model, repo):
    repo.write("stats.py", BUGGY)
    model.enqueue(objection(), NO_CONFLICTS)
    done = command("review", "--report", "--task", "Add a mean", "stats.py")
    assert done.returncode == 1 and "Result    Report. 1 serious finding.\n" in done.stdout
    for text in (done.stdout, command("show").stdout, command("show", "--markdown").stdout):
        assert not re.search(r"(?i)\b(fix|block|round|waive|requested)", text)
    assert hints(done.stdout) == ['ask "Why F1?"']
    model.enqueue(reply_answer("Because."))
    assert command("ask", "Why F1?").stdout == "Because.\n"
    assert re.search(r"report +- +- .*Add a mean\n +Review of .*stats.py\n", command("workflows").stdout)


def test_hints_name_a_workflow_that_is_not_the_default(command, model, repo, tmp_path):
    repo.write("stats.py", BUGGY)
    model.enqueue(objection())
    key = parsed(command("review", "--json"), 1)["id"]
    assert hints(command("show").stdout) == [
        "review",
        'ask "Why F1?"',
        'review --dispute "F1=why"',
        "waive F1",
    ]
    assert all(key in hint for hint in hints(command("show", key, cwd=tmp_path).stdout))

    model.enqueue(objection())
    command("review", "--report", "--again")  # a command with no id now means the report
    _, ask, _, waive = hints(command("show", key).stdout)
    assert (ask, waive) == (f'ask --id {key} "Why F1?"', f"waive {key} F1")


def test_the_limit_holds_still(command, model, repo):
    for number in range(2):
        repo.write("stats.py", f"x = {number}\n")
        model.enqueue(review_answer())
        assert ", round 1 of 3\n" in command("review").stdout
    assert " 1/3 " in command("workflows").stdout
