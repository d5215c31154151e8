"""Masks what a caller has written, with the values in the secret files of the project that it is about."""

from contextlib import suppress

from codex_workflow.engine.services import Services
from codex_workflow.review.claims import P, with_masks
from codex_workflow.review.rules import project_settings
from codex_workflow.workflow.record import Workflow
from codex_workflow.workspace.masking import scanner
from codex_workflow.workspace.masking.masker import Masker
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import StartParams, WorkReport


async def masked_params(services: Services, params: P) -> P:
    if not scanner.is_loaded() and isinstance(params, StartParams | WorkReport):
        services.codex.warm()  # the call will need it, and the two take about as long to start
    scanner.load_in_background()
    workflow_id = getattr(params, "workflow_id", None)
    record = services.store.records.get(workflow_id) if workflow_id else None
    return await services.offload(
        lambda: with_masks(params, _masker(services, getattr(params, "cwd", None), record))
    )


def _masker(services: Services, cwd: str | None, record: Workflow | None) -> Masker:
    workspaces = services.workspaces
    with suppress(WorkflowError):  # if the call needs the project, it reports the same fault
        if root := workspaces.project_at(cwd).root if cwd else record and record.root:
            rules = record.rules.in_force if record else project_settings(workspaces, root, None)
            return workspaces.masker(root, services.settings.under(rules).secrets)
    return Masker()
