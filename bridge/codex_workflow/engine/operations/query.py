"""Operations that only read. None calls a model."""

import os
from contextlib import suppress
from math import inf

import trio

from codex_workflow.engine.caller import Caller
from codex_workflow.engine.operations import continuing
from codex_workflow.engine.presenting import present, summarise
from codex_workflow.engine.runtime.supervisor import Supervisor
from codex_workflow.engine.services import Services
from codex_workflow.engine.sessions import access
from codex_workflow.engine.sessions.policy import policy_text
from codex_workflow.review.excerpts import excerpts_of
from codex_workflow.review.rules import project_settings
from codex_workflow.workflow.continuation import Place
from codex_workflow.workflow.record import Workflow
from codex_workflow.workflow.sessions import anonymous_session
from codex_workflow.workflow.text import listed
from codex_workflow.workspace.git import ancestry
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.paging import cursor_workflow
from codex_workflow_protocol.params import (
    FolderParams,
    LatestParams,
    ListParams,
    StatusParams,
    WorkflowParams,
)
from codex_workflow_protocol.views import (
    Excerpts,
    History,
    OtherLoop,
    Policy,
    Queue,
    Summary,
    View,
    Workflows,
)

_RECENT = 30  # how many of a folder's workflows are searched when a person names none
_LOOPS_LISTED = 12


async def status(supervisor: Supervisor, caller: Caller, params: StatusParams) -> View:
    services, store = supervisor.services, supervisor.services.store
    deadline = trio.current_time() + (params.wait_seconds or 0)
    workflow_id = params.workflow_id or (params.cursor and cursor_workflow(params.cursor))
    is_named = bool(workflow_id)
    if not workflow_id:
        session_id = await access.session_of(services, caller, params, params.cwd)
        if caller.polls and params.cwd:
            store.presence.enter(session_id, params.cwd, await access.root_of(services, params.cwd))
        # Wait for a dispatched plan, unless the caller is only asking how its last workflow ended.
        expects_plan = (caller.polls and params.cwd) or not store.records.has_any(session_id)
        with trio.move_on_at(deadline if expects_plan else -inf):
            await services.wakeups.until(
                lambda: (
                    store.records.active_id(session_id)
                    or store.outbox.pending(session_id)
                    or supervisor.stopping
                )
            )
        workflow_id = (await continuing.current(services, session_id, params.agent_id, params.cwd)).id
    record = access.find(services, caller, params, workflow_id)
    if params.wait_seconds:
        await supervisor.wait(caller, record.id, deadline)
    others = () if is_named else await _other_loops(services, record)
    record = access.find(services, caller, params, record.id)
    view = await present(services, record, with_sources=params.include_usage_sources)
    worktrees = [loop.root for loop in others if loop.part_of == record.id]
    if worktrees and view.action in ("implement", "next_part"):
        merge = f"Subagents have parts of this plan in {listed(worktrees, 5)}."
        view = view.but(next=f"{merge} Merge what has not been merged yet. {view.next}")
    return view.but(other_loops=others)


async def _other_loops(services: Services, shown: Workflow) -> tuple[OtherLoop, ...]:
    """The session's other loops, except those whose worktree has been removed.

    Each is compared with its files, so that a stale pass is not listed as a pass.
    """
    records = services.store.records
    ids = (key for key in records.last_loop_ids(shown.session_id, _LOOPS_LISTED + 1) if key != shown.id)
    loops = []
    for record in filter(None, map(records.get, ids)):
        if await services.offload(os.path.isdir, record.root):
            view = await present(services, record)
            told = {name: getattr(view, name) for name in ("id", "title", "outcome", "root", "branch")}
            loops.append(OtherLoop(**told, part_of=record.task.parent))
    return tuple(loops)


async def list_workflows(supervisor: Supervisor, caller: Caller, params: ListParams) -> Workflows:
    services = supervisor.services
    records = services.store.records.recent(
        session_id=access.named_session(caller, params),
        root=params.cwd and await access.root_of(services, params.cwd),
        active=params.active,
        limit=params.limit,
    )
    return Workflows(workflows=tuple(summarise(services, record) for record in records))


