"""Drops the snapshots that no workflow needs, so that their file does not grow with every review."""

from collections.abc import Iterable

from codex_workflow.engine.services import Services
from codex_workflow.workflow.record import ReviewJob, Workflow

_SWEEP_EVERY = 50  # a sweep is due after this many new snapshots
_KEPT_WHOLE = 25  # this many of the latest workflows keep whole snapshots, as does any that may still go on


async def sweep_if_due(services: Services, repository: str) -> None:
    if await services.offload(services.workspaces.unswept, repository) >= _SWEEP_EVERY:
        await sweep(services, repository, removed=())


async def sweep(services: Services, repository: str, removed: Iterable[Workflow]) -> None:
    """Drop the snapshots that the repository's workflows no longer need.

    An older workflow that has ended keeps only what it takes to reopen it, and its passes' lists of files.
    """
    store = services.store
    records = store.records.of_repository(repository)
    whole = set[str | None]()  # trees that keep their files' contents
    outlines = set[str | None](store.passes.trees(repository))  # trees that keep only their lists of files
    for rank, record in enumerate(records):
        work = record.work
        baselines = {work.baseline, work.head, work.start.baseline, work.start.head}
        in_git = {work.start.head if record.task.planned else work.start.baseline}
        whole |= baselines - in_git
        outlines |= baselines
        if rank < _KEPT_WHOLE or record.active or record.ledger.blockers:
            whole |= {*baselines, record.fingerprint, work.submitted}
            whole |= {record.verdict.basis.baseline, record.verdict.parts_passed}
            if isinstance(record.job, ReviewJob):
                whole.add(record.job.start)
            if record.verdict.read:
                whole.add(record.verdict.read.new)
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
