"""New workflow records. Nothing here stores them."""

from typing import Any

from codex_workflow.engine.runtime.pipeline import users_rules
from codex_workflow.engine.services import Services, digest
from codex_workflow.review.baselines import site_at
from codex_workflow.review.declared import without_credentials
from codex_workflow.review.rules import (
    Governing,
    project_settings,
    rules_for,
    ruling_tree,
    secrets_of_other_worktrees,
)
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
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.params import ReviewOnlyParams


def _governed(services: Services, governing: Governing) -> dict[str, Any]:
    """The fields of a new workflow that come from the settings."""
    project, notices = governing
    settings = services.settings.under(project)
    return {
        "notices": notices,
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
        project_settings(workspaces, root, None)  # a broken file is refused before anything is stored
        head = workspaces.commit_tree(root, place.commit)
        governed = _governed(services, rules_for(workspaces, services.settings, root, head, for_a_plan=True))
        added = secrets_of_other_worktrees(workspaces, root)
        rules = governed["rules"] = governed["rules"].but(added_secrets=added, **users)
        baseline = workspaces.snapshot(root, services.settings.under(rules.in_force).secrets)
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
    plan: Workflow | None,
) -> Workflow:
    """A workflow that begins with a review. This runs git, so it needs a worker thread.

    With `plan`, it reviews a part of that plan in another worktree, including the commits made there.
    """
    workspaces, root = services.workspaces, place.root
    first, beside = _starting_commits(workspaces, place, selection, params, plan)
    baseline = workspaces.commit_tree(root, first)
    governing = rules_for(
        workspaces, services.settings, root, ruling_tree(workspaces, root, selection, baseline)
    )
    if first and beside:
        secrets = services.settings.under(governing.project).secrets
        baseline = workspaces.atomically(root, lambda: workspaces.merge_of(root, [first, *beside], secrets))
    is_fixed_base = params.base and not ancestry.is_branch(workspaces.repository(root), params.base)
    start = Start(
        baseline=baseline,
        commit=None if beside else first,
        at=now,
        asked=place.commit if is_fixed_base else None,
    )
    record = Workflow(
        session_id=session_id,
        agent=params.agent_id,
        phase="executing",
        site=site_at(place._replace(branch="") if selection.commit else place, params.cwd),
        work=Work(start=start, baseline=baseline, base_ref=params.base, report_only=params.report_only),
        task=Task(text=params.task or ""),
        reviewer=RoleThread(model=params.reviewer_model, effort=params.reviewer_effort),
        **_governed(services, governing),
    )
    if params.report_only:  # a report is never continued, so only the very same request shares its lane
        selection = selection.but(lane=f"report {digest(baseline, record.demands, selection)}")
    return record.with_work(selection=selection)


def _starting_commits(
    workspaces: Workspaces,
    place: Place,
    selection: Selection,
    params: ReviewOnlyParams,
    plan: Workflow | None,
) -> tuple[str | None, tuple[str, ...]]:
    """The commit that the change starts from and, for a merge, the commits that are merged into it."""
    if selection.commit:
        return selection.first, selection.beside
    if plan and not params.base:
        return _fork_from(workspaces, place, plan), ()
    first = place.commit
    if params.base or not place.commit:
        first = workspaces.base_commit(place.root, params.base)
    # A report during a merge covers what `verify` asks for: everything that git did not merge by itself.
    if place.merging and params.report_only and not params.base:
        return first, (place.merging,)
    return first, ()


def _fork_from(workspaces: Workspaces, place: Place, plan: Workflow) -> str | None:
    """The last commit that the worktree shares with the plan's branch."""
    repo = workspaces.repository(place.root)
    tip = repo.resolve(f"refs/heads/{plan.site.branch}") or plan.site.commit
    return (tip and place.commit and ancestry.fork_point(repo, tip, place.commit)) or place.commit
