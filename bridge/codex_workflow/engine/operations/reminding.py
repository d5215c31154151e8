"""What a host's plugin asks when a turn starts or stops, or after a compaction.

Hooks get the same answers from `instant.py`.
"""

import os

from codex_workflow.engine.caller import Caller
from codex_workflow.engine.runtime.supervisor import Supervisor
from codex_workflow.engine.sessions import access
from codex_workflow.engine.sessions.turns import Starting, Stopping
from codex_workflow.store.recaps import unfinished_work
from codex_workflow.workflow.recap import recap_text
from codex_workflow_protocol.params import SessionParams, TurnParams, TurnStoppingParams
from codex_workflow_protocol.views import Nudge


async def turn_starting(supervisor: Supervisor, caller: Caller, params: TurnParams) -> Nudge:
    services = supervisor.services
    session_id = await access.session_of(services, caller, params, params.cwd)
    starting = Starting(services.store.db, session_id, params.agent_id, params.cwd or os.getcwd())
    if starting.has_work:
        await services.offload(starting.look, services.workspaces, services.store.now())
    return Nudge(text=starting.conclude())


async def turn_stopping(supervisor: Supervisor, caller: Caller, params: TurnStoppingParams) -> Nudge:
    services = supervisor.services
    session_id = await access.session_of(services, caller, params, params.cwd)
    turn_id = None if params.turn_id is None else str(params.turn_id)
    stopping = Stopping(services.store.db, session_id, params.agent_id, turn_id, params.cwd)
    if stopping.has_work:
        await services.offload(stopping.look, services.workspaces)
    return Nudge(text=stopping.conclude())


async def recap(supervisor: Supervisor, caller: Caller, params: SessionParams) -> Nudge:
    services = supervisor.services
    session_id = await access.session_of(services, caller, params, None)
    return Nudge(text=recap_text(unfinished_work(services.store.db, session_id, params.agent_id)))
