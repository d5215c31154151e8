"""Drops the snapshots that no workflow needs, so that they do not grow with every review."""

from collections.abc import Iterable

from codex_workflow.engine.services import Services
from codex_workflow.workflow.record import ReviewJob, Workflow

_SWEEP_EVERY = 50  # a sweep is due after this many new snapshots
_KEPT_WHOLE = 25  # so many of the latest workflows keep whole snapshots, as do all that may still go on


async def sweep_if_due(services: Services, repository: str) -> None:
    if await services.offload(services.workspaces.unswept, repository) >= _SWEEP_EVERY:
        await sweep(services, repository, removed=())


async def sweep(services: Services, repository: str, removed: Iterable[Workflow]) -> None:
    """Drop the snapshots that the repository's workflows no longer need.

    An older workflow that has ended keeps only what it takes to reopen it, and its passes' lists of files.
    """
    store = services.store
    records = store.records.of_repository(repository)
    whole, outlines = set[str | None](), set[str | None](store.passes.trees(repository))
    for rank, record in enumerate(records):
        work = record.work
        baselines = {work.baseline, work.head, work.start.baseline, work.start.head}
        in_git = {work.start.head if record.task.planned else work.start.baseline}
        whole |= baselines - in_git
        outlines |= baselines
        if rank < _KEPT_WHOLE or record.active or record.ledger.blockers:
            start = record.job.start if isinstance(record.job, ReviewJob) else None
            whole |= {*baselines, record.fingerprint, work.submitted, record.verdict.basis.baseline, start}
            whole |= {record.verdict.read.new} if record.verdict.read else set()
    finished = {
        tree: record.updated_at
        for record in sorted([*records, *removed], key=lambda record: record.updated_at)
        for tree in (
            record.work.baseline,
            record.work.head,
            record.work.submitted,
            *(step.old for step in record.verdict.steps),
            *(r.fingerprint for r in record.rounds),
        )
        if tree
    }
    await services.offload(
        services.workspaces.retain, repository, [*filter(None, whole)], finished, [*filter(None, outlines)]
    )
