"""`usage`: what has been spent, and what Codex says is left."""

from collections.abc import Iterator

from codex_workflow.codex.values import Json
from codex_workflow.engine.caller import Caller
from codex_workflow.engine.operations import continuing
from codex_workflow.engine.runtime.conversation import preference_of
from codex_workflow.engine.runtime.supervisor import Supervisor
from codex_workflow.workflow.record import timestamp
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.spending import Allowance, Spending, SpendingParams


async def report(supervisor: Supervisor, caller: Caller, params: SpendingParams) -> Spending:
    services, limits, notice = supervisor.services, None, None
    repository = params.cwd and (await continuing.place_of(services, params.cwd)).repository
    try:
        if not params.offline:
            limits = await services.codex.rate_limits(preference_of(services.settings, "reviewer"))
    except WorkflowError as error:  # what was spent is still worth showing
        notice = f"The allowance could not be read. {error.message}"
    return Spending(
        spent=tuple(services.store.usage.by_day(params.days, repository)),
        allowances=tuple(_allowances((limits or {}).get("rateLimits") or {})),
        notice=notice,
    )


def _allowances(limits: Json) -> Iterator[Allowance]:
    for window in filter(None, map(limits.get, ("primary", "secondary"))):
        yield Allowance(
            minutes=window.get("windowDurationMins"),
            percent_left=max(100 - round(window["usedPercent"]), 0),
            resets_at=timestamp(window["resetsAt"]) if window.get("resetsAt") else None,
        )
