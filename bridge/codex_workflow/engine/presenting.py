"""Makes the view of a stored workflow. It compares the verdict with the files, to see if it is stale."""

import os
from contextlib import suppress

from codex_workflow.engine.services import Services
from codex_workflow.review.signs import whereabouts
from codex_workflow.review.subject import subject_of
from codex_workflow.store.loops import loop_named
from codex_workflow.workflow.jobs import without_question
from codex_workflow.workflow.record import Selection, Workflow
from codex_workflow.workflow.standing import Moved
from codex_workflow.workflow.view import summary_of, usage_of, view_of
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Summary, View


async def moved_since(
    services: Services, record: Workflow, selection: Selection, fingerprint: str
) -> Moved | None:
    """How the subject differs from `fingerprint`, or None. If it cannot be read, it counts as moved."""
    try:
        subject = subject_of(services.workspaces, services.settings, record, selection)
        files = await services.offload(subject.moved_since, fingerprint)
    except WorkflowError:
        return Moved()
    return Moved(files) if files else None


async def moved_since_verdict(services: Services, record: Workflow) -> Moved | None:
    """How the subject has changed since the verdict, or None if the verdict is fresh.

    For a loop, it also says whether the work has been committed or is on another branch.
    """
    if (fingerprint := record.fingerprint) is None:
        return None
    # If the worktree has been removed, its work may have been merged, so look in the main worktree.
    if record.site.repository != record.root and not await services.offload(os.path.isdir, record.root):
        record = record.but(site=record.site.but(root=record.site.repository))
    moved = await moved_since(services, record, record.verdict.selection, fingerprint)
    if moved and not record.lane and (loop := loop_named(services.store.db, record.id)):
        with suppress(WorkflowError):
            return moved._replace(
                work=await services.offload(whereabouts, services.workspaces, record.root, loop)
            )
    return moved


async def present(services: Services, record: Workflow, *, with_sources: bool = False) -> View:
    live = services.store.leases.liveness(record.id)
    if record.job and not live.running:  # its run may have ended, in another process, since it was read
        latest = services.store.records.get(record.id)
        if latest and latest.revision != record.revision and latest.session_id == record.session_id:
            return await present(services, latest, with_sources=with_sources)
    usage = usage_of(services.store.usage.sources(record.id), with_sources)
    verdict_counts = without_question(record).job is None and record.phase != "cancelled"
    return view_of(
        record, live, usage, await moved_since_verdict(services, record) if verdict_counts else None
    )


def summarise(services: Services, record: Workflow) -> Summary:
    return summary_of(record, services.store.leases.liveness(record.id))
