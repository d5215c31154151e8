"""The Codex-led flow: a Codex task hands a plan to a live session, and waits for the outcome."""

import trio

from codex_workflow.engine.caller import Caller
from codex_workflow.engine.operations import continuing
from codex_workflow.engine.operations.founding import found_planned
from codex_workflow.engine.presenting import present
from codex_workflow.engine.runtime.supervisor import Supervisor, deadline_of, until_settled
from codex_workflow.engine.services import Services, digest
from codex_workflow.engine.sessions import access
from codex_workflow.workflow.messages import message_text
from codex_workflow.workflow.plans import ledger_of
from codex_workflow.workflow.record import Dispatch, Task, Workflow
from codex_workflow.workflow.steering import reservations
from codex_workflow.workflow.text import one_line
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import DispatchParams, FolderParams, OutcomeParams
from codex_workflow_protocol.views import Session, Sessions, View


async def list_sessions(supervisor: Supervisor, caller: Caller, params: FolderParams) -> Sessions:
    store = supervisor.services.store
    root = params.cwd and await access.root_of(supervisor.services, params.cwd)
    sessions = (
        Session(session_id=key, cwd=cwd, workflow_id=store.records.active_id(key))
        for key, cwd in store.presence.live(root).items()
    )
    return Sessions(sessions=tuple(sessions))


async def dispatch(supervisor: Supervisor, caller: Caller, params: DispatchParams) -> View:
    services, store = supervisor.services, supervisor.services.store
    place = await continuing.place_of(services, params.cwd)
    root = place.root
    body = digest(
        root, params.task, params.plan_markdown, params.criteria, params.assumptions, params.session_id
    )
    if record := _already_sent(services, params, body):
        return await _for_dispatcher(services, record)
    thread_id = params.codex_thread_id or caller.session_id
    new = await found_planned(
        services,
        place,
        params.cwd,
        session_id=_receiver(services, root, params.session_id),
        phase="executing",
        task=Task(
            text=params.task,
            planned=True,
            plan_markdown=params.plan_markdown,
            assumptions=tuple(params.assumptions),
        ),
        ledger=ledger_of(params.criteria),
        dispatch=Dispatch(request_id=params.request_id, digest=body, thread_id=thread_id),
    )

    async def attempt() -> Workflow:
        await continuing.await_occupant(supervisor, new.session_id, place)
        with store.db.transaction():
            if not (record := _already_sent(services, params, body)):
                continuing.make_room(supervisor, new.session_id, place)
                record = store.records.save(new)
                store.outbox.post(
                    record, "plan", message_text(record, "a Codex task sent you a plan to implement")
                )
        return record

    return await _for_dispatcher(services, await until_settled(attempt))


async def outcome(supervisor: Supervisor, caller: Caller, params: OutcomeParams) -> View:
    services = supervisor.services

    def read() -> Workflow:
        record = services.store.records.get(params.workflow_id)
        if record is None or not record.dispatch:
            raise WorkflowError(
                "not_found", "No dispatched workflow has that id. Use the id that dispatch returned."
            )
        return record

    with trio.move_on_at(deadline_of(caller, params)):
        await services.wakeups.until(lambda: bool(params.cursor) or not read().active or supervisor.stopping)
    return await _for_dispatcher(services, read())


async def _for_dispatcher(services: Services, record: Workflow) -> View:
    """The view with `next` and `action` addressed to the dispatcher instead of the implementer."""
    view = await present(services, record)
    if record.active:
        step = (
            "Another agent is implementing this: edit nothing. To wait for it, call codex_workflow_outcome."
        )
    elif view.outcome == "passed":
        step = f"The work passed its review{reservations(record)}. Tell the user."
    else:
        step = "The work has no passing review. Tell the user why."
    return view.but(next=step, action="wait" if record.active else view.action)


def _already_sent(services: Services, params: DispatchParams, body: str) -> Workflow | None:
    record = services.store.records.dispatched(params.request_id) if params.request_id else None
    if record and record.dispatch and record.dispatch.digest != body:
        raise WorkflowError(
            "request_conflict", "That request id was used for a different plan. Use a new id."
        )
    return record


def _receiver(services: Services, root: str, wanted: str | None) -> str:
    here = list(services.store.presence.live(root))
    if wanted in here or (wanted is None and len(here) == 1):
        return wanted or here[0]
    live = services.store.presence.live(root if here else None)
    candidates = "; ".join(one_line(f"{key} in {cwd}") for key, cwd in live.items()) or "none"
    if wanted is None and here:
        raise WorkflowError("ambiguous_session", f"Several sessions are live here. Name one: {candidates}.")
    raise WorkflowError(
        "no_session",
        f"{'That session is not' if wanted else 'No session is'} live in {one_line(root)}. Open one in your "
        f"host; on plain MCP it becomes live by calling status. Live sessions: {candidates}.",
    )
