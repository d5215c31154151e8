"""New workflow records. Nothing here stores them."""

from typing import Any

from codex_workflow.engine.services import Services, digest
from codex_workflow.review.rules import project_settings, rules_for
from codex_workflow.review.subject import first_commit
from codex_workflow.settings import PROJECT_FILE
from codex_workflow.workflow.continuation import Place
from codex_workflow.workflow.record import RoleThread, Selection, Start, Workflow
from codex_workflow.workspace.git import ancestry
from codex_workflow.workspace.home import credential_patterns
from codex_workflow_protocol.params import ReviewOnlyParams


def found(services: Services, project: dict[str, Any], place: Place, start: Start, **fields: Any) -> Workflow:
    settings = services.settings.under(project)
    return Workflow(
        id=services.new_id(),
        root=place.root,
        repository=place.repository,
        commit=place.commit,
        start=start,
        baseline=start.baseline,
        head=start.head,
        project=project,
        cycle_limit=settings.max_review_cycles,
        nudge_limit=settings.max_nudges,
        plan_approval=settings.plan_approval,
        **fields,
    )


async def found_planned(services: Services, place: Place, **fields: Any) -> Workflow:
    """A workflow with a plan.

    Its baseline is the files as they are now, so that earlier uncommitted changes are not blamed on the task.
    """
    workspaces, root, now = services.workspaces, place.root, services.store.now()

    def begin() -> Workflow:
        project = project_settings(workspaces, root, None)
        baseline = workspaces.snapshot(
            root, (*services.settings.under(project).secrets, *credential_patterns(root))
        )
        start = Start(
            baseline=baseline, head=workspaces.commit_tree(root, place.commit), commit=place.commit, at=now
        )
        return found(services, project, place, start, mode="planned", branch=place.branch, **fields)

    return await services.offload(workspaces.atomically, root, begin)


def found_review(
    services: Services,
    place: Place,
    session_id: str,
    selection: Selection,
    params: ReviewOnlyParams,
    now: float,
) -> Workflow:
    """A workflow with no plan. This runs git, so it needs a worker thread."""
    root, first = place.root, first_commit(services.workspaces, place, selection, params.base)
    baseline = services.workspaces.commit_tree(root, first)
    project, waiting = rules_for(services.workspaces, root, baseline)
    notice = (
        f"This review follows its baseline's {PROJECT_FILE}. Of the newer one, only secret patterns apply."
    )
    settings = services.settings.under(project)
    task = params.task or ""
    fixed = params.base and not ancestry.is_branch(services.workspaces.repository(root), params.base)
    model = params.reviewer_model or settings.reviewer_model
    effort = params.reviewer_effort or settings.reviewer_effort
    key = digest(baseline, task, model, effort, settings.secret_patterns, *settings.checks.items())
    if params.report_only:  # a report is never continued, so only the very same request shares its lane
        selection = selection.but(lane=f"report {digest(key, selection)}")
    return found(
        services,
        project,
        place,
        Start(baseline=baseline, commit=first, at=now, asked=place.commit if fixed else None),
        branch="" if selection.commit else place.branch,
        session_id=session_id,
        cwd=params.cwd,
        mode="review_only",
        phase="executing",
        task=task,
        base_ref=params.base,
        selection=selection,
        notices=(notice,) if waiting else (),
        reviewer=RoleThread(model=params.reviewer_model, effort=params.reviewer_effort),
        review_key=key,
        report_only=params.report_only,
    )