async def history(supervisor: Supervisor, caller: Caller, params: WorkflowParams) -> History:
    record = access.find(supervisor.services, caller, params, params.workflow_id)
    view = await present(supervisor.services, record, with_sources=True)
    return History(workflow=view, task=record.task.text, rounds=record.rounds)


async def latest(supervisor: Supervisor, caller: Caller, params: LatestParams) -> Summary:
    """The workflow that a command means when it is given no id.

    With `unfinished`, which commands that change a workflow set, it refuses to guess between several.
    """
    services = supervisor.services
    root = await access.root_of(services, params.cwd)
    place = await services.offload(services.workspaces.place, root)
    own = await continuing.workflow_at(services, anonymous_session(root), place)
    recent = services.store.records.recent(root=root, limit=_RECENT)
    here = [record for record in recent if record.site.branch in ("", place.branch)]
    if not (meant := _candidates(here, own)):
        raise WorkflowError("not_found", "This branch has no workflow. `codex-workflow workflows` lists all.")
    if params.unfinished and len(meant) > 1:
        names = listed([f"{record.id} ({record.task.text or record.phase})" for record in meant], 5, 60)
        raise WorkflowError("invalid_params", f"Several workflows are unfinished here. Name one: {names}.")
    if params.unfinished and not await services.offload(_is_of_this_branch, services, meant[0], place):
        message = f"The latest review here, {meant[0].id}, is of commits that this branch does not have."
        raise WorkflowError("not_found", f"{message} Name the workflow that you mean.")
    return summarise(services, meant[0])


def _candidates(here: list[Workflow], own: Workflow | None) -> list[Workflow]:
    """The workflows that could be meant. `here` has this branch's, latest first; `own` is the folder's loop.

    A report or a review of commits wins if it came last. Next comes the folder's own loop if it is
    unfinished, then the agents' unfinished loops, and then whatever happened last.
    """
    if here and here[0].lane:
        return here[:1]
    if own and _is_unfinished(own):
        return [own]
    if not here:
        return [own] if own else []
    latest_of_session = {record.session_id: record for record in reversed(here) if not record.lane}
    unfinished = [
        record for record in here if record in latest_of_session.values() and _is_unfinished(record)
    ]
    return unfinished or here[:1]


def _is_unfinished(record: Workflow) -> bool:
    return record.active or record.phase == "blocked"


def _is_of_this_branch(services: Services, record: Workflow, place: Place) -> bool:
    last, branch = record.work.selection.last, record.work.selection.branch
    if last is None or branch == f"refs/heads/{place.branch}":
        return True
    return ancestry.fork_point(services.workspaces.repository(place.root), last, "HEAD") == last


async def excerpts(supervisor: Supervisor, caller: Caller, params: WorkflowParams) -> Excerpts:
    """The code around each open finding, from the reviewed snapshot and never from the disk."""
    services = supervisor.services
    record = access.find(services, caller, params, params.workflow_id)
    sources: dict[str, bytes] = {}
    if files := {entry.file for entry in record.ledger.open if entry.file}:
        secrets = services.settings.under(record.rules.in_force).secrets
        with suppress(WorkflowError):  # the snapshot is gone; the findings are still worth showing
            sources = await services.offload(
                services.workspaces.read,
                record.site.repository,
                record.fingerprint,
                files,
                secrets,
                record.verdict.basis.baseline,
            )
    return excerpts_of(record.ledger.entries, sources)


async def queue(supervisor: Supervisor, caller: Caller, params: FolderParams) -> Queue:
    services, store = supervisor.services, supervisor.services.store
    root = params.cwd and await access.root_of(services, params.cwd)
    unfinished = [r for r in store.records.recent(root=root, active=True) if r.job and r.job.background]
    here = set(store.records.recent_ids(root=root))
    return Queue(
        submissions=tuple(summarise(services, record) for record in unfinished),
        messages=tuple(item.message for item in store.outbox.pending() if item.message.workflow_id in here),
    )


async def policy(supervisor: Supervisor, caller: Caller, params: FolderParams) -> Policy:
    services, project = supervisor.services, {}
    if params.cwd:
        root = await access.root_of(services, params.cwd)
        project = await services.offload(project_settings, services.workspaces, root, None)
    return Policy(text=policy_text(services.settings.under(project).auto_trigger))
