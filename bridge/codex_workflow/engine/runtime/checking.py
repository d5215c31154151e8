"""Runs the project's checks, each on a writable copy of its own, which is thrown away after it.

A check does not mark the job as begun; the first model turn does. The time that the checks take does not
count against the startup lease.
"""

from dataclasses import dataclass, field, replace

import trio

from codex_workflow.codex.values import Ending
from codex_workflow.engine.runtime.run import Run
from codex_workflow.engine.runtime.workplace import borrow_copy, sandbox_of
from codex_workflow.engine.services import Services, digest
from codex_workflow.review.checks import Output, latest_line, shown
from codex_workflow.settings import Settings
from codex_workflow.system.shell import run_unconfined
from codex_workflow.workflow.checks import check_of, with_run
from codex_workflow.workflow.jobs import CHECK_STEP
from codex_workflow.workflow.record import CheckRun
from codex_workflow.workspace.copy.slot import Copy, Side
from codex_workflow.workspace.masking.masker import masked_text
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Check

_LIVE_SECONDS = 1.0  # between two lines of a running check's output
_WAY_OUT = 'To run checks with no sandbox, put `checks_without_sandbox = "run"` in your own settings.'


@dataclass
class Trial:
    """One run of a command, on one side of a change."""

    services: Services
    settings: Settings
    root: str
    baseline: str
    content: str
    command: str
    side: Side = "content"
    _output: Output = field(default_factory=Output, init=False)
    _copy: Copy | None = field(default=None, init=False)

    @property
    def tree(self) -> str:
        return self.content if self.side == "content" else self.baseline

    @property
    def key(self) -> str:
        """Equal for trials that must give the same result, as far as we can tell."""
        rules = self.settings
        return digest(self.root, self.tree, self.command, rules.secrets, rules.readable, rules.check_seconds)

    async def run(self) -> CheckRun:
        services, settings = self.services, self.settings
        self._output.clear()
        async with borrow_copy(
            services, self.root, self.baseline, self.content, settings.secrets, self.side
        ) as copy:
            self._copy, began = copy, trio.current_time()
            ending = await self._execute(copy)
            seconds = round(trio.current_time() - began, 2)
        if ending.flaw:
            why = f"{ending.flaw} {_WAY_OUT}" if ending.unproven else ending.flaw
            return CheckRun(status="not_run", seconds=0, output=await services.offload(masked_text, why))
        output = await services.offload(shown, self._output.held, copy)
        if ending.status is None:
            output += f"\n[Stopped after {settings.check_seconds:g} s: the setting is check_seconds.]"
        elif ending.status:
            output += f"\n[Exit status {ending.status}.]"
        return CheckRun(
            status="passed" if ending.status == 0 else "failed", seconds=seconds, output=output.strip()
        )

    async def latest_line(self) -> str:
        return await self.services.offload(latest_line, self._output.held, self._copy) if self._copy else ""

    async def _execute(self, copy: Copy) -> Ending:
        seconds, sandbox = self.settings.check_seconds, replace(sandbox_of(copy), for_check=True)
        ending = await self.services.codex.run(sandbox, self.command, seconds, self._output.add)
        if not (ending.unproven and self.settings.checks_without_sandbox == "run"):
            return ending
        self._output.add(b"[This ran with no sandbox.]\n")
        with trio.move_on_after(seconds):
            variables = copy.dependencies.environment
            return Ending(await run_unconfined(self.command, copy.folder, variables, self._output.add))
        return Ending()


async def run_checks(run: Run, baseline: str) -> tuple[Check, ...]:
    """Run every check, even after one has failed, so that one round shows all that there is to fix."""
    record, checks = run.record, []
    for name, command in run.settings.checks.items():
        trial = Trial(
            run.services, run.settings, record.root, baseline, record.review_job.fingerprint, command
        )
        now, before = await _step(run, f"Check {name}", trial), None
        if now.status == "failed":
            before = await _step(run, f"Check {name}, on the baseline", replace(trial, side="baseline"))
        checks.append(check_of(name, await run.services.offload(masked_text, command), now, before))
    return tuple(checks)


async def _step(run: Run, label: str, trial: Trial) -> CheckRun:
    job, key = run.record.review_job, trial.key
    if CHECK_STEP + key in job.steps:
        return CheckRun.model_validate(job.steps[CHECK_STEP + key])
    result = (None if job.insists else _kept(run, trial)) or await _watched(run, label, trial)
    run.write(lambda record: with_run(record, key, result, len(trial.settings.checks)))
    return result


def _kept(run: Run, trial: Trial) -> CheckRun | None:
    """A stored run of this trial, from this workflow or from one whose verdict is on the same tree.

    The second case is common, because a pass is often the next change's baseline.
    """
    record = run.record
    holders = (record, *run.services.store.records.judged(record.site.repository, trial.tree))
    return next(filter(None, (holder.check_runs.get(trial.key) for holder in holders)), None)


async def _watched(run: Run, label: str, trial: Trial) -> CheckRun:
    async def show_output() -> None:
        last = ""
        while True:
            await trio.sleep(_LIVE_SECONDS)
            if (line := await trial.latest_line()) not in ("", last):
                run.report(f"{label}: {line[:300]}")
                last = line

    if not run.record.review_job.checking or run.record.error:
        run.write(lambda record: record.with_job(checking=True).but(error=None))
    run.report(f"{label}: running.")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(show_output)
        try:
            result = await trial.run()
        except WorkflowError as error:
            if error.kind != "codex_exited":
                raise
            run.report("Codex exited; starting it again.")
            result = await trial.run()
        nursery.cancel_scope.cancel()
    run.report(
        f"{label}: not run."
        if result.status == "not_run"
        else f"{label}: {result.status} in {result.seconds:.1f} s."
    )
    return result
