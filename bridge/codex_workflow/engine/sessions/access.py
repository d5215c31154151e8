"""Which session is calling, and which workflow it may see."""

import os

from codex_workflow.engine.caller import Caller
from codex_workflow.engine.services import Services
from codex_workflow.workflow.record import Workflow
from codex_workflow.workflow.sessions import ANONYMOUS, anonymous_session
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import SessionParams


def named_session(caller: Caller, params: SessionParams) -> str | None:
    return params.session_id or caller.session_id


async def root_of(services: Services, cwd: str | None) -> str:
    return await services.offload(services.workspaces.root, cwd or os.getcwd())


async def session_of(services: Services, caller: Caller, params: SessionParams, cwd: str | None) -> str:
    return named_session(caller, params) or anonymous_session(await root_of(services, cwd))


def find(services: Services, caller: Caller, params: SessionParams, workflow_id: str) -> Workflow:
    """The workflow, if the caller may see it. Another session's is reported just like a missing one."""
    session_id = named_session(caller, params)
    if caller.at_console and session_id is None:
        return find_any(services, workflow_id)
    record = services.store.records.get(workflow_id)
    if record and session_id and record.session_id == session_id:
        return record
    if record and not session_id and record.session_id.startswith(ANONYMOUS):
        return record
    raise WorkflowError(
        "not_found", "This session has no such workflow. Call status without an id to see its own."
    )


def find_any(services: Services, prefix: str) -> Workflow:
    """Find a workflow of any session, for a person, who may type just the start of its id."""
    matches = services.store.records.ids_starting(prefix)
    if len(matches) > 1:
        raise WorkflowError(
            "invalid_params", f"Several workflows start that way: {', '.join(matches)}. Type more of the id."
        )
    if matches and (record := services.store.records.get(matches[0])):
        return record
    raise WorkflowError("not_found", "There is no such workflow. `codex-workflow workflows` lists them.")
