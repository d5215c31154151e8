"""Stops a file that keeps changing, such as a log, from making one verdict after another stale."""

from collections.abc import Sequence
from contextlib import suppress

from codex_workflow.review.subject import subject_of
from codex_workflow.settings import Settings
from codex_workflow.workflow.record import RESTLESS_ROUNDS, Workflow
from codex_workflow.workflow.text import listed
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError

_STILL_SECONDS = 30  # doubled for each further round that the file has spoilt
_MAX_COUNTED = 200


def moved_in_round(
    workspaces: Workspaces, settings: Settings, record: Workflow, content: str
) -> dict[str, int]:
    """The files that moved since this round pinned `content`, each with its count of such rounds in a row."""
    with suppress(WorkflowError):  # a failure here must not lose the verdict
        moved = subject_of(workspaces, settings, record).moved_since(content)
        return {path: record.allowance.restless.get(path, 0) + 1 for path in moved[:_MAX_COUNTED]}
    return {}


def check_still(workspaces: Workspaces, record: Workflow, moved: Sequence[str]) -> None:
    """Refuses a round that would read nothing but files which are likely to make it stale again."""
    rounds = min((record.allowance.restless.get(path, 0) for path in moved), default=0)
    if rounds < RESTLESS_ROUNDS:
        return
    wait = _STILL_SECONDS << (rounds - RESTLESS_ROUNDS)
    if any(0 <= workspaces.seconds_since_change(record.root, path) < wait for path in moved):
        raise WorkflowError(
            "busy",
            f"{listed(moved, 5)} changed during each of the last {rounds} reviews, and would make the next "
            f"one stale too. Add it to .gitignore or the `exclude` setting, or leave it unchanged "
            f"for {wait} s.",
        )
