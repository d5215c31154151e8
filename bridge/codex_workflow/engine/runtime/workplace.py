"""Where a run's models work: a copy of its content, and the safest way that they can look at it."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from tempfile import mkdtemp

import trio

from codex_workflow.codex.values import Proof, Sandbox
from codex_workflow.engine.services import Services
from codex_workflow.review.tools import ServedTools
from codex_workflow.workspace.copy.installed_secrets import secrets_among
from codex_workflow.workspace.copy.slot import Copy
from codex_workflow.workspace.past import Past
from codex_workflow_protocol.views import Access


@dataclass(frozen=True)
class Workplace:
    copy: Copy
    proof: Proof
    tools: ServedTools

    @property
    def access(self) -> Access:
        return "read" if self.proof.flaw else "run"

    def sandbox_apart(self) -> Sandbox:
        """A sandbox with its own TMPDIR, for a thread that runs beside the role's main one.

        Otherwise the scripts that they write to try the code could overwrite each other.
        """
        variables = dict(self.proof.sandbox.environment)
        if "TMPDIR" in variables:
            with suppress(OSError):  # on a full disk they can write no script anyway
                variables["TMPDIR"] = mkdtemp(prefix="tmp", dir=self.copy.scratch)
        return replace(self.proof.sandbox, environment=tuple(variables.items()))


@asynccontextmanager
async def borrow_copy(
    services: Services,
    root: str,
    baseline: str,
    content: str,
    secrets: Sequence[str],
) -> AsyncIterator[Copy]:
    """Leave the block only when every turn in the copy has ended: another run may then change it."""
    loan, readable = services.copies.loan(), services.settings.readable
    try:
        yield await services.offload(loan.fill, root, baseline, content, secrets, readable)
    finally:
        with trio.CancelScope(shield=True):
            await services.offload(loan.give_back)


async def workplace_in(
    services: Services, copy: Copy, secrets: Sequence[str], commit: str | None = None
) -> Workplace:
    """`commit` is the last one before the change, whose history a model may ask about."""
    closed = await services.offload(secrets_among, copy.dependencies.installed, secrets)
    proof = await services.codex.prove(replace(sandbox_of(copy), denied=closed))
    past = Past(services.workspaces, copy.root, commit, secrets) if commit else None
    return Workplace(copy, proof, ServedTools(copy, services.offload, past, has_shell=not proof.flaw))


def sandbox_of(copy: Copy) -> Sandbox:
    return Sandbox(
        copy.folder,
        copy.scratch,
        copy.guard,
        copy.dependencies.readable,
        tuple(copy.dependencies.environment.items()),
        copy.private,
    )
