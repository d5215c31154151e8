"""Tells a new session of the plan that an ended one left on its branch. A hook runs it, so it stays light."""

from collections.abc import Sequence

from codex_workflow.store.bequests import Bequest
from codex_workflow.workflow.text import one_line, quoted
from codex_workflow.workspace.workspaces import Workspaces


def offer_at(workspaces: Workspaces, bequests: Sequence[Bequest], cwd: str) -> str | None:
    """The text that offers a plan left on this branch, if any. This runs git, so it needs a worker thread."""
    place = workspaces.place(workspaces.root(cwd))
    for workflow_id, repository, branch, task in bequests:
        if (repository, branch) == (place.repository, place.branch):
            return (
                f"codex-workflow {workflow_id}: an earlier session left this branch a plan, for:\n"
                f"{quoted(one_line(task, 300))}\n"
                "If the user goes on with that work, first call codex_workflow_resume with workflowId "
                f"{workflow_id}, which gives you the plan. Otherwise leave it alone."
            )
    return None
