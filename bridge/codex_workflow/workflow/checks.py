"""What the runs of the project's checks mean, and the findings that they raise.

A check that has not passed blocks. A finding never contains a check's output, because findings go into
prompts and a check can print real credentials. `with_outputs` adds the output when a caller is shown them.
"""

import shlex
from collections.abc import Sequence

from codex_workflow.workflow.flags import BLANK_FLAG
from codex_workflow.workflow.jobs import CHECK_STEP, with_step
from codex_workflow.workflow.record import CheckRun, Entry, Ledger, Workflow
from codex_workflow_protocol.views import Check

NOT_FOUND = 127  # the shell's exit status for a program that it cannot find
# In place of a command, for the check that stands for all that cannot be read of a broken settings file.
UNREADABLE = "(the settings that cannot be read)"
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
    """Combine a check's run on the content (`now`) with its run on the baseline (`before`).

    The baseline is run only after a failure, to learn whether the change is to blame.
    """
    check = Check(name=name, command=command, **now.model_dump(by_alias=False, exclude={"exit_status"}))
    if before and before.status == "passed":
        return check
    if now.exit_status == NOT_FOUND:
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

    A waiver of a check lasts for the whole workflow, or else each fix would need a new waiver. There is one
    exception. If a person waived the check because it failed on the baseline too, or could not run, and the
    change itself now makes it fail, the finding opens again.
    """
    entries = {entry.id: entry for entry in ledger.entries}
    entries |= {entry.id: entry.but(status="resolved", note="") for entry in ledger.open_checks}
    known = {entry.cause: entry for entry in ledger.entries if entry.kind == "check"}
    for check in checks:
        if check.status == "passed" or check.skipped:
            continue
        old, title = known.get(check.name), _TITLES[check.status].format(check.name)
        is_waived = old is not None and old.status == "waived"
        fails_for_a_new_reason = old is not None and old.title != title and check.status == "failed"
        if not is_waived or fails_for_a_new_reason:
            key = old.id if old else f"F{len(entries) + 1}"
            entries[key] = BLANK_FLAG.but(
                id=key, kind="check", title=title, body=_advice(check), place=None, cause=check.name
            )
    return ledger.but(entries=tuple(entries.values()))


def ends_the_round(ledger: Ledger, checks: Sequence[Check]) -> bool:
    """Whether the change has made a check fail. Then the round ends before a model is paid to read it."""
    return any(check.status == "failed" and check.name in _causes(ledger) for check in checks)


def could_use_trust(checks: Sequence[Check]) -> list[str]:
    """The names of the checks that might pass if a person let them run outside the sandbox."""
    unclear = (
        check for check in checks if check.status in ("failed_before", "not_run") and not check.skipped
    )
    runnable = (check for check in unclear if check.command != UNREADABLE)
    return [check.name for check in runnable if is_confined(check) and not check.foreign]


def with_outputs(entries: Sequence[Entry], checks: Sequence[Check]) -> tuple[Entry, ...]:
    """The findings, with each check's command and output put in front of its finding's body."""
    by_name = {check.name: check for check in checks if check.status != "passed"}

    def shown(entry: Entry) -> Entry:
        if not (entry.kind == "check" and (check := by_name.get(entry.cause or ""))):
            return entry
        output = check.output
        if len(output) > _OUTPUT_QUOTED:
            output = "…" + output[-_OUTPUT_QUOTED:]
        run = output if check.command == UNREADABLE else f"$ {check.command}\n{output}"
        return entry if entry.body.startswith(run) else entry.but(body=f"{run}\n\n{entry.body}")

    return tuple(map(shown, entries))


def _causes(ledger: Ledger) -> set[str | None]:
    return {entry.cause for entry in ledger.open_checks}


def is_confined(check: Check) -> bool:
    return check.where in (None, "sandbox")


def _advice(check: Check) -> str:
    if check.command == UNREADABLE:
        return (
            "What cannot be read may be a check or a stricter rule. Mend the file as part of this change, "
            "and review again. Otherwise a person must waive this."
        )
    trust = f"a person can let it run outside the sandbox: codex-workflow trust {shlex.quote(check.name)}"
    if check.foreign == "commits":
        trust = (
            f"check the commits out, with nothing else changed or staged. If it is not yet trusted, {trust}"
        )
    if check.status == "failed":
        if check.where == "sandbox":  # it did not fail on the baseline, so the change is to blame
            return "Fix the change. If it is meant to alter the check itself, a person can waive this."
        return "Make the check pass. If it failed before this change too, a person can waive it."
    if check.foreign == "pull_request":
        return (
            "If it needs what the sandbox lacks, leave it to the project's own CI. A person can waive this."
        )
    if not is_confined(check):
        return "Fix the cause shown in its output, and review again. Otherwise a person must waive it."
    if check.status == "not_run":
        return f"If it runs in your own shell, {trust}"
    return (
        "If it fails in your own shell too, fix that first or have a person waive it. If it passes there, "
        f"it needs what the sandbox lacks, such as a database, the network or `.env`. Then {trust}"
    )
