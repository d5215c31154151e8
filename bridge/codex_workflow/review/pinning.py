"""Freezes a subject for one round. It blocks."""

from collections.abc import Sequence
from typing import NamedTuple

from codex_workflow.review.baselines import moved_to
from codex_workflow.review.inheritance import inherited
from codex_workflow.review.rules import with_added_secrets
from codex_workflow.review.signs import unless_lost
from codex_workflow.review.subject import Subject, subject_of
from codex_workflow.settings import Settings
from codex_workflow.workflow.continuation import Place
from codex_workflow.workflow.passes import basis_of
from codex_workflow.workflow.record import Entry, Selection, Workflow
from codex_workflow.workspace.workspaces import Workspaces

# What pinning brings up to date in a record.
PINNED_FIELDS = (
    *("selection", "added_secrets", "baseline", "head", "start", "basis"),
    *("cwd", "root", "repository", "branch", "commit"),
)


class Pinned(NamedTuple):
    record: Workflow  # with the subject, the place, the baseline and the secret patterns of this moment
    fingerprint: str
    is_repeat: bool  # the latest verdict already answers this
    inherited: tuple[Entry, ...]


class Request(NamedTuple):
    place: Place
    selection: Selection
    asks_anew: bool  # it wants the model's word even if nothing has changed
    others: Sequence[Workflow]  # whose blockers may stand in this content


def pin(workspaces: Workspaces, settings: Settings, record: Workflow, request: Request) -> Pinned:
    """If the content cannot be reviewed this raises, and nothing of it has been kept."""
    place = request.place

    def take() -> Pinned:
        added = with_added_secrets(workspaces, record.but(root=place.root)).added_secrets
        rules = settings.under((here := record.but(added_secrets=added)).rules)
        here = here.but(root=place.root) if here.lane else moved_to(workspaces, here, place, rules.secrets)
        subject = subject_of(workspaces, here, request.selection.but(exclude=rules.exclude))
        fingerprint = subject.pin(rules.secrets)
        here = with_added_secrets(workspaces, here, fingerprint)
        secrets = settings.under(here.rules).secrets
        if here.added_secrets != added:  # the content has patterns of its own
            fingerprint = subject.pin(secrets)
        here = here.but(selection=subject.selection)
        blockers = inherited(workspaces, here, fingerprint, request.others)
        is_repeat = not (request.asks_anew or blockers) and _is_judged(workspaces, here, subject, fingerprint)
        if not is_repeat:
            subject.check(fingerprint, secrets)
        return Pinned(here, fingerprint, is_repeat, blockers)

    return workspaces.atomically(place.root, take)


def is_same_round(record: Workflow, pinned: Workflow, fingerprint: str) -> bool:
    """Whether the unfinished job of `record` is about the very change that has now been pinned."""
    ours = (record.review_job.fingerprint, record.baseline, record.head, record.selection, record.root)
    return ours == (fingerprint, pinned.baseline, pinned.head, pinned.selection, pinned.root)


def _is_judged(workspaces: Workspaces, record: Workflow, subject: Subject, fingerprint: str) -> bool:
    same_question = (
        record.selection.same_scope(record.judged) and subject.baseline == basis_of(record).baseline
    )
    if not (record.fingerprint and same_question):
        return False
    with unless_lost():
        return not workspaces.changed_paths(record.root, record.fingerprint, fingerprint, subject.scope)
    return False
