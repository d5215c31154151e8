"""Moving a workflow to another session: by a person's order, or because its own has ended."""

from codex_workflow.engine.runtime.supervisor import Supervisor
from codex_workflow.store import bequests
from codex_workflow.store.store import Store
from codex_workflow.workflow.record import Workflow
from codex_workflow.workflow.sessions import anonymous_session
from codex_workflow.workflow.text import listed
from codex_workflow_protocol.errors import WorkflowError


def hand_to(supervisor: Supervisor, record: Workflow, session_id: str) -> Workflow:
    """Give the workflow to `session_id`. Call this in a transaction.

    The job keeps its steps but gets a new id, which tells the old session's run to stop.
    """
    record = record.but(session_id=session_id, agent=None).with_work(sent_by=None)
    record = supervisor.save(record.with_job(id=supervisor.services.new_id()) if record.job else record)
    supervisor.services.store.outbox.retire(record.id)
    return record


def take_over(supervisor: Supervisor, session_id: str | None, workflow_id: str) -> Workflow | None:
    """The workflow, now this session's, if an ended session had left it."""
    store = supervisor.services.store
    if not (session_id and bequests.is_left(store.db, workflow_id, session_id)):
        return None
    with store.db.transaction():
        record = store.records.get(workflow_id)
        still_left = bequests.is_left(store.db, workflow_id, session_id)
        return hand_to(supervisor, record, session_id) if record and still_left else None


def known_session(store: Store, record: Workflow, typed: str) -> str:
    """The session that a person means, so that a typo cannot hand a workflow to nobody.

    The start of a live session's id is enough.
    """
    live = store.presence.live(None)
    if typed in (*live, anonymous_session(record.root)) or store.records.has_any(typed):
        return typed
    if len(matches := [key for key in live if key.startswith(typed)]) == 1:
        return matches[0]
    if matches:
        raise WorkflowError(
            "ambiguous_session",
            f"Several sessions start that way: {listed(matches, 10)}. Type more of the id.",
        )
    cause = f"There is no such session. Live ones: {listed([*live], 10) or 'none'}."
    raise WorkflowError("no_session", f"{cause} For one that has yet to start, add --force.")
