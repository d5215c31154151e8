"""The nudge for a loop. A hook runs it at the end of a turn, so it imports neither trio nor pydantic."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress

from codex_workflow.review.signs import SignsAt
from codex_workflow.store.nudges import DueNudge
from codex_workflow.workflow.continuation import Loop, loop_for
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError


def nudge_to_give(
    workspaces: Workspaces, due: Sequence[DueNudge], loops: Sequence[Loop], cwd: str | None, agent: str | None
) -> DueNudge | None:
    """The nudge of the loop whose work is at `cwd`, or else where the agent last worked.

    `loops` are all of the session's that may go on, latest first. This runs git, so it needs a worker thread.
    """
    roots = [nudge.root for nudge in due if nudge.agent == agent][:1]
    # Without `cwd`, only a subagent can be placed by the first due loop. The main agent's due loops include
    # those of its subagents, which may be in other folders.
    if cwd := cwd or (agent and due[0].root):
        with suppress(WorkflowError):  # the agent may have deleted the folder that it is in
            roots.insert(0, workspaces.root(cwd))
    for root in filter(os.path.isdir, dict.fromkeys(roots)):
        repository = workspaces.repository_of(root)
        if not (near := [loop for loop in loops if loop.repository == repository]):
            continue
        files = workspaces.fingerprint(root)
        wanted = {nudge.workflow_id: nudge for nudge in due if files not in nudge.unless.split()}
        if not wanted:
            continue
        place = workspaces.place(root)
        loop = loop_for(near, place, signs := SignsAt(workspaces, place, files), agent)
        if loop and (nudge := wanted.get(loop.id)) and _is_unreviewed(workspaces, root, nudge, loop, signs):
            return nudge
    return None


def _is_unreviewed(workspaces: Workspaces, root: str, nudge: DueNudge, loop: Loop, signs: SignsAt) -> bool:
    if loop.content is None and not signs.begun(loop):
        return False
    exclude = json.loads(nudge.exclude or "[]")
    if not (exclude or loop.cleared):
        return True
    from codex_workflow.workspace.diff.scope import Scope

    # Neither an excluded file nor a stray image calls for another review.
    return all(
        workspaces.moved_since(root, tree, Scope((), exclude)) for tree in reversed(nudge.unless.split())
    )
