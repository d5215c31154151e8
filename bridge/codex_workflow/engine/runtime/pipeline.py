"""The one way from a request to a round, for `review`, `submit`, the preview and `resume`.

Codex is asked what it may not read, the subject is pinned under those rules, and `workflow/choice.py`
chooses.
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
    """The part of `Rules` that is the user's own. Nothing of the project may be stored before it is known."""
    scanner.load_in_background()  # while Codex starts
    services.workspaces.forget_files(root)
    denied, guidance_names, under_policy = await services.codex.file_rules(root)
    secrets = (*await services.offload(credential_patterns, root), *denied)
    return {"user_secrets": secrets, "guidance_names": guidance_names, "under_policy": under_policy}


async def with_users_rules(services: Services, record: Workflow, root: str) -> Workflow:
    return record.but(rules=record.rules.but(**await users_rules(services, root)))


async def prepare(services: Services, record: Workflow, request: Request) -> Pinned:
    """What the request leads to. It changes no workflow.

    Content that has its verdict is stored already, so repeating that verdict needs no Codex. If Codex cannot
    say what it may not read, the step is `failed`, and nothing has been pinned.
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
    most = min(filter(None, (services.settings.part_bytes, record.allowance.part_bytes)))
    if sum(len(change.patch.encode()) for change in evidence.unseen) <= sizing.SMALLEST_PART:
        return most
    window = (await choose_model(services, record, "reviewer")).window
    return sizing.part_bytes(record, evidence, most, window)
