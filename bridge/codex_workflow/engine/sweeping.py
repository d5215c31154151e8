"""Drops the snapshots that no workflow needs, so that they do not grow with every review."""

from collections.abc import Iterable
from contextlib import suppress

from codex_workflow.engine.services import Services
from codex_workflow.store import heads
from codex_workflow.workflow.passes import basis_of, passes_of
from codex_workflow.workflow.record import Workflow
from codex_workflow_protocol.errors import WorkflowError

_SWEEP_EVERY = 50  # a sweep is due after this many new snapshots
_KEPT_WHOLE = 25  # so many of the latest workflows keep whole snapshots, as do all that may still go on


async def sweep_if_due(services: Services, repository: str) -> None:
    if await services.offload(services.workspaces.unswept, repository) >= _SWEEP_EVERY:
        await sweep(services, repository, removed=())


async def sweep(services: Services, repository: str, removed: Iterable[Workflow]) -> None:
    """Drop the snapshots that the repository's workflows no longer need.

    An older workflow that has ended keeps only what it takes to reopen it, and to tell what its passes read.
    """
    workspaces, known = services.workspaces, heads.repositories(services.store.db)

    def is_ours(other: str) -> bool:  # format 1 knew each worktree by its own root
        with suppress(WorkflowError):
            return workspaces.repository_of(other) == workspaces.repository_of(repository)
        return True

    records = services.store.records.of_repositories(await services.offload(list, filter(is_ours, known)))
    whole, outlines = set[str | None](), set[str | None]()
    for rank, record in enumerate(records):
        baselines = {record.baseline, record.head}
        in_git = {record.head if record.mode == "planned" else record.baseline}
        if start := record.start:
            baselines |= {start.baseline, start.head}
            in_git = {start.head if record.mode == "planned" else start.baseline}
        whole |= baselines - in_git
        outlines |= baselines
        if rank < _KEPT_WHOLE or record.active or record.ledger.blockers:
            whole |= {record.fingerprint, record.submitted, record.reviewer.seen, basis_of(record).baseline}
            whole |= baselines
        outlines.update(*((each.content, each.basis.baseline, each.basis.head) for each in passes_of(record)))
    finished = {
        tree: record.updated_at
        for record in sorted([*records, *removed], key=lambda record: record.updated_at)
        for tree in (record.baseline, record.head, record.submitted, *(r.fingerprint for r in record.rounds))
        if tree
    }
    await services.offload(
        workspaces.retain, repository, [*filter(None, whole)], finished, [*filter(None, outlines)]
    )
