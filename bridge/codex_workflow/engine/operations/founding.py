"""New workflow records. Nothing here stores them."""

from typing import Any

from codex_workflow.engine.services import Services, digest
from codex_workflow.review.rules import project_settings, rules_for
from codex_workflow.review.subject import baseline_of
from codex_workflow.settings import PROJECT_FILE
from codex_workflow.workflow.record import RoleThread, Selection, Workflow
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
    workspaces = services.workspaces

    def begin() -> Workflow:
        project, checkout = project_settings(workspaces, root, None), workspaces.checkout(root)
        return found(
            services,
            project,
            mode="planned",
            root=root,
            baseline=workspaces.snapshot(root, services.settings.under(project).secrets),
            head=workspaces.base(root, None),
            checkout=checkout and tuple(checkout),
            **fields,
        )

    return await services.offload(workspaces.atomically, root, begin)


def found_review(
    services: Services, root: str, session_id: str, selection: Selection, params: ReviewOnlyParams
) -> Workflow:
    """It blocks."""
    baseline = baseline_of(services.workspaces, root, selection, params.base)
    project, waiting = rules_for(services.workspaces, root, baseline)
    notice = (
        f"This review follows its baseline's {PROJECT_FILE}. Of the newer one, only secret patterns apply."
    )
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
        selection=selection,
        notices=(notice,) if waiting else (),
        reviewer=RoleThread(model=params.reviewer_model, effort=params.reviewer_effort),
        review_key=digest(baseline, task, model, effort, settings.secret_patterns),
    )
