"""Takes the snapshot of a subject that one round will read, and decides whether that needs a round at all."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from codex_workflow.review.baselines import moved_to
from codex_workflow.review.evidence import gather, whole_change
from codex_workflow.review.inheritance import inherited
from codex_workflow.review.restless import check_still
from codex_workflow.review.rules import with_added_secrets
from codex_workflow.review.signs import unless_lost
from codex_workflow.review.sizing import parts_of
from codex_workflow.review.subject import Subject, subject_of
from codex_workflow.settings import Settings
from codex_workflow.workflow.changes import SECRET, FileChange
from codex_workflow.workflow.continuation import Place
from codex_workflow.workflow.passes import basis_of
from codex_workflow.workflow.record import Entry, Selection, Workflow
from codex_workflow.workspace.masking.masker import masked_text
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.views import Coverage

# What pinning brings up to date in a record.
PINNED_FIELDS = (
    *("selection", "added_secrets", "home_secrets", "baseline", "head", "start", "basis"),
    *("cwd", "root", "repository", "branch", "commit"),
)


class Pinned(NamedTuple):
    record: Workflow  # with the subject, the place, the baseline and the secret patterns of this moment
    fingerprint: str
    is_repeat: bool  # the latest verdict already answers this
    inherited: tuple[Entry, ...]
    changes: Sequence[FileChange]  # the whole change; empty if the latest verdict has read it
    checks_only: bool = False  # the latest verdict answers this, except that the checks have yet to run


class Request(NamedTuple):
    place: Place
    selection: Selection
    asks_anew: bool  # the caller wants a model's review even if nothing has changed
    others: Sequence[Workflow]  # other workflows, whose open blockers may apply to this content
    max_parts: int | None


def pin(workspaces: Workspaces, settings: Settings, record: Workflow, request: Request) -> Pinned:
    """If the content cannot be reviewed this raises, and nothing of it has been kept."""
    place = request.place

    def take() -> Pinned:
        found = with_added_secrets(workspaces, record.but(root=place.root))
        rules = settings.under((here := found.but(root=record.root)).rules)
        if here.lane and not here.branch:  # commits have a fixed baseline
            here = here.but(root=place.root)
        else:
            here = moved_to(workspaces, here, place, rules.secrets)
        subject = subject_of(workspaces, here, request.selection.but(exclude=rules.exclude))
        fingerprint = subject.pin(rules.secrets)
        here = with_added_secrets(workspaces, here, fingerprint)
        secrets = settings.under(here.rules).secrets
        if here.added_secrets != found.added_secrets:  # the content has patterns of its own
            fingerprint = subject.pin(secrets)
        here = here.but(selection=subject.selection)
        blockers = inherited(workspaces, here, fingerprint, request.others, secrets)
        moved = _moved(here, subject, fingerprint)
        if moved == [] and not (request.asks_anew or here.amended or blockers):
            checked = _checks_stand(settings.under(here.rules), here, fingerprint)
            if here.unread:
                if checked and here.ledger.failed_checks:
                    return Pinned(here, fingerprint, True, blockers, ())
            elif _holds_nothing_new(settings, here, subject):
                due = not (checked or here.ledger.blockers)
                return Pinned(here, fingerprint, not due, blockers, (), checks_only=due)
        if moved and here.cleared:
            check_still(workspaces, here, moved)
        changes = whole_change(settings, here, subject, fingerprint)
        if request.max_parts and sum(len(change.patch.encode()) for change in changes) > rules.part_bytes:
            parts_of(
                gather(workspaces, settings, here, fingerprint).unseen, rules.part_bytes, request.max_parts
            )
        return Pinned(here, fingerprint, False, blockers, changes)

    return workspaces.atomically(place.root, take)


def is_same_round(record: Workflow, pinned: Workflow, fingerprint: str) -> bool:
    """Whether the unfinished job of `record` is about the very change that has now been pinned."""
    ours = (record.review_job.fingerprint, record.baseline, record.head, record.selection, record.root)
    return ours == (fingerprint, pinned.baseline, pinned.head, pinned.selection, pinned.root)


def holds_all(coverage: Coverage, changes: Iterable[FileChange]) -> bool:
    """Whether a verdict with this coverage already holds for a person every file that `changes` holds."""
    return {c.path for c in changes if c.held} <= {o.path for o in coverage.omitted if o.held}


def _moved(record: Workflow, subject: Subject, fingerprint: str) -> list[str] | None:
    """The paths that differ from the latest verdict's content.

    None if there is nothing to compare with: no verdict, another scope or baseline, or a lost snapshot.
    """
    same_question = (
        record.selection.same_scope(record.judged) and subject.baseline == basis_of(record).baseline
    )
    if record.fingerprint and same_question:
        with unless_lost():
            # While something blocks, even a new image may be the fix.
            return subject.differing(record.fingerprint, fingerprint, strays=not record.cleared)
    return None


def _checks_stand(settings: Settings, record: Workflow, fingerprint: str) -> bool:
    """Whether the stored results of the checks still apply.

    A check sees every file, even one that is inert or out of scope, so the content must be the very same.
    """
    declared = {name: masked_text(command) for name, command in settings.checks.items()}
    can_run_now = settings.checks_without_sandbox == "run" and any(
        c.status == "not_run" for c in record.checks
    )
    same_content = not declared or fingerprint == record.fingerprint
    return same_content and not can_run_now and declared == {c.name: c.command for c in record.checks}


def _holds_nothing_new(settings: Settings, record: Workflow, subject: Subject) -> bool:
    """Whether the latest verdict holds all that must now be held for a person.

    Staging a secret file changes no content, but the file may then no longer pass unread.
    """
    assert record.fingerprint and record.coverage
    if not any(o.reason == SECRET and not o.held for o in record.coverage.omitted):
        return True
    return holds_all(record.coverage, whole_change(settings, record, subject, record.fingerprint))
