"""What the runs of the project's checks mean, and the findings that they raise."""

from collections.abc import Sequence

from codex_workflow.workflow.flags import BLANK_FLAG
from codex_workflow.workflow.jobs import CHECK_STEP, with_step
from codex_workflow.workflow.record import CheckRun, Ledger, Workflow
from codex_workflow_protocol.views import Check

_OUTPUT_QUOTED = 2000  # characters; the view's `checks` has more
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


def with_checks(ledger: Ledger, checks: Sequence[Check]) -> Ledger:
    """Raise or resolve the one finding that each check has.

    A waiver of it lasts for the whole workflow, or else each fix would need another.
    """
    entries = {entry.id: entry for entry in ledger.entries}
    known = {entry.cause: entry for entry in ledger.entries if entry.kind == "check"}
    unrun = {check.name: check.output for check in checks if check.status == "not_run"}
    for entry in ledger.failed_checks:
        if entry.cause in unrun:
            entries[entry.id] = entry.but(note=f"It was not run this time. {unrun[entry.cause]}")
        else:
            entries[entry.id] = entry.but(status="resolved", note="")
    for check in checks:
        old = known.get(check.name)
        if check.status == "failed" and not (old and old.status == "waived"):
            cut = "…" * (len(check.output) > _OUTPUT_QUOTED)
            entry = BLANK_FLAG.but(
                id=old.id if old else f"F{len(entries) + 1}",
                kind="check",
                title=f"The check `{check.name}` fails",
                body=f"$ {check.command}\n{cut}{check.output[-_OUTPUT_QUOTED:]}",
                place=None,
                cause=check.name,
            )
            entries[entry.id] = entry
    return ledger.but(entries=tuple(entries.values()))
