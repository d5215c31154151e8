"""Drops the snapshots that no workflow needs, so that they do not grow with every review."""

from collections.abc import Iterable

from codex_workflow.engine.services import Services
from codex_workflow.workflow.record import Workflow

_SWEEP_EVERY = 50  # new snapshots
_KEPT_WHOLE = 25  # of a workspace's latest workflows, besides those that may still go on


async def sweep_if_due(services: Services, root: str) -> None:
    if await services.offload(services.workspaces.unswept, root) >= _SWEEP_EVERY:
        await sweep(services, root, removed=())


async def sweep(services: Services, root: str, removed: Iterable[Workflow]) -> None:
    """An older workflow that has ended keeps only its baseline, which is all that reopening it takes."""
    records = services.store.records.recent(root=root)
    needed = set[str | None]()
    for rank, record in enumerate(records):
        needed |= {record.baseline, record.head}
        if rank < _KEPT_WHOLE or record.active or record.phase == "blocked":
            needed |= {record.fingerprint, record.submitted, record.reviewer.seen}
    finished = {
        tree: record.updated_at
        for record in sorted([*records, *removed], key=lambda record: record.updated_at)
        for tree in (record.baseline, record.head, record.submitted, *(r.fingerprint for r in record.rounds))
        if tree
    }
    await services.offload(services.workspaces.retain, root, [*filter(None, needed)], finished)
