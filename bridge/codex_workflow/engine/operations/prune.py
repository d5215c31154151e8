"""`prune`: finished, delivered workflows go, with their Codex threads and their snapshots."""

from codex_workflow.engine.caller import Caller
from codex_workflow.engine.presenting import summarise
from codex_workflow.engine.runtime.supervisor import Overtaken, Supervisor
from codex_workflow.engine.services import Services
from codex_workflow.workflow.record import Workflow
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import PruneParams
from codex_workflow_protocol.views import Pruned


async def prune(supervisor: Supervisor, caller: Caller, params: PruneParams) -> Pruned:
    services, store = supervisor.services, supervisor.services.store
    removed, kept = [], []
    for record in store.records.finished_before(store.now() - params.older_than_days * 86_400):
        if store.outbox.has_pending(record.id):
            kept.append(f"{record.id}: its session has not yet been told the outcome.")
            continue
        if store.leases.liveness(record.id).held:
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
    for root in {record.root for record in removed if params.commit}:
        await services.offload(services.workspaces.retain, root, _trees_in_use(services, root))
    summaries = tuple(summarise(services, record) for record in removed)
    return Pruned(committed=params.commit, workflows=summaries, kept=tuple(kept))


async def _remove(supervisor: Supervisor, record: Workflow) -> None:
    """Threads go first: the record is the only list of them, so a prune that fails can be run again."""
    store = supervisor.services.store
    seated = filter(None, (record.planner.thread_id, record.reviewer.thread_id))
    for thread_id in dict.fromkeys([*store.usage.durable_threads(record.id), *seated]):
        if store.records.revision(record.id) != record.revision:
            raise Overtaken
        await supervisor.services.codex.delete_thread(thread_id)
    with supervisor.unchanged(record):
        store.records.delete(record.id)


def _trees_in_use(services: Services, root: str) -> set[str]:
    return {
        tree
        for record in services.store.records.recent(root=root)
        for tree in (record.baseline, record.head, record.fingerprint, record.submitted, record.reviewer.seen)
        if tree
    }
