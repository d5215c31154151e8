"""What a review round is about, gathered from the workspace. These functions block."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from codex_workflow.settings import PROJECT_FILE, parse_project
from codex_workflow.workflow.changes import FileChange, Part
from codex_workflow.workflow.places import Places
from codex_workflow.workflow.record import Workflow
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Coverage, Omission


@dataclass(frozen=True)
class Evidence:
    fingerprint: str
    changes: Sequence[FileChange]  # everything since the baseline
    unseen: Sequence[FileChange]  # the part of that which this round must show the model
    guidance: Mapping[str, str]

    @property
    def coverage(self) -> Coverage:
        reviewed = tuple(change.path for change in self.changes if not change.omitted)
        return Coverage(reviewed=reviewed, omitted=omissions(self.changes))

    def guidance_for(self, part: Part) -> dict[str, str]:
        """A guidance file governs its own folder and those below."""
        folders = {name: name[: name.rfind("/") + 1] for name in self.guidance}
        return {
            name: self.guidance[name]
            for name, folder in folders.items()
            if not folder or any(path.startswith(folder) for path in part.paths)
        }

    @property
    def renames(self) -> dict[str, str]:
        return {change.old_path: change.path for change in self.unseen if change.old_path}


def omissions(changes: Iterable[FileChange]) -> tuple[Omission, ...]:
    return tuple(Omission(path=change.path, reason=change.omitted) for change in changes if change.omitted)


def project_settings(workspaces: Workspaces, root: str, tree: str | None) -> dict[str, Any]:
    return parse_project(workspaces.read(root, tree, [PROJECT_FILE]).get(PROJECT_FILE))


def gather(workspaces: Workspaces, record: Workflow, fingerprint: str, secrets: Sequence[str]) -> Evidence:
    changes = workspaces.diff(record.root, record.baseline, fingerprint, secrets, record.baseline)
    if not changes:
        raise _nothing_to_review(record)
    guidance = workspaces.guidance(record.root, record.baseline, [change.path for change in changes])
    return Evidence(
        fingerprint, changes, _unseen(workspaces, record, fingerprint, changes, secrets), guidance
    )


def places_of(
    workspaces: Workspaces, root: str, evidence: Evidence, files: Iterable[str | None], secrets: Sequence[str]
) -> Places:
    wanted = sorted({file for file in files if file})
    return Places(
        evidence.changes, workspaces.read(root, evidence.fingerprint, wanted, secrets) if wanted else {}
    )


def _unseen(
    workspaces: Workspaces,
    record: Workflow,
    fingerprint: str,
    changes: Sequence[FileChange],
    secrets: Sequence[str],
) -> Sequence[FileChange]:
    if record.reviewer.seen is None or record.coverage is None:
        return changes
    try:
        delta = workspaces.diff(record.root, record.reviewer.seen, fingerprint, secrets, record.baseline)
    except WorkflowError as error:
        if error.kind not in ("snapshot_lost", "too_large"):
            raise
        return changes
    # An increment is enough only where the model has read what came before it.
    unseen = {change.path: change for change in delta}
    read_before = set(record.coverage.reviewed)
    for change in changes:
        increment = unseen.get(change.path)
        earlier_path = (increment and increment.old_path) or change.path
        if not change.omitted and (earlier_path not in read_before or (increment and increment.omitted)):
            unseen[change.path] = change
    return list(unseen.values())


def _nothing_to_review(record: Workflow) -> WorkflowError:
    if record.revision and (record.rounds or record.mode == "review_only"):
        hint = "from where this workflow began: the change has been undone. If that was meant, cancel it"
    elif record.mode == "planned":
        hint = "since this workflow began. Implement the task first, or cancel it"
    elif record.base_ref:
        hint = "since the merge base with `base`. Give an earlier `base`"
    else:
        hint = "since HEAD. To review committed work, give `base`, such as main or HEAD~1"
    return WorkflowError("nothing_to_review", f"No file differs {hint}.")
