"""Runs commands on the working files as a review would run checks, for `init` and `doctor`."""

from collections.abc import Mapping
from dataclasses import replace

import trio

from codex_workflow.engine.caller import Caller
from codex_workflow.engine.runtime.pipeline import users_rules
from codex_workflow.engine.runtime.supervisor import Supervisor
from codex_workflow.engine.runtime.trials import CheckedChange, Trials, open_trials
from codex_workflow.engine.services import Services
from codex_workflow.review.rules import project_settings
from codex_workflow.workflow.checks import check_of
from codex_workflow.workspace.masking.masker import masked_text
from codex_workflow_protocol.errors import sole_cause
from codex_workflow_protocol.trying import Tried, TryParams
from codex_workflow_protocol.views import Check, ChildEvent


async def try_checks(supervisor: Supervisor, caller: Caller, params: TryParams) -> Tried:
    if params.as_trusted:
        caller.require_person("let checks run outside the sandbox")
    checks = await tried(supervisor.services, caller, params.cwd, params.checks, params.as_trusted)
    return Tried(checks=checks)


async def tried(
    services: Services, caller: Caller, cwd: str, commands: Mapping[str, str], as_trusted: bool = False
) -> tuple[Check, ...]:
    workspaces = services.workspaces
    root, repository, *_ = await services.offload(workspaces.project_at, cwd)
    project = await services.offload(project_settings, workspaces, root, None)
    closed = (await users_rules(services, root))["user_secrets"]
    settings = services.settings.under(project).under({"secret_patterns": closed})
    baseline = await services.offload(workspaces.base, root, None)
    content = await services.offload(workspaces.snapshot, root, settings.secrets)
    results: dict[str, Check] = {}

    async def run(trials: Trials, name: str, command: str) -> None:
        shown, trial = await services.offload(masked_text, command), trials.of(name, command)
        _tell(caller, f"Check {name}: running {shown}")
        result = await trials.run(replace(trial, trusted=True) if as_trusted else trial)
        check = results[name] = check_of(name, shown, result, None)
        _tell(caller, f"Check {name}: {check.status.replace('_', ' ')} after {check.seconds:.1f} s.")

    change = CheckedChange(root, repository, baseline, content, closed)
    try:
        async with open_trials(services, settings, change) as trials, trio.open_nursery() as nursery:
            for name, command in commands.items():
                nursery.start_soon(run, trials, name, command)
    except ExceptionGroup as group:
        raise sole_cause(group) from None
    return tuple(results[name] for name in commands)


def _tell(caller: Caller, text: str) -> None:
    """The event belongs to no workflow, so its ids are empty."""
    if caller.on_event:
        caller.on_event(
            ChildEvent(
                workflow_id="", session_id="", child_id="", role="reviewer", type="activity", text=text
            )
        )
