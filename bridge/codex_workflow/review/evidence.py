"""Everything that a round shows the model, gathered from a pinned snapshot."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from codex_workflow.review.subject import Subject, subject_of
from codex_workflow.settings import Settings
from codex_workflow.workflow.changes import SECRET, FileChange, Guide, Part
from codex_workflow.workflow.passes import basis_of
from codex_workflow.workflow.places import Places, spellings
from codex_workflow.workflow.record import Basis, ReviewJob, Workflow
from codex_workflow.workflow.spelling import named_path
from codex_workflow.workspace.git.patterns import secret_paths
from codex_workflow.workspace.masking.masker import masked_text
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Check, Coverage, Omission


@dataclass(frozen=True)
class Evidence:
    fingerprint: str
    basis: Basis
    changes: Sequence[FileChange]  # everything since the baseline
    unseen: Sequence[FileChange]  # the changes that this round must show the model
    is_whole: bool  # `unseen` starts from the baseline, not from the last round
    guidance: Sequence[Guide]
    commit_messages: Mapping[str, str]
    checks: Sequence[Check] = ()  # the results of the project's checks on this content
    from_base: Sequence[str] = ()  # files that the base has changed since the last round

    @property
    def coverage(self) -> Coverage:
        reviewed = tuple(change.path for change in self.changes if not change.omitted)
        return Coverage(reviewed=reviewed, omitted=omissions(self.changes))

    def guidance_for(self, part: Part) -> list[Guide]:
        return [g for g in self.guidance if not g.folder or any(p.startswith(g.folder) for p in part.paths)]

    @property
    def renames(self) -> dict[str, str]:
        return {change.old_path: change.path for change in self.unseen if change.old_path}


def omissions(changes: Iterable[FileChange]) -> tuple[Omission, ...]:
    return tuple(Omission(path=c.path, reason=c.omitted, held=c.held) for c in changes if c.omitted)


def gather(workspaces: Workspaces, settings: Settings, record: Workflow, fingerprint: str) -> Evidence:
    secrets = settings.under(record.rules).secrets
    subject = subject_of(workspaces, record)
    changes = whole_change(settings, record, subject, fingerprint)
    increment, from_base = _increment(workspaces, subject, record, fingerprint, changes, secrets)
    return Evidence(
        fingerprint,
        subject.basis,
        changes,
        unseen=changes if increment is None else increment,
        is_whole=increment is None,
        guidance=workspaces.guidance(
            record.root,
            subject.baseline,
            fingerprint,
            [c.path for c in changes if c.patch],
            secrets,
            record.guidance_names,
        ),
        commit_messages={key: masked_text(text) for key, text in subject.commit_messages().items()},
        from_base=from_base,
    )


def whole_change(
    settings: Settings, record: Workflow, subject: Subject, fingerprint: str
) -> list[FileChange]:
    """Everything since the baseline.

    A file that is secret only by a pattern which the baseline lacks is held for a person, so that a change
    cannot hide a file by calling it secret.
    """
    is_trusted = secret_paths((*settings.under(record.project).secrets, *record.user_secrets))
    return [
        replace(change, held=True)
        if change.omitted == SECRET and not is_trusted(named_path(change.path) or b"")
        else change
        for change in subject.check(fingerprint, settings.under(record.rules).secrets)
    ]


def places_of(
    workspaces: Workspaces, root: str, evidence: Evidence, secrets: Sequence[str], files: Iterable[str | None]
) -> Places:
    changed = [change.path for change in evidence.changes]
    wanted = sorted({path for file in set(files) if file for path in spellings(file, changed)})
    return Places(
        evidence.changes, workspaces.read(root, evidence.fingerprint, wanted, secrets) if wanted else {}
    )


def _increment(
    workspaces: Workspaces,
    subject: Subject,
    record: Workflow,
    fingerprint: str,
    changes: Sequence[FileChange],
    secrets: Sequence[str],
) -> tuple[list[FileChange] | None, list[str]]:
    """What the Reviewer has yet to read, or None for the whole change; and what the base has changed."""
    first_thorough = isinstance(record.job, ReviewJob) and record.job.reviewers and not record.thorough
    if record.reviewer.seen is None or record.coverage is None or first_thorough:
        return None, []
    baselines = basis_of(record).baseline, subject.baseline
    try:
        from_base = workspaces.changed_paths(record.root, *baselines)
        # Where the base conflicts with what was read, the base's lines are taken, so that the diff shows how
        # the author resolved the conflict.
        seen = workspaces.merged(record.root, record.reviewer.seen, *baselines, "theirs", secrets)
        delta = subject.changes(seen, fingerprint, secrets)
    except WorkflowError as error:
        if error.kind not in ("snapshot_lost", "too_large"):
            raise
        return None, []
    read_before = set(record.coverage.reviewed)
    unseen = {change.path: change for change in delta}
    # An increment is enough only where the model has read what came before it.
    for change in changes:
        increment = unseen.get(change.path)
        earlier_path = (increment and increment.old_path) or change.path
        if not change.omitted and (earlier_path not in read_before or (increment and increment.omitted)):
            unseen[change.path] = change
    return (
        list(unseen.values()) if unseen or record.selection.same_scope(record.judged) else None
    ), from_base
