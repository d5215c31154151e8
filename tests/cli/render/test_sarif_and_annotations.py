"""SARIF and annotations, which programs read."""

import re
from urllib.parse import unquote

import pytest

from codex_workflow.testing.answers import finding, plan_answer, resolved, review_answer, statuses
from codex_workflow.testing.replies import HttpError
from tests.support.commands import BUGGY, NO_CONFLICTS
from tests.support.reports import at, sarif_run

pytestmark = pytest.mark.memory_codex

TWINS = "def a():\n    return None\n\n\ndef b():\n    return None\n"


def results(command):
    return {r["properties"]["id"]: r for r in sarif_run(command("show", "--sarif").stdout)["results"]}


def fingerprints(command):
    return {key: r["partialFingerprints"]["primaryLocationLineHash"] for key, r in results(command).items()}


def place(result):
    (where,) = (location["physicalLocation"] for location in result["locations"])
    return where["artifactLocation"]["uri"], where["region"]["startLine"]


def test_fingerprints_follow_the_fault(command, model, repo, env, tmp_path):
    repo.write("stats.py", BUGGY + TWINS)
    first = [at(2, "Divides by zero"), at(4, "No result from a"), at(8, "No result from b")]
    model.enqueue(review_answer(findings=[*first, finding(title="No docs"), finding(title="No log")]))
    command("review")
    before = fingerprints(command)
    assert len(set(before.values())) == 5

    repo.write("stats.py", "import os\n" + BUGGY + TWINS)
    model.enqueue(
        review_answer(verdict="changes_requested", earlierFindings=[*resolved("F2"), *statuses("open", "F1")])
    )
    command("review")
    command("waive", "F1")
    assert fingerprints(command) == {key: value for key, value in before.items() if key != "F2"}

    env["CODEX_WORKFLOW_HOME"] = str(tmp_path / "another run")
    repo.write("stats.py", "\n\n" + TWINS + BUGGY.replace("    ", "\t"))
    again = [at(8, "b is a stub"), at(10, "Empty input", severity="low"), at(4, "a is a stub"), at(9, "New")]
    model.enqueue(review_answer(findings=again))
    command("review", "--report")
    after = fingerprints(command)
    assert [after["F2"], after["F3"], after["F1"]] == [before["F1"], before["F2"], before["F3"]]
    assert after["F4"] not in before.values()


def test_places_levels_criteria_and_waivers(command, model, repo):
    model.enqueue(plan_answer())
    command("plan", "Add a mean")
    name = "my src/50%, 统计#.py"
    repo.write(name, BUGGY)
    body = "See [this](x) {0}\n::add-mask::a\r\n##[error]b 100%0A"
    findings = [
        at(2, "Crash", file=name, body=body),
        at(1, "Elsewhere", file="../outside.py", severity="medium"),
        finding(title="Nowhere", severity="low"),
        at(1, "Known", file=name),
    ]
    model.enqueue(review_answer(findings=findings, criteria=statuses("unmet", "C1")), NO_CONFLICTS)
    command("review")
    command("waive", "F4", "--note", "It is meant")

    found = results(command)
    assert {key: (r["level"], *place(r)) for key, r in found.items() if key != "F4"} == {
        "F1": ("error", "my%20src/50%25%2C%20%E7%BB%9F%E8%AE%A1%23.py", 2),
        "C1": ("error", ".", 1),
        "F2": ("warning", ".", 1),
        "F3": ("note", ".", 1),
    }
    assert "See \\[this\\](x) {{0}}" in found["F1"]["message"]["text"]
    waivers = {key: s["justification"] for key, r in found.items() for s in r["suppressions"]}
    assert waivers == {"F4": "It is meant"}

    rows = command("show", "--annotations").stdout.splitlines()
    commands = [re.fullmatch(r"::(\w+) ([^:]*)::(.*)", row).groups() for row in rows]
    assert [level for level, _, _ in commands] == ["error", "error", "warning", "notice"]
    _, properties, message = commands[0]
    assert [unquote(pair) for pair in properties.split(",")] == [
        f"file={name}",
        "line=2",
        "title=Codex F1 (high)",
    ]
    assert unquote(message) == "Crash\n\n" + body.replace("\r", "")
    assert "file=" not in commands[2][1] and "../outside.py:1" in commands[2][2]


def test_only_a_verdict_that_stands_is_a_success(command, model, repo):
    def succeeded():
        run, annotations = (
            sarif_run(command("show", "--sarif").stdout),
            command("show", "--annotations").stdout,
        )
        (invocation,) = run["invocations"]
        success = invocation["executionSuccessful"]
        assert run["results"] == [] and bool(invocation["toolExecutionNotifications"]) != success
        assert (
            annotations == "" if success else annotations.startswith("::error title=Codex gave no verdict::")
        )
        return success

    repo.write("stats.py", BUGGY)
    model.enqueue(HttpError(400), review_answer())
    assert command("review", "--report").returncode == 2 and not succeeded()
    assert command("review", "--report").returncode == 0 and succeeded()
    repo.write("stats.py", "x = 1\n")
    assert not succeeded()
    assert command("show", "--sarif", "--markdown").returncode == 2
