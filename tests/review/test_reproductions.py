"""A Reviewer's word that it reproduced a finding counts only if it names a command that ran."""

import json

import pytest

from codex_workflow.review.reproductions import reproductions
from codex_workflow.testing.answers import finding, review_answer
from codex_workflow.testing.model import Shell
from codex_workflow_protocol.answers import NewFinding
from codex_workflow_protocol.views import Reproduction
from tests.support.limits import needs_sandbox

PROBE = Reproduction(command='python - <<E\nprint(mean([]),  "a\\n")\nE', output="one\nZeroDivisionError\n")
OTHER = Reproduction(command="pytest -q", output="3 passed\n")


def checked(ran=(PROBE, OTHER), **claim):
    return reproductions([NewFinding(**finding(**{"support": "reproduced"} | claim))], ran).get(0)


@pytest.mark.parametrize(
    ("claim", "holds"),
    [
        ({"command": "mean([])", "output": "ZeroDivisionError"}, True),
        ({"command": "mean([])"}, True),
        ({"command": r"print(mean([]), \"a\\n\")"}, True),  # as it was written inside a script's string
        ({"command": "mean([1])", "output": "ZeroDivisionError"}, False),
        ({"command": "mean([])", "output": "IndexError"}, False),
        ({"command": "mean([])", "output": "3 passed"}, False),  # another command printed that
        ({"command": " '' ", "output": "ZeroDivisionError"}, False),
        ({}, False),
        ({"command": "mean([])", "support": "reasoned"}, False),
    ],
)
def test_the_named_command_must_have_run_and_printed_the_line(claim, holds):
    shown = checked(**claim)
    assert (shown and shown.command) == (PROBE.command if holds else None)


@pytest.mark.parametrize(
    ("script", "quoted", "holds"),
    [
        ("git diff", "git diff", False),
        ("cd src && git -C . --no-pager show HEAD:a.py 2>&1 | nl -ba | sed -n '1,9p'", "HEAD:a.py", False),
        ('echo "python a.py; fault"', "a.py", False),
        ("for f in a.py b.py; do LC_ALL=C /bin/cat $f; done", "a.py", False),
        ("cat <<'E'\npython a.py\nE", "python a.py", False),
        ("git diff; pytest -q", "git diff", False),
        ("git diff; pytest -q", "pytest -q", True),
        ("cat > t.py <<'E'\nmean([])\nE\npython t.py", "mean([])", True),
        ("echo 1 | ./cat", "echo 1 | ./cat", True),
        ('echo "$(sh a.sh)"', "sh a.sh", True),
        ("git apply fix.patch", "git apply", True),
    ],
)
def test_showing_a_file_or_a_text_reproduces_nothing(script, quoted, holds):
    assert (
        bool(checked([Reproduction(command=script, output="fault")], command=quoted, output="fault")) == holds
    )


def test_of_a_long_command_and_output_the_quoted_parts_are_kept():
    lines = [f"case {number} of the probe\n" for number in range(50_000)]
    long = Reproduction(command="".join(lines), output="".join(lines).replace("probe", "output"))
    shown = checked([long], command="case 20000 of", output="case 31000 of the output")
    assert "case 20000 of" in shown.command and "case 31000 of the output" in shown.output
    assert len(shown.command) + len(shown.output) < 6000 and shown.output.startswith("…")


@needs_sandbox
def test_show_has_the_command_and_its_output_and_reading_a_file_reproduces_nothing(command, repo, model):
    repo.write("a.sh", "echo $((6 * 9))\n")
    claims = [
        finding(title="Wrong", support="reproduced", command="sh a.sh", output="54"),
        finding(title="Again", support="reproduced", command="sh a.sh", output="it's done"),
        finding(title="Only read", support="reproduced", command="cat a.sh", output="6 * 9"),
        finding(title="Made up", support="reproduced", command="sh b.sh", output="54"),
    ]
    probe = 'sh a.sh; echo "it\'s done"'
    model.enqueue(Shell(probe), Shell("cat a.sh"), review_answer(findings=claims))
    found = json.loads(command("review", "--json").stdout)["findings"]
    assert [each["support"] for each in found] == ["reproduced", "reproduced", "reasoned", "reasoned"]
    assert found[0]["reproduction"] == {"command": probe, "output": "54\nit's done"}
    shown = command("show").stdout
    assert shown.count(f"Ran:     {probe}") == 1 and "Printed: 54" in shown and "the same command as" in shown
    assert f"```\n{probe}\n```" in command("show", "--markdown").stdout
