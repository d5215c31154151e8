"""`prune`: removes finished, delivered workflows with their threads and snapshots, and idle copies."""

from codex_workflow.engine.caller import Caller
from codex_workflow.engine.presenting import summarise
from codex_workflow.engine.runtime.locked import when_unlocked
from codex_workflow.engine.runtime.supervisor import Overtaken, Supervisor
from codex_workflow.engine.sweeping import sweep
from codex_workflow.store import heads
from codex_workflow.workflow.record import Workflow
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import PruneParams
from codex_workflow_protocol.views import Pruned


async def prune(supervisor: Supervisor, caller: Caller, params: PruneParams) -> Pruned:
    services, store = supervisor.services, supervisor.services.store
    if params.commit:
        caller.require_person("remove workflows, since their blockers go with them")
    removed, kept = [], []
    for record in store.records.finished_before(store.now() - params.older_than_days * 86_400):
        if store.outbox.has_pending(record.id):
            kept.append(f"{record.id}: its session has not yet been told the outcome.")
            continue
        if store.leases.liveness(record.id).taken:
            kept.append(f"{record.id}: its last run is still stopping.")
            continue
        try:
            if params.commit:
                await _remove(supervisor, record)
            removed.append(record)
        except Overtaken:
            kept.append(f"{record.id}: it was reopened.")
        except WorkflowError as error:
            kept.append(f"{record.id}: {error.message}")
    if params.commit:
        repositories = heads.repositories(store.db)
        for repository in {*repositories, *(record.site.repository for record in removed)}:
            await sweep(services, repository, removed)
        await services.offload(services.workspaces.drop_others, repositories)
        await services.offload(services.copies.trim, 0)
    summaries = tuple(summarise(services, record) for record in removed)
    return Pruned(committed=params.commit, workflows=summaries, kept=tuple(kept))


async def _remove(supervisor: Supervisor, record: Workflow) -> None:
    """Delete the workflow's Codex threads, and then its record.

    Only the record lists the threads, so in this order a failed prune can be run again.
    """
    store = supervisor.services.store
    own = filter(None, (record.planner.thread_id, record.reviewer.thread_id))
    for thread_id in dict.fromkeys([*store.usage.durable_threads(record.id), *own]):
        if store.records.revision(record.id) != record.revision:
            raise Overtaken
        await supervisor.services.codex.delete_thread(thread_id)

    def delete() -> None:
        with supervisor.unchanged(record):
            store.records.delete(record.id)

    await when_unlocked(delete)
