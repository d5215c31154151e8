"""The nudge. Imports neither trio nor pydantic, because a hook runs it at the end of every turn."""

import json
from typing import TYPE_CHECKING

from codex_workflow.store.nudges import DueNudge

if TYPE_CHECKING:
    from codex_workflow.workspace.workspaces import Workspaces


def has_unreviewed_work(workspaces: "Workspaces", due: DueNudge) -> bool:
    """It blocks."""
    settled = due.unless.split()
    if not (exclude := json.loads(due.exclude or "[]")):
        return workspaces.fingerprint(due.root) not in settled
    from codex_workflow.workspace.diff.scope import Scope

    return all(workspaces.moved_since(due.root, tree, Scope((), exclude)) for tree in reversed(settled))
