"""Runs the checks of one round. Each result is stored as a step of the job, and a pass is reused.

A check does not mark the job as begun; the first model turn does. The time that the checks take does not
count against `startup_seconds`.
"""

from collections.abc import Sequence
from dataclasses import replace

import trio

from codex_workflow.engine.runtime.run import Run
from codex_workflow.engine.runtime.trials import CheckedChange, Trial, Trials, open_trials
from codex_workflow.review.declared import due_checks, real_command
from codex_workflow.review.rules import why_not_mended
from codex_workflow.workflow.checks import UNREADABLE, check_of, with_run
from codex_workflow.workflow.jobs import CHECK_STEP
from codex_workflow.workflow.record import CheckRun
from codex_workflow.workspace.git.ancestry import fork_point
from codex_workflow.workspace.masking.masker import masked_text
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Check

_LIVE_SECONDS = 1.0  # between two lines of a running check's output


async def run_checks(run: Run, baseline: str) -> tuple[Check, ...]:
    """Run every check, even after one has failed, so that one round shows all that there is to fix."""
    if not run.settings.checks:
        return ()
    services, record, content = run.services, run.record, run.record.review_job.fingerprint
    due = await services.offload(
        due_checks, services.workspaces, services.settings, record, baseline, content
    )
    selection = record.work.selection
    if selection.first and selection.beside:
        baseline = await services.offload(_before_the_fork, run, selection.first, selection.beside)
    results: dict[str, Check] = {}

    async def check(trials: Trials, name: str, stored: str) -> None:
        if stored == UNREADABLE:
            results[name] = await services.offload(_unreadable, run, name)
            return
        trial = trials.of(
            name, await services.offload(real_command, services.workspaces, record, name, stored)
        )
        now, before = await _step(run, trials, trial, f"Check {name}"), None
        # A failed check also runs on the baseline, to show whether the change caused the failure. A trusted
        # check does not: it uses the user's services, where older code could undo a database's migrations.
        if now.status == "failed" and not trial.trusted:
            before = await _step(run, trials, replace(trial, tree=baseline), f"Check {name}, on the baseline")
        results[name] = check_of(name, await services.offload(masked_text, stored), now, before)

    change = CheckedChange(
        record.root,
        record.site.repository,
        baseline,
        content,
        record.rules.user_secrets,
        is_commit=bool(selection.commit),
        is_pull_request=bool(selection.pull_request),
    )
    async with open_trials(services, run.settings, change) as trials, trio.open_nursery() as nursery:
        for name, declared in due.items():
            nursery.start_soon(check, trials, name, declared.run)
    return tuple(results[name] for name in due)


def _before_the_fork(run: Run, first: str, beside: Sequence[str]) -> str:
    """The baseline of a merge has both of its sides, so a check that either broke would fail there too."""
    workspaces, root = run.services.workspaces, run.record.root
    return workspaces.commit_tree(root, fork_point(workspaces.repository(root), first, *beside))


def _unreadable(run: Run, name: str) -> Check:
    """The check that stands for what cannot be read of a broken settings file. It has nothing to run."""
    why = why_not_mended(run.services.workspaces, run.record.root, run.record.review_job.fingerprint)
    return Check(name=name, command=UNREADABLE, status="not_run", seconds=0, output=masked_text(why))


async def _step(run: Run, trials: Trials, trial: Trial, label: str) -> CheckRun:
    """A resumed job runs again what did not pass, since the cause may have been mended meanwhile."""
    job, key = run.record.review_job, trials.key(trial)
    if step := job.steps.get(CHECK_STEP + key):
        done = CheckRun.model_validate(step)
        if done.status == "passed":
            return done
    stored = None if job.insists else _stored_run(run, key, trial.tree)
    result = stored or await _run_with_progress(run, trials, trial, label)
    run.write(lambda record: with_run(record, key, result, len(run.settings.checks)))
    return result


def _stored_run(run: Run, key: str, tree: str) -> CheckRun | None:
    """A stored run, from this workflow or from one whose verdict is on the same tree.

    The second case is common, because a pass is often the next change's baseline.
    """
    record = run.record
    for workflow in (record, *run.services.store.records.judged(record.site.repository, tree)):
        if stored := workflow.check_runs.get(key):
            return stored
    return None


async def _run_with_progress(run: Run, trials: Trials, trial: Trial, label: str) -> CheckRun:
    async def show_output() -> None:
        last = ""
        while True:
            await trio.sleep(_LIVE_SECONDS)
            if (line := await trials.latest_line(trial)) not in ("", last):
                run.report(f"{label}: {line[:300]}")
                last = line

    if not run.record.review_job.checking or run.record.error:
        run.write(lambda record: record.with_job(checking=True).but(error=None))
    run.report(f"{label}: running.")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(show_output)
        try:
            result = await trials.run(trial)
        except WorkflowError as error:
            if error.kind != "codex_exited":
                raise
            run.report("Codex exited; starting it again.")
            result = await trials.run(trial)
        nursery.cancel_scope.cancel()
    run.report(
        f"{label}: not run."
        if result.status == "not_run"
        else f"{label}: {result.status} in {result.seconds:.1f} s."
    )
    return result
