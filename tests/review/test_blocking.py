"""What blocks: the `block_at` setting, test gaps, and what the Reviewer is told of earlier waivers."""

import json

import pytest

from codex_workflow.testing.answers import finding, review_answer

pytestmark = pytest.mark.memory_codex

SEVERITIES = ("critical", "high", "medium", "low")


def reviewed(command, model, answer, *flags):
    model.enqueue(answer)
    done = command("review", "--json", *flags)
    return done.returncode, json.loads(done.stdout)


@pytest.mark.parametrize(
    ("block_at", "blocking"),
    [
        (None, ["critical", "high", "claimed critical", "claimed high", "claimed medium"]),
        ("high", ["critical", "high", "claimed critical", "claimed high"]),
        ("low", ["critical", "high", *(f"claimed {severity}" for severity in SEVERITIES)]),
    ],
)
def test_nothing_milder_than_block_at_blocks(block_at, blocking, command, repo, model):
    if block_at:
        repo.write(".codex-workflow.toml", f'block_at = "{block_at}"\n')
        repo.commit()
    repo.write("a.py", "x = 1\n")
    found = [
        finding(title=f"{'claimed ' * claimed}{severity}", severity=severity, blocking=claimed)
        for claimed in (False, True)
        for severity in SEVERITIES
    ]
    _, view = reviewed(command, model, review_answer(findings=found))
    assert [each["title"] for each in view["findings"] if each["blocking"]] == blocking
    assert ("for low findings too" in model.requests[0].prompt) == (block_at == "low")
    assert any("`block_at` is high" in notice for notice in view["notices"]) == (block_at == "high")


@pytest.mark.real_codex
def test_no_setting_lets_a_high_finding_through(command, repo, env):
    env["CODEX_WORKFLOW_BLOCK_AT"] = "critical"
    repo.write("a.py", "x = 1\n")
    done = command("review")
    assert done.returncode == 2 and "block_at" in done.stdout + done.stderr


def test_a_change_cannot_raise_block_at_for_its_own_review(command, repo, model):
    repo.write(".codex-workflow.toml", 'block_at = "high"\n')
    claimed = finding(severity="medium", blocking=True)
    assert reviewed(command, model, review_answer(findings=[claimed]))[0] == 1


def test_a_test_gap_that_does_not_block_is_listed_apart_and_needs_no_decision(command, repo, model):
    repo.write("a.py", "x = 1\n")
    code, view = reviewed(command, model, review_answer(testGaps=["The empty list"]))
    assert (code, view["phase"], view["findings"]) == (0, "passed", [])
    assert view["latestReview"]["testGaps"] == ["The empty list"]
    assert "Untested  The empty list" in command("show").stdout
    assert "- The empty list" in command("show", "--markdown").stdout


def test_a_test_gap_that_blocks_is_a_finding(command, repo, model):
    repo.write("a.py", "x = 1\n")
    model.enqueue(review_answer(testGaps=["The empty list"], verdict="changes_requested"))
    code, view = reviewed(command, model, {"conflicts": []}, "--task", "Add it, with tests.")
    assert (code, [each["kind"] for each in view["findings"]]) == (1, ["test_gap"])
    assert view["latestReview"]["testGaps"] == []


def test_the_reviewer_is_told_the_latest_waivers_in_the_changed_files_once(command, repo, model):
    places = [("a.py", line) for line in range(1, 8)] + [("b.py", 1)]
    for name in ("a.py", "b.py"):
        repo.write(name, "".join(f"{name[0]}_{line} = risky({line})\n" for line in range(1, 8)))
    found = [finding(title=f"Risk at {file} {line}", file=file, line=line) for file, line in places]
    _, view = reviewed(command, model, review_answer(findings=found))
    for number in range(1, 9):
        waived = command("waive", view["id"], f"F{number}", "--note", f"Reason {number}. " + "More. " * 500)
        assert waived.returncode in (0, 1), waived.stderr
    repo.write("a.py", "rewritten = 1\n")
    repo.commit()
    repo.write("a.py", "rewritten = risky(9)\n")
    code, view = reviewed(command, model, review_answer(findings=[finding(file="a.py", line=1)]))
    told = model.requests[-1].prompt.partition("# What a person has waived")[2].partition("\n# ")[0]
    assert "Risk at a.py 7\nReason 7." in told and "a.py 2" not in told and "b.py" not in told
    assert len(told) < 2500 and (code, len(view["findings"])) == (1, 1)
    repo.write("a.py", "rewritten = 2\n")
    reviewed(command, model, review_answer())
    assert "has waived" not in model.requests[-1].prompt
