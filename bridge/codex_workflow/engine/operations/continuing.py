"""Applies the continuation rule: finds the loop that a request belongs to, and the place where it goes on."""

import os
from contextlib import suppress

from codex_workflow.engine.runtime.supervisor import Supervisor, already_under_way
from codex_workflow.engine.services import Services
from codex_workflow.review.signs import SignsAt
from codex_workflow.store.loops import latest_loops, loop_named, loops_of
from codex_workflow.workflow import decisions
from codex_workflow.workflow.continuation import Loop, Place, loop_for, occupant, takes_along
from codex_workflow.workflow.record import Selection, Workflow
from codex_workflow_protocol.errors import WorkflowError


async def place_of(services: Services, cwd: str) -> Place:
    """Where a request is made. It is refused if no workflow may begin there, as in a home folder."""
    return await services.offload(services.workspaces.project_at, cwd)


async def workflow_at(services: Services, session_id: str, place: Place) -> Workflow | None:
    if not (loops := loops_of(services.store.db, session_id, place)):
        return None
    loop = await services.offload(loop_for, loops, place, SignsAt(services.workspaces, place))
    return loop and services.store.records.get(loop.id)


async def workflow_for(
    services: Services, session_id: str, place: Place, selection: Selection
) -> Workflow | None:
    if selection.lane:
        return services.store.records.in_lane(session_id, selection.lane, place.repository)
    return await workflow_at(services, session_id, place)


async def current(services: Services, session_id: str, cwd: str | None) -> Workflow:
    """The workflow that a call with no id means: the session's latest, or its loop for this branch."""
    if (record := services.store.records.current(session_id)) is None:
        raise WorkflowError("not_found", "This session has no workflow. Begin one with start or review_only.")
    if record.lane or record.job:
        return record
    if len({(loop.root, loop.branch) for loop in latest_loops(services.store.db, session_id)}) < 2:
        return record
    with suppress(WorkflowError):  # the folder is gone
        place = await services.offload(
            lambda: services.workspaces.place(services.workspaces.root(cwd or record.root))
        )
        found = await workflow_at(services, session_id, place)
        return found if found and found.session_id == session_id else record
    return record


def occupant_of(services: Services, session_id: str, place: Place) -> Workflow | None:
    """The session's active workflow on this branch."""
    loop = occupant(loops_of(services.store.db, session_id, place), place)
    return loop and services.store.records.get(loop.id)


async def await_occupant(supervisor: Supervisor, session_id: str, place: Place) -> None:
    """Wait for the last run of the workflow that `make_room`, which cannot wait, is about to close.

    Even a workflow with only notes left may have a run, to answer a question.
    """
    if (record := occupant_of(supervisor.services, session_id, place)) and record.cleared:
        await supervisor.admit(record, None)


def make_room(supervisor: Supervisor, session_id: str, place: Place) -> None:
    """Free the branch for a new workflow: accept one that has only notes left, or else refuse."""
    if (record := occupant_of(supervisor.services, session_id, place)) is None:
        return
    if not record.cleared:
        to_person = f"Workflow {record.id} is unfinished. Add --new to cancel it and start afresh."
        raise WorkflowError("busy", already_under_way(record.id).message, to_person=to_person)
    accept_notes(supervisor, record)


def accept_notes(supervisor: Supervisor, record: Workflow) -> None:
    """Accept a workflow's notes. Its pass stays about the content it read, whatever the files are now."""
    with supervisor.unchanged(record):
        supervisor.save(decisions.accept(record, None, by_person=False, fresh=True))


async def where_it_goes_on(services: Services, record: Workflow, cwd: str | None) -> Place:
    """Where a named workflow goes on: at `cwd` if its work has gone there, or else where it was."""
    if (loop := loop_named(services.store.db, record.id)) is None:
        raise WorkflowError("not_found", "The workflow has just been pruned.")
    if place := await services.offload(_first_place_for, services, loop, cwd, bool(record.lane)):
        return place
    where = f"branch {loop.branch}" if not (loop.branch or "@").startswith("@") else "another commit"
    raise WorkflowError(
        "wrong_phase",
        f"The work of workflow {record.id} waits on {where}. For what is here, call review_only.",
        to_person=f"The work of workflow {record.id} is on {where}. Switch back to it, or leave out --id.",
    )


def _first_place_for(services: Services, loop: Loop, cwd: str | None, of_commits: bool) -> Place | None:
    workspaces = services.workspaces
    # A worktree that has been removed may have left its work in the repository's first one.
    roots = [loop.root if os.path.isdir(loop.root) or not os.path.isdir(loop.repository) else loop.repository]
    with suppress(WorkflowError):  # if `cwd` is no usable project, the work has not gone there
        root = workspaces.root(cwd) if cwd else roots[0]
        if workspaces.repository_of(root) == workspaces.repository_of(roots[0]):
            roots.insert(0, root)
    places = map(workspaces.place, dict.fromkeys(roots))
    return next((p for p in places if of_commits or takes_along(loop, p, SignsAt(workspaces, p))), None)
