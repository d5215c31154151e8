"""New workflow records. Nothing here stores them."""

from typing import Any

from codex_workflow.engine.runtime.pipeline import users_rules
from codex_workflow.engine.services import Services, digest
from codex_workflow.review.baselines import site_at
from codex_workflow.review.declared import without_credentials
from codex_workflow.review.rules import NEWER_SETTINGS, Project, project_settings, rules_for
from codex_workflow.settings import PROJECT_FILE
from codex_workflow.workflow.continuation import Place
from codex_workflow.workflow.record import (
    Allowance,
    RoleThread,
    Rules,
    Selection,
    Start,
    Task,
    Work,
    Workflow,
)
from codex_workflow.workspace.git import ancestry
from codex_workflow_protocol.params import ReviewOnlyParams

_IGNORED = f"Git ignores {PROJECT_FILE}, so its `exclude` does not apply. Put that in your own settings."


def _governed(services: Services, project: Project) -> dict[str, Any]:
    """The fields of a new workflow that come from the settings."""
    settings = services.settings.under(project)
    return {
        "id": services.new_id(),
        "rules": Rules(
            project=without_credentials(project),
            nudge_limit=settings.max_nudges,
            plan_approval=settings.plan_approval,
        ),
        "allowance": Allowance(limit=settings.max_review_cycles),
    }


async def found_planned(services: Services, place: Place, cwd: str, **fields: Any) -> Workflow:
    """A workflow with a plan.

    Its baseline is the files as they are now, so that earlier uncommitted changes are not blamed on the task.
    """
    workspaces, root, now = services.workspaces, place.root, services.store.now()
    users = await users_rules(services, root)

    def begin() -> Workflow:
        governed = _governed(services, project_settings(workspaces, root, None))
        rules = governed["rules"] = governed["rules"].but(**users)
        baseline = workspaces.snapshot(root, services.settings.under(rules.in_force).secrets)
        head = workspaces.commit_tree(root, place.commit)
        start = Start(baseline=baseline, head=head, commit=place.commit, at=now)
        work = Work(start=start, baseline=baseline, head=head)
        return Workflow(site=site_at(place, cwd), work=work, **governed, **fields)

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
    workspaces, root = services.workspaces, place.root
    if selection.commit:
        first, beside = selection.first, selection.beside
    else:
        first = workspaces.base_commit(root, params.base) if params.base or not place.commit else place.commit
        # A report during a merge is about what `verify` asks for: all that git did not merge itself.
        beside = (place.merging,) if place.merging and params.report_only and not params.base else ()
    baseline = workspaces.commit_tree(root, first)
    # A stranger chooses where their branch begins, and could choose a commit with laxer settings.
    ruling = workspaces.commit_tree(root, selection.pull_request.base) if selection.pull_request else baseline
    project, waiting = rules_for(workspaces, root, ruling)
    if first and beside:
        secrets = services.settings.under(project).secrets
        baseline = workspaces.atomically(root, lambda: workspaces.merge_of(root, [first, *beside], secrets))
    fixed = params.base and not ancestry.is_branch(workspaces.repository(root), params.base)
    start = Start(
        baseline=baseline, commit=None if beside else first, at=now, asked=place.commit if fixed else None
    )
    record = Workflow(
        session_id=session_id,
        phase="executing",
        site=site_at(place._replace(branch="") if selection.commit else place, params.cwd),
        work=Work(start=start, baseline=baseline, base_ref=params.base, report_only=params.report_only),
        task=Task(text=params.task or ""),
        reviewer=RoleThread(model=params.reviewer_model, effort=params.reviewer_effort),
        notices=(_IGNORED if workspaces.is_ignored(root, PROJECT_FILE) else NEWER_SETTINGS,)
        if waiting
        else (),
        **_governed(services, project),
    )
    if params.report_only:  # a report is never continued, so only the very same request shares its lane
        selection = selection.but(lane=f"report {digest(baseline, record.demands, selection)}")
    return record.with_work(selection=selection)
