"""Where a run's models work: a copy of its content, and the safest way that they can look at it."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

import trio

from codex_workflow.codex.values import Proof, Sandbox
from codex_workflow.engine.services import Services
from codex_workflow.review.tools import ReadingTools
from codex_workflow.workspace.copy.slot import Copy, Side
from codex_workflow_protocol.views import Access


@dataclass(frozen=True)
class Workplace:
    copy: Copy
    proof: Proof
    tools: ReadingTools

    @property
    def access(self) -> Access:
        return "read" if self.proof.flaw else "run"


@asynccontextmanager
async def borrow_copy(
    services: Services,
    root: str,
    baseline: str,
    content: str,
    secrets: Sequence[str],
    writable: Side | None = None,
) -> AsyncIterator[Copy]:
    """Leave the block only when every turn in the copy has ended: another run may then change it."""
    loan, readable = services.copies.loan(), services.settings.readable
    try:
        yield await services.offload(loan.fill, root, baseline, content, secrets, readable, writable)
    finally:
        with trio.CancelScope(shield=True):
            await services.offload(loan.give_back)


async def workplace_in(services: Services, copy: Copy) -> Workplace:
    return Workplace(copy, await services.codex.prove(sandbox_of(copy)), ReadingTools(copy, services.offload))


def sandbox_of(copy: Copy) -> Sandbox:
    return Sandbox(
        copy.folder,
        copy.scratch,
        copy.guard,
        copy.dependencies.readable,
        tuple(copy.dependencies.environment.items()),
        copy.private,
    )
