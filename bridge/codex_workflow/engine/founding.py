"""New workflow records. Nothing here stores them."""

from typing import Any

from codex_workflow.engine.context import Services
from codex_workflow.engine.evidence import project_settings
from codex_workflow.workflow.record import Workflow


def found(services: Services, project: dict[str, Any], **fields: Any) -> Workflow:
    settings = services.settings.under(project)
    return Workflow(
        id=services.new_id(),
        project=project,
        cycle_limit=settings.max_review_cycles,
        nudge_limit=settings.max_nudges,
        **fields,
    )


async def found_planned(services: Services, root: str, **fields: Any) -> Workflow:
    """Its baseline is the files as they are now, so that what is already dirty is not blamed on the task."""
    project = await services.offload(project_settings, services.workspaces, root, None)
    secrets = services.settings.under(project).secrets
    baseline = await services.offload(services.workspaces.snapshot, root, secrets)
    return found(services, project, mode="planned", root=root, baseline=baseline, **fields)
