"""What the runs of the project's checks mean. flags.py turns a failure into a finding."""

from collections.abc import Sequence

from codex_workflow.workflow.jobs import CHECK_STEP, with_step
from codex_workflow.workflow.record import CheckRun, Workflow
from codex_workflow_protocol.views import Check

_RUNS_KEPT = 4  # runs for each check: one on the baseline, and those on the latest few contents
_WORDS = {
    "passed": "passed",
    "failed": "failed",
    "failed_before": "failed, as on the baseline",
    "not_run": "was not run",
}


def check_of(name: str, command: str, now: CheckRun, before: CheckRun | None) -> Check:
    """`before` is the run on the baseline, which is made only after a failure."""
    check = Check(name=name, command=command, **dict(now))
    if before and before.status == "failed":
        return check.but(status="failed_before", baseline_output=before.output)
    return check


def with_run(record: Workflow, key: str, run: CheckRun, checks: int) -> Workflow:
    """Store a check's run as a step of the job. Later rounds can reuse it too, unless nothing ran."""
    others = [pair for pair in record.check_runs.items() if pair[0] != key]
    kept = others if run.status == "not_run" else [*others, (key, run)]
    return with_step(record, CHECK_STEP + key, run).but(check_runs=dict(kept[-_RUNS_KEPT * checks :]))


def checks_text(checks: Sequence[Check]) -> str:
    return "; ".join(f"{check.name} {_WORDS[check.status]}" for check in checks)
