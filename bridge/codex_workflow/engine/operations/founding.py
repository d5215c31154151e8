"""New workflow records. Nothing here stores them."""

from typing import Any

from codex_workflow.engine.services import Services, digest
from codex_workflow.review.evidence import project_settings
from codex_workflow.settings import PROJECT_FILE, parse_project
from codex_workflow.workflow.record import RoleThread, Workflow
from codex_workflow_protocol.params import ReviewOnlyParams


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
    head = await services.offload(services.workspaces.base, root, None)
    return found(services, project, mode="planned", root=root, baseline=baseline, head=head, **fields)


def found_review(services: Services, root: str, session_id: str, params: ReviewOnlyParams) -> Workflow:
    """It blocks."""
    baseline = services.workspaces.base(root, params.base)
    project, notices = _project_rules(services, root, baseline)
    settings = services.settings.under(project)
    task = params.task or ""
    model = params.reviewer_model or settings.reviewer_model
    effort = params.reviewer_effort or settings.reviewer_effort
    return found(
        services,
        project,
        session_id=session_id,
        cwd=params.cwd,
        root=root,
        mode="review_only",
        phase="executing",
        task=task,
        baseline=baseline,
        base_ref=params.base,
        notices=notices,
        reviewer=RoleThread(model=params.reviewer_model, effort=params.reviewer_effort),
        review_key=digest(baseline, task, model, effort, settings.secret_patterns),
    )


def _project_rules(services: Services, root: str, baseline: str) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The baseline's settings, and a notice if the change would have others.

    A file that git ignores, or one in a folder with no commit, can be in no baseline: it is the user's own.
    """
    workspaces = services.workspaces
    committed, working = (
        workspaces.read(root, tree, [PROJECT_FILE]).get(PROJECT_FILE) for tree in (baseline, None)
    )
    if committed is None and working is not None:
        own = parse_project(working)
        files = workspaces.snapshot(root, services.settings.under(own).secrets)
        if workspaces.is_empty(baseline) or not workspaces.read(root, files, [PROJECT_FILE]):
            return own, ()
    notice = (
        f"{PROJECT_FILE} is part of this change, so its new settings, secret patterns too, do not apply yet."
    )
    differs = (committed or b"").split() != (working or b"").split()  # git may have converted its line ends
    return parse_project(committed), (notice,) if differs else ()
