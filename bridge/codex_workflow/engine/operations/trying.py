from codex_workflow.engine.caller import Caller
from codex_workflow.engine.runtime.supervisor import Supervisor
from codex_workflow_protocol.trying import Tried, TryParams


async def try_checks(supervisor: Supervisor, caller: Caller, params: TryParams) -> Tried:
    raise NotImplementedError
