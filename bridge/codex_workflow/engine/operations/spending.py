from codex_workflow.engine.caller import Caller
from codex_workflow.engine.runtime.supervisor import Supervisor
from codex_workflow_protocol.spending import Spending, SpendingParams


async def report(supervisor: Supervisor, caller: Caller, params: SpendingParams) -> Spending:
    raise NotImplementedError
