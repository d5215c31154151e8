"""What the runs of the project's checks mean, and the findings that they raise.

A check that has not passed blocks. A finding never holds a check's output, since findings go into prompts
and a check sees real credentials. `with_outputs` adds it for a caller.
"""

import shlex
from collections.abc import Sequence

from codex_workflow.workflow.flags import BLANK_FLAG
from codex_workflow.workflow.jobs import CHECK_STEP, with_step
from codex_workflow.workflow.record import CheckRun, Entry, Ledger, Workflow
from codex_workflow_protocol.views import Check

NOT_FOUND = "[Exit status 127: a program was not found.]"
NOT_YOURS = "[These commits are not your files or your index, so trust does not apply to them.]"
A_STRANGERS = "[This is a pull request, so its code runs only in the sandbox.]"
_OUTPUT_QUOTED = 2000  # characters; the view's `checks` has more
_RUNS_KEPT = 4  # runs for each check: one on the baseline, and those on the latest few contents
_WORDS = {
    "passed": "passed",
    "failed": "failed",
    "failed_before": "failed, as on the baseline",
    "not_run": "was not run",
}
_PLACES = {"folder": " in your folder", "copy": " outside the sandbox"}
_TITLES = {
    "failed": "The check `{}` fails",
    "failed_before": "The check `{}` fails, with or without this change",
    "not_run": "The check `{}` could not run here",
}


def check_of(name: str, command: str, now: CheckRun, before: CheckRun | None) -> Check:
    """`before` is the run on the baseline, which is made only after a failure."""
    check = Check(name=name, command=command, **dict(now))
    if before and before.status == "passed":
        return check
    if now.output.endswith(NOT_FOUND):
        return check.but(status="not_run")
    if before and before.status == "failed":
        return check.but(status="failed_before", baseline_output=before.output)
    return check


def with_run(record: Workflow, key: str, run: CheckRun, checks: int) -> Workflow:
    """Store a check's run as a step of the job. Later rounds can reuse it too, if it passed."""
    others = [pair for pair in record.check_runs.items() if pair[0] != key]
    kept = [*others, (key, run)] if run.status == "passed" else others
    return with_step(record, CHECK_STEP + key, run).but(check_runs=dict(kept[-_RUNS_KEPT * checks :]))


def checks_text(checks: Sequence[Check]) -> str:
    return "; ".join(f"{check.name} {_outcome(check)}" for check in checks)


def _outcome(check: Check) -> str:
    place = _PLACES.get(check.where or "", "") if check.status in ("passed", "failed") else ""
    return _WORDS[check.status] + place


def with_checks(ledger: Ledger, checks: Sequence[Check]) -> Ledger:
    """Raise or resolve the one finding that each check has.

    A waiver lasts for the workflow, or else each fix would need another. But one that was given because the
    check was red before, or could not run, does not excuse a failure that the change is known to cause.
    """
    entries = {entry.id: entry for entry in ledger.entries}
    entries |= {entry.id: entry.but(status="resolved", note="") for entry in ledger.open_checks}
    known = {entry.cause: entry for entry in ledger.entries if entry.kind == "check"}
    for check in checks:
        if check.status == "passed" or check.skipped:
            continue
        old, title = known.get(check.name), _TITLES[check.status].format(check.name)
        if not (old and old.status == "waived" and (old.title == title or check.status != "failed")):
            key = old.id if old else f"F{len(entries) + 1}"
            entries[key] = BLANK_FLAG.but(
                id=key, kind="check", title=title, body=_way_out(check), place=None, cause=check.name
            )
    return ledger.but(entries=tuple(entries.values()))


def ends_the_round(ledger: Ledger, checks: Sequence[Check]) -> bool:
    """Whether a check has failed by the change's own fault, so that no model is paid to read it yet."""
    return any(check.status == "failed" and check.name in _causes(ledger) for check in checks)


def could_use_trust(checks: Sequence[Check]) -> list[str]:
    """The names of the checks that the sandbox, or the lack of one, may be to blame for."""
    unclear = (
        check for check in checks if check.status in ("failed_before", "not_run") and not check.skipped
    )
    own = (check for check in unclear if NOT_YOURS not in check.output and A_STRANGERS not in check.output)
    return [check.name for check in own if is_confined(check)]


def with_outputs(entries: Sequence[Entry], checks: Sequence[Check]) -> tuple[Entry, ...]:
    """The findings as a caller is shown them."""
    by_name = {check.name: check for check in checks if check.status != "passed"}

    def shown(entry: Entry) -> Entry:
        if not (entry.kind == "check" and (check := by_name.get(entry.cause or ""))):
            return entry
        output = "…" * (len(check.output) > _OUTPUT_QUOTED) + check.output[-_OUTPUT_QUOTED:]
        run = f"$ {check.command}\n{output}"
        return entry if entry.body.startswith(run) else entry.but(body=f"{run}\n\n{entry.body}")

    return tuple(map(shown, entries))


def _causes(ledger: Ledger) -> set[str | None]:
    return {entry.cause for entry in ledger.open_checks}


def is_confined(check: Check) -> bool:
    return check.where in (None, "sandbox")


def _way_out(check: Check) -> str:
    trust = f"a person can let it run outside the sandbox: codex-workflow trust {shlex.quote(check.name)}"
    if NOT_YOURS in check.output:
        trust = (
            f"check the commits out, with nothing else changed or staged. If it is not yet trusted, {trust}"
        )
    if check.status == "failed":
        is_known = check.where == "sandbox"
        return (
            "Fix the change. If it is meant to alter the check itself, a person can waive this."
            if is_known
            else "Fix it. If it was red before this change, a person can waive it."
        )
    if A_STRANGERS in check.output:
        return (
            "If it needs what the sandbox lacks, leave it to the project's own CI. A person can waive this."
        )
    if not is_confined(check):
        return "Mend what it needs, and review again. Otherwise a person must waive it."
    if check.status == "not_run":
        return f"If it runs in your own shell, {trust}"
    return (
        "If it fails in your own shell too, mend that first or have a person waive it. If it passes there, "
        f"it needs what the sandbox lacks, such as a database, the network or `.env`. Then {trust}"
    )
