"""Finds the loop that a request continues, and where. The rule is in `workflow/continuation.py`."""

import os
from contextlib import suppress
from pathlib import Path

from codex_workflow.engine.runtime.supervisor import Supervisor, already_under_way
from codex_workflow.engine.services import Services
from codex_workflow.review.signs import SignsAt
from codex_workflow.store.loops import latest_loops, loop_named, loops_of
from codex_workflow.workflow import decisions
from codex_workflow.workflow.continuation import Loop, Place, loop_for, occupant, takes_along
from codex_workflow.workflow.record import Selection, Workflow
from codex_workflow.workspace.git.repository import has_git
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError


async def place_of(services: Services, cwd: str) -> Place:
    """Where a request is made. It is refused if no workflow may begin there, as in a home folder."""
    return await services.offload(services.workspaces.project_at, cwd)


async def workflow_at(
    services: Services, session_id: str, place: Place, agent: str | None = None
) -> Workflow | None:
    while loops := loops_of(services.store.db, session_id, place):
        loop = await services.offload(loop_for, loops, place, SignsAt(services.workspaces, place), agent)
        if loop is None:
            break
        if loop.id in {each.id for each in loops_of(services.store.db, session_id, place)}:
            return services.store.records.get(loop.id)
        # The loop was handed to another session while git ran, so choose again.
    return None


async def workflow_for(
    services: Services, session_id: str, place: Place, selection: Selection, agent: str | None = None
) -> Workflow | None:
    if selection.lane:
        return services.store.records.in_lane(session_id, selection.lane, place.repository)
    return await workflow_at(services, session_id, place, agent)


async def current(services: Services, session_id: str, agent: str | None, cwd: str | None) -> Workflow:
    """The workflow that a call with no id means: the agent's latest, or its loop for this branch."""
    if (record := services.store.records.current(session_id, agent)) is None:
        raise WorkflowError("not_found", "This session has no workflow. Begin one with start or review_only.")
    if record.lane or record.job:
        return record
    if len({(loop.root, loop.branch) for loop in latest_loops(services.store.db, session_id, agent)}) < 2:
        return record
    with suppress(WorkflowError):  # the folder is gone
        place = await services.offload(
            lambda: services.workspaces.place(services.workspaces.root(cwd or record.root))
        )
        found = await workflow_at(services, session_id, place, agent)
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
    if (record := occupant_of(supervisor.services, session_id, place)) and record.passed:
        await supervisor.admit(record, None)


def make_room(supervisor: Supervisor, session_id: str, place: Place) -> None:
    """Free the branch for a new workflow: accept one that has only notes left, or else refuse."""
    if (record := occupant_of(supervisor.services, session_id, place)) is None:
        return
    if not record.passed:
        to_person = f"Workflow {record.id} is unfinished. Add --new to cancel it and start afresh."
        raise WorkflowError("busy", already_under_way(record).message, to_person=to_person)
    accept_notes(supervisor, record)


def accept_notes(supervisor: Supervisor, record: Workflow) -> None:
    """Close a workflow that has only optional notes left.

    Its pass still covers only the content that was reviewed, even if the files have changed since.
    """
    with supervisor.unchanged(record):
        supervisor.save(decisions.accept(record, None, by_person=False, fresh=True))


async def where_it_goes_on(services: Services, record: Workflow, cwd: str | None) -> Place:
    """The place of a named workflow's next round: `cwd`, or without it the workflow's own folder.

    Raises if the work is not there, as after a switch to another branch.
    """
    if (loop := loop_named(services.store.db, record.id)) is None:
        raise WorkflowError("not_found", "The workflow has just been pruned. Begin a new review.")
    place = await services.offload(_place_for, services.workspaces, loop, cwd)
    signs = SignsAt(services.workspaces, place)
    if place.repository == loop.repository and (
        record.lane or await services.offload(takes_along, loop, place, signs)
    ):
        return place
    where = "on another commit" if (loop.branch or "@").startswith("@") else f"on branch {loop.branch}"
    if place.root != loop.root:
        where = f"{where} in {loop.root}" if loop.branch else f"in {loop.root}"
    back = "Switch back to it" if place.root == loop.root else "Go there"
    there = "" if place.root == loop.root else "Pass that folder as `cwd`. "
    raise WorkflowError(
        "wrong_phase",
        f"The work of workflow {record.id} waits {where}. {there}"
        "To review the files that are here instead, call review_only.",
        to_person=f"The work of workflow {record.id} is {where}. {back}, or leave out --id.",
    )


def _place_for(workspaces: Workspaces, loop: Loop, cwd: str | None) -> Place:
    """The place at `cwd`, unless `cwd` is probably not meant to name other work.

    The loop's own folder is used if `cwd` is in no repository, or in another repository that contains the
    loop's folder or lies inside it, such as a submodule.
    """
    # If the worktree has been removed, its work may have been merged, so look in the main worktree.
    root = loop.root if os.path.isdir(loop.root) or not os.path.isdir(loop.repository) else loop.repository
    with suppress(WorkflowError):  # `cwd` is gone
        named = workspaces.root(cwd) if cwd else root
        is_ours = workspaces.repository_of(named) == loop.repository
        is_nested = Path(root).is_relative_to(named) or Path(named).is_relative_to(root)
        root = named if is_ours or (has_git(named) and not is_nested) else root
    return workspaces.place(root)
