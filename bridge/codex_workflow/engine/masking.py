"""Masks secrets in a call's parameters, including the values in the project's secret files."""

from contextlib import suppress

from codex_workflow.engine.services import Services
from codex_workflow.review.claims import P, with_masks
from codex_workflow.review.rules import readable_settings, secrets_of_other_worktrees
from codex_workflow.workflow.record import Workflow
from codex_workflow.workspace.masking import scanner
from codex_workflow.workspace.masking.masker import Masker
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import StartParams, WorkReport


async def masked_params(services: Services, params: P) -> P:
    if not scanner.is_loaded() and isinstance(params, StartParams | WorkReport):
        services.codex.warm()  # the call will need Codex, so start it while the scanner loads
    scanner.load_in_background()
    workflow_id = getattr(params, "workflow_id", None)
    record = services.store.records.get(workflow_id) if workflow_id else None
    return await services.offload(
        lambda: with_masks(params, _masker(services, getattr(params, "cwd", None), record))
    )


def _masker(services: Services, cwd: str | None, record: Workflow | None) -> Masker:
    workspaces = services.workspaces
    with suppress(WorkflowError):  # if the call needs the project, it will report the same error itself
        if cwd:
            root = workspaces.project_at(cwd).root
        elif record:
            root = record.root
        else:
            return Masker()
        rules = record.rules.in_force if record else readable_settings(workspaces, root, None)[0]
        baseline = record.work.baseline if record else None
        secrets = (*services.settings.under(rules).secrets, *secrets_of_other_worktrees(workspaces, root))
        return workspaces.masker(root, secrets, baseline=baseline)
    return Masker()
