"""Takes the snapshot that a request is about, and finds out what `workflow/choice.py` needs to know of it."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Literal, NamedTuple

from codex_workflow.review.audit import Audit, History
from codex_workflow.review.baselines import moved_to
from codex_workflow.review.declared import due_checks, with_mended_settings, with_present_checks
from codex_workflow.review.evidence import Evidence, gather, places_of
from codex_workflow.review.notes import notes_of, with_notes
from codex_workflow.review.replay import Replay
from codex_workflow.review.restless import check_still
from codex_workflow.review.rules import with_added_secrets
from codex_workflow.review.signs import unless_lost
from codex_workflow.review.sizing import parts_of
from codex_workflow.review.subject import Subject, subject_of
from codex_workflow.settings import Settings
from codex_workflow.workflow.choice import Step, asks_anew, choose
from codex_workflow.workflow.continuation import Place
from codex_workflow.workflow.findings import KnownFinding, earlier_waivers
from codex_workflow.workflow.flags import flags_for, flags_of, is_leak
from codex_workflow.workflow.omissions import SECRET
from codex_workflow.workflow.passes import Pass
from codex_workflow.workflow.record import Change, Entry, ReviewJob, Selection, Workflow
from codex_workflow.workflow.spelling import named_path
from codex_workflow.workspace.diff.scope import Scope
from codex_workflow.workspace.masking.masker import masked_text
from codex_workflow.workspace.workspaces import Workspaces


class Request(NamedTuple):
    place: Place
    selection: Selection
    job: ReviewJob  # what the caller asks for. It names no content yet
    is_preview: bool = False  # a preview is not refused for being too large


class Pinned(NamedTuple):
    step: Step | Literal["failed"]
    record: Workflow  # as it is to be stored
    evidence: Evidence | None = None  # of a new round


def pin(
    workspaces: Workspaces, settings: Settings, history: History, stored: Workflow, request: Request
) -> Pinned:
    """Take the snapshot, and choose what follows.

    If the content cannot be reviewed, this raises and keeps none of the snapshot.
    """

    def take() -> Pinned:
        record, subject, content = _snapshot(workspaces, settings, stored, request)
        rules = settings.under(record.rules.in_force)
        job = request.job.but(
            fingerprint=content, secret_patterns=rules.secret_patterns, block_at=rules.block_at
        )
        with workspaces.merger(record.root, subject.baseline, subject.secrets) as merger:
            audit = Audit(merger, history, content, subject.scope)
            facts = _Facts(workspaces, settings, history, record, job, subject, audit)
            step, chosen = choose(stored, record, job, facts, rules.max_review_cycles)
            if step not in ("checks", "round"):
                return Pinned(step, chosen)
            evidence, settled = facts.evidence(), facts.blockers().settled
            waivers = earlier_waivers(chosen, facts.known(), evidence.unseen)
            chosen = chosen.with_job(parts_passed=facts.parts_passed())
            if record.work.report_only:
                chosen = with_notes(chosen, facts.notes(history))
        if record.cleared and (moved := facts.moved_since(record)):
            check_still(workspaces, record, moved)
        if not request.is_preview:
            parts_of(evidence.unseen, rules.part_bytes, rules.max_parts)
        return Pinned(
            step, chosen.with_job(start=evidence.start, settled=settled, earlier_waivers=waivers), evidence
        )

    return workspaces.atomically(request.place.root, take)


def _snapshot(
    workspaces: Workspaces, settings: Settings, record: Workflow, request: Request
) -> tuple[Workflow, Subject, str]:
    """The record with the subject, the place, the baseline and the secret patterns of this moment."""
    root = request.place.root
    record = with_added_secrets(workspaces, record, root, None)
    rules = settings.under(record.rules.in_force)
    if request.selection.commit:  # commits have a fixed baseline
        record = record.but(site=record.site.but(root=root))
    else:
        record = moved_to(workspaces, record, request.place, rules.secrets)
    record = with_present_checks(workspaces, settings, record)
    subject = subject_of(workspaces, settings, record, request.selection.but(exclude=rules.exclude))
    content = subject.pin()
    if (found := with_added_secrets(workspaces, record, root, content)) != record:
        subject = subject_of(workspaces, settings, found, subject.selection)
        content = subject.pin()  # again, since the content adds secret patterns of its own
    record = with_mended_settings(workspaces, settings, found.with_work(selection=subject.selection), content)
    return record, subject, content


class _Facts:
    """See `choice.Facts`."""

    def __init__(
        self,
        workspaces: Workspaces,
        settings: Settings,
        history: History,
        record: Workflow,
        job: ReviewJob,
        subject: Subject,
        audit: Audit,
    ) -> None:
        self._workspaces, self._settings = workspaces, settings.under(record.rules.in_force)
        self._record, self._job, self._subject, self._audit = record, job, subject, audit
        self._twins = cache(lambda: [] if record.revision else history.judged(audit.content))
        self._leaks = cache(lambda: {flag.flag_key for flag in flags_of(subject.leaks(audit.content))})
        self._known = cache(lambda: history.findings(audit.paths(), [*self._keys(), *self._leaks()]))
        self.blockers = cache(
            lambda: audit.blockers(self.known(), record.verdict.settled, not subject.selection.commit)
        )
        self._due = cache(
            lambda: [
                *map(self._unless_it_is_back, self.blockers().standing),
                *audit.waivers(self.known()),
                *self._excused_flags(),
            ]
        )
        self._replay = cache(self._best_replay)
        self.evidence = cache(lambda: gather(workspaces, settings, record, audit.content, self._start()))

    def twins(self) -> Sequence[Workflow]:
        return self._twins()

    def known(self) -> Mapping[str, KnownFinding]:
        return self._known()

    def due(self) -> Sequence[KnownFinding]:
        return self._due()

    def has_text(self) -> bool:
        return any(change.patch for change in self.evidence().changes)

    def has_unread_text(self) -> bool:
        return any(change.patch for change in self.evidence().unseen)

    def is_unchanged_since(self, judged: Workflow) -> bool:
        is_same = (
            self.moved_since(judged) == []
            and self._checks_stand(judged)
            and self._has_no_newly_held_file(judged)
        )
        return is_same and self._has_same_leaks(judged)

    def moved_since(self, judged: Workflow) -> list[str] | None:
        """The paths that differ from the content of `judged`. None if its scope or baseline was another."""
        verdict, subject = judged.verdict, self._subject
        is_comparable = (
            subject.selection.same_scope(verdict.selection) and subject.baseline == verdict.basis.baseline
        )
        if judged.fingerprint and is_comparable:
            with unless_lost():
                # While something blocks, even a new image may be the fix.
                return subject.differing(judged.fingerprint, self._audit.content, strays=not judged.cleared)
        return None

    def parts_passed(self) -> str | None:
        """See `ReviewJob.parts_passed`."""
        record, audit = self._record, self._audit
        if record.task.planned:
            with unless_lost():
                replay = audit.replay(lambda each: each.partial and each.demands == record.demands)
                return self._workspaces.keep(audit.merger, replay.files) if replay.files else None
        return None

    def _unless_it_is_back(self, finding: KnownFinding) -> KnownFinding:
        """Make a finding that this workflow resolved open again, if its code was removed and has returned.

        `findings.taken_up` ignores the findings that this workflow last updated, so this clears that mark.
        """
        judged = self._record.fingerprint
        is_ours = (finding.workflow_id, finding.entry.status) == (self._record.id, "resolved")
        if judged and is_ours and not any(self._audit.has(finding, s, judged) for s in finding.sightings):
            return finding.but(workflow_id="")
        return finding

    def _excused_flags(self) -> list[KnownFinding]:
        """The flags that this change raises and that have been waived or withdrawn before."""
        ruled = [each for each in self.known().values() if each.entry.status in ("waived", "withdrawn")]
        excused = [each for each in ruled if each.entry.is_flag and each.entry.file in self._audit.files]
        raised = {*map(self._record.key_of, flags_for(self.evidence().changes))} if excused else ()
        return [each for each in ruled if each.key in raised or each.key in self._leaks()]

    def _keys(self) -> list[str]:
        return [each.key_of(item) for each in (self._record, *self.twins()) for item in each.ledger.items]

    def _checks_stand(self, judged: Workflow) -> bool:
        """Whether the checks need not run again.

        A check sees every file, even an inert one or one out of scope, so no file at all may have changed.
        """
        record, audit, ran = self._record, self._audit, judged.verdict.checks
        due = due_checks(self._workspaces, self._settings, record, self._subject.baseline, audit.content)
        declared = {name: masked_text(check.run) for name, check in due.items()}
        waived = {entry.cause for entry in judged.ledger.entries if entry.status == "waived"}
        stand = (
            (not declared or audit.content == judged.fingerprint)
            and declared == {check.name: check.command for check in ran}
            and all(check.status == "passed" or check.name in waived for check in ran)
        )
        return stand or bool(judged.ledger.blockers)  # while something blocks, new runs could not give a pass

    def _has_no_newly_held_file(self, judged: Workflow) -> bool:
        """Staging a secret file changes no content, but it can make the file held."""
        omitted = judged.verdict.coverage.omitted if judged.verdict.coverage else ()
        if not any(each.reason == SECRET and not each.held for each in omitted):
            return True
        held = {change.path for change in self._subject.check(self._audit.content) if change.held}
        return held <= {each.path for each in omitted if each.held}

    def _has_same_leaks(self, judged: Workflow) -> bool:
        """Rewriting the history can add or remove a leak, although it changes no content."""
        heard = {entry.flag_key for entry in judged.ledger.entries if entry.status != "resolved"}
        return {entry.flag_key for entry in judged.ledger.open if is_leak(entry)} <= self._leaks() <= heard

    def notes(self, history: History) -> list[Entry]:
        """The minor findings of the passes that this round builds on, at the lines that they have now."""
        replay, evidence = self._replay(), self.evidence()
        notes = [*notes_of(history, replay.passes)] if replay and evidence.start else []
        files = (note.file for note in notes)
        places = places_of(self._workspaces, self._record.root, evidence, self._subject.secrets, files)
        return [places.follow(note) for note in notes]

    def _start(self) -> str | None:
        with unless_lost():
            if replay := self._replay():
                return self._workspaces.keep(self._audit.merger, replay.files)
        return None

    def _best_replay(self) -> Replay | None:
        """The best replay of what has been read: by this workflow's Reviewer, and by passing reviews."""
        if self._subject.selection.pull_request:  # its report must also list the minor findings of a pass
            return None
        record, job, audit = self._record, self._job, self._audit
        paths = Scope(self._subject.selection.paths)

        def is_within(change: Change) -> bool:
            """A change that reaches beyond `paths` is not used, or some of it would pass without the rest."""
            return all((named_path(name) or b"") in paths for edit in change.edits for name in edit.names)

        def is_usable(each: Pass) -> bool:
            is_as_asked = record.demands in (None, each.demands) and job.quick >= each.quick
            return is_as_asked and not asks_anew(record, job) and is_within(each)

        with unless_lost():
            read = self._read_here()
            replay = audit.replay(is_usable, read if read and is_within(read) else None)
            if replay.files and not any(e.before == e.after for e in audit.left_by(replay)):
                return replay
        return None

    def _read_here(self) -> Change | None:
        """The change that this workflow's Reviewer has read, unless the request is for a deeper round."""
        verdict = self._record.verdict
        is_deeper = self._job.depth.is_deeper_than(verdict.depth)
        if not (self._record.reviewer.has_read and verdict.read and verdict.coverage) or is_deeper:
            return None
        held = {each.path for each in verdict.coverage.omitted if each.held}
        return verdict.read.but(edits=tuple(edit for edit in verdict.read.edits if edit.path not in held))
