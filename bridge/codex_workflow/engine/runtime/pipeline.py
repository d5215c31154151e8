"""Turns a request into its next step, for `review`, `submit`, the preview and `resume`.

First Codex is asked which files it may not read. Then the subject is pinned without those files' contents.
Then `workflow/choice.py` decides what to do with it.
"""

from contextlib import closing
from typing import Any

from codex_workflow.engine.runtime.conversation import choose_model
from codex_workflow.engine.services import Services
from codex_workflow.review import sizing
from codex_workflow.review.evidence import Evidence
from codex_workflow.review.pinning import Pinned, Request, pin
from codex_workflow.review.subject import subject_of
from codex_workflow.store.history import StoredHistory
from codex_workflow.store.store import Store
from codex_workflow.workflow import jobs
from codex_workflow.workflow.choice import asks_anew
from codex_workflow.workflow.record import Workflow
from codex_workflow.workspace.home import credential_patterns
from codex_workflow.workspace.masking import scanner
from codex_workflow_protocol.errors import WorkflowError


async def users_rules(services: Services, root: str) -> dict[str, Any]:
    """The fields of `Rules` that come from the user's machine and their Codex.

    They name more secret files, so no file of the project may be stored before they are known.
    """
    scanner.load_in_background()  # while Codex starts
    services.workspaces.forget_files(root)
    credentials, worktrees = await services.offload(
        lambda: (credential_patterns(root), services.workspaces.other_worktrees(root))
    )
    denied, guidance_names, under_policy = await services.codex.file_rules(root, worktrees)
    secrets = (*credentials, *denied)
    return {"user_secrets": secrets, "guidance_names": guidance_names, "under_policy": under_policy}


async def with_users_rules(services: Services, record: Workflow, root: str) -> Workflow:
    return record.but(rules=record.rules.but(**await users_rules(services, root)))


async def prepare(services: Services, record: Workflow, request: Request) -> Pinned:
    """Pin the subject and decide the request's next step, without storing a workflow.

    If the content already has its verdict, its snapshot is stored already, so Codex need not be started. If
    Codex cannot say which files it may not read, the step is `failed`, and nothing is pinned.
    """
    if record.rounds and not (record.job or asks_anew(record, request.job)):
        here = record.but(site=record.site.but(root=request.place.root))
        subject = subject_of(services.workspaces, services.settings, here, request.selection)
        if await services.offload(subject.fingerprint) == record.fingerprint:
            pinned = await services.offload(pin_subject, services, record, request)
            if pinned.step == "repeat":
                return pinned
    try:
        record = await with_users_rules(services, record, request.place.root)
    except WorkflowError as error:
        if record.job or request.is_preview or error.kind == "interrupted":
            raise
        if not record.revision:
            await choose_model(services, record, "reviewer")  # a workflow that could never run is not stored
        return Pinned("failed", record.but(error=jobs.failure_of(error)))
    return await services.offload(pin_subject, services, record, request)


def pin_subject(services: Services, record: Workflow, request: Request) -> Pinned:
    """This runs in a worker thread, which needs a connection of its own."""
    with closing(Store(services.store.db.path.parent, read_only=True)) as store:
        history = StoredHistory(store, request.place.repository)
        return pin(services.workspaces, services.settings, history, record, request)


async def fitting_part_bytes(services: Services, record: Workflow, evidence: Evidence) -> int:
    """How much of the diff the Reviewer's model can take in one turn."""
    most = services.settings.part_bytes
    if record.allowance.part_bytes:
        most = min(most, record.allowance.part_bytes)
    if sum(len(change.patch.encode()) for change in evidence.unseen) <= sizing.SMALLEST_PART:
        return most
    window = (await choose_model(services, record, "reviewer")).window
    return sizing.part_bytes(record, evidence, most, window)
