"""Texts that a hook gives an agent. Hooks must start quickly, so this imports no pydantic."""

from codex_workflow.workflow.text import one_line, quoted


def nudge_text(workflow_id: str | None, root: str, step: str) -> str:
    sender = f"codex-workflow {workflow_id}" if workflow_id else "codex-workflow"
    return (
        f"{sender}, in {one_line(root)}: your work has no passing review. {step} "
        "If the user told you to stop or to skip the review, say that the work is unreviewed, and stop."
    )


def first_review_step(plan_id: str | None, base: str | None) -> str:
    """For work that has no workflow yet. There is a `base` if some of it has been committed."""
    if plan_id:
        return f"Call codex_workflow_review with workflowId {plan_id}, and that folder as `cwd`."
    return f"Call codex_workflow_review_only for that folder{f', with base {base[:12]}' if base else ''}."


def subagent_briefing(plan_id: str, root: str, task: str) -> str:
    return (
        f"codex-workflow {plan_id}, in {one_line(root)}: this session works under a plan, for:\n"
        f"{quoted(one_line(task, 300))}\n"
        "If you are to implement some of it, codex_workflow_status gives you the plan. If you do so in "
        "another worktree, have your part reviewed before you finish: call codex_workflow_review with "
        f"workflowId {plan_id}."
    )
