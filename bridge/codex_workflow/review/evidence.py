"""Everything that a round shows the model, gathered from a pinned snapshot."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from codex_workflow.review.rules import ruling_tree
from codex_workflow.review.subject import Subject, subject_of
from codex_workflow.settings import Settings
from codex_workflow.workflow.changes import DiffPart, FileChange, Guide
from codex_workflow.workflow.passes import covered, steps_after
from codex_workflow.workflow.places import Places, spellings
from codex_workflow.workflow.record import Basis, Change, ReviewJob, Verdict, Workflow
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Check, Coverage, Omission


@dataclass(frozen=True)
class Evidence:
    fingerprint: str
    basis: Basis
    changes: Sequence[FileChange]  # everything since the baseline
    unseen: Sequence[FileChange]  # the changes that this round must show the model
    start: str | None  # the tree that `unseen` starts from, unless that is the baseline
    guidance: Sequence[Guide]
    commit_messages: Mapping[str, str]
    checks: Sequence[Check] = ()  # the results of the project's checks on this content
    from_base: Sequence[str] = ()  # files that the base has changed since the last round

    @property
    def coverage(self) -> Coverage:
        reviewed = tuple(change.path for change in self.changes if not change.omitted)
        return Coverage(reviewed=reviewed, omitted=omissions(self.changes))

    def guidance_for(self, part: DiffPart) -> list[Guide]:
        return [g for g in self.guidance if not g.folder or any(p.startswith(g.folder) for p in part.paths)]

    @property
    def renames(self) -> dict[str, str]:
        edits = (change.edit for change in self.unseen if change.edit)
        return {edit.source: edit.path for edit in edits if edit.source}

    def verdict(self, record: Workflow, now: float) -> Verdict:
        """The verdict of a round that has read this evidence, for the record's job."""
        job = record.job if isinstance(record.job, ReviewJob) else None
        read = Change(old=self.basis.baseline, new=self.fingerprint, edits=covered(self.changes))
        # A person is asked only about files that are held in the whole change. So the step does not cover a
        # file that is held in the step alone.
        before_a_person = {change.path for change in self.changes if change.held}
        edits = covered(change for change in self.unseen if change.path in before_a_person or not change.held)
        step = self.start and Change(old=self.start, new=self.fingerprint, edits=edits)
        return record.verdict.but(
            selection=record.work.selection,
            basis=self.basis,
            at=now,
            checks=tuple(self.checks),
            unread=False,
            coverage=self.coverage,
            read=read,
            steps=steps_after(record.verdict.steps, step, read) if step else (),
            settled=job.settled if job else {},
            parts_passed=job and job.parts_passed,
        )


def omissions(changes: Iterable[FileChange]) -> tuple[Omission, ...]:
    return tuple(Omission(path=c.path, reason=c.omitted, held=c.held) for c in changes if c.omitted)


def gather(
    workspaces: Workspaces, settings: Settings, record: Workflow, content: str, start: str | None
) -> Evidence:
    """The model is to be shown the change from `start`, or else all of it."""
    subject = subject_of(workspaces, settings, record)
    changes = subject.check(content)
    unseen, from_base = None, list[str]()
    try:
        unseen = _since(subject, start, content, changes) if start else None
        if record.reviewer.has_read:
            from_base = workspaces.changed_paths(record.root, record.verdict.basis.baseline, subject.baseline)
    except WorkflowError as error:
        if error.kind not in ("snapshot_lost", "too_large"):
            raise
    paths = [change.path for change in changes if change.patch]
    ruling = ruling_tree(workspaces, record.root, subject.selection, subject.baseline)
    return Evidence(
        content,
        subject.basis,
        changes,
        unseen=changes if unseen is None else unseen,
        start=None if unseen is None else start,
        guidance=workspaces.guidance(
            record.root, ruling, content, paths, subject.secrets, record.rules.guidance_names
        ),
        commit_messages=subject.commit_messages(),
        from_base=from_base,
    )


def _since(subject: Subject, start: str, content: str, whole: Sequence[FileChange]) -> list[FileChange]:
    """The change from `start`. A file whose step cannot be shown is shown with its whole change instead."""
    readable = {change.path: change for change in whole if change.patch}
    return [c if c.patch else readable.get(c.path, c) for c in subject.changes(start, content)]


def places_of(
    workspaces: Workspaces, root: str, evidence: Evidence, secrets: Sequence[str], files: Iterable[str | None]
) -> Places:
    changed = [change.path for change in evidence.changes]
    wanted = sorted({path for file in set(files) if file for path in spellings(file, changed)})
    content, baseline = evidence.fingerprint, evidence.basis.baseline
    return Places(
        evidence.changes, workspaces.read(root, content, wanted, secrets, baseline) if wanted else {}
    )
