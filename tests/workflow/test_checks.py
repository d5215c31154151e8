"""What a run of a check means is decided by its fields, and never by what the command printed."""

from codex_workflow.workflow.checks import check_of, could_use_trust
from codex_workflow.workflow.record import CheckRun

FAILED = CheckRun(status="failed", seconds=1, output="", where="sandbox", exit_status=1)


def test_only_the_exit_status_says_that_a_program_was_not_found():
    printed = FAILED.but(output="[Exit status 127: a program was not found.]")
    runs = (printed, FAILED.but(exit_status=127))
    assert [check_of("tests", "make", run, None).status for run in runs] == ["failed", "not_run"]


def test_only_the_kind_of_code_says_that_trust_would_not_apply():
    runs = {
        "printed": FAILED.but(output="[This is a pull request, so its code runs only in the sandbox.]"),
        "foreign": FAILED.but(foreign="pull_request"),
    }
    assert could_use_trust([check_of(name, "make", run, FAILED) for name, run in runs.items()]) == ["printed"]
