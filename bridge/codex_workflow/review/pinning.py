"""Freezes a subject for one round. It blocks."""

from collections.abc import Mapping
from typing import NamedTuple

from codex_workflow.review.rules import with_added_secrets
from codex_workflow.review.subject import subject_of
from codex_workflow.settings import Settings
from codex_workflow.workflow import verdicts
from codex_workflow.workflow.record import Selection, Workflow
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError


class Pinned(NamedTuple):
    record: Workflow  # with the subject, the checkout and the secret patterns of this moment
    fingerprint: str
    is_repeat: bool  # the latest verdict already answers this


def pin(
    workspaces: Workspaces,
    settings: Settings,
    record: Workflow,
    selection: Selection,
    disputes: Mapping[str, str],
    again: bool,
) -> Pinned:
    """If the content cannot be reviewed this raises, and nothing of it has been kept."""
    checkout = workspaces.checkout(record.root)
    record = with_added_secrets(workspaces, record).but(checkout=checkout and tuple(checkout))
    selection = selection.but(exclude=settings.under(record.rules).exclude)

    def take() -> Pinned:
        subject = subject_of(workspaces, record, selection)
        fingerprint = subject.pin(settings.under(record.rules).secrets)
        pinned = with_added_secrets(workspaces, record, fingerprint)
        secrets = settings.under(pinned.rules).secrets
        if pinned.added_secrets != record.added_secrets:  # the content has patterns of its own
            fingerprint = subject.pin(secrets)
        pinned = pinned.but(selection=subject.selection)
        asks_anew = again or verdicts.has_new_dispute(record, disputes)
        if not (is_repeat := not asks_anew and _is_judged(workspaces, pinned, fingerprint)):
            subject.check(fingerprint, secrets)
        return Pinned(pinned, fingerprint, is_repeat)

    return workspaces.atomically(record.root, take)


def _is_judged(workspaces: Workspaces, record: Workflow, fingerprint: str) -> bool:
    now, then = (subject_of(workspaces, record, each) for each in (record.selection, record.judged))
    if not (
        record.fingerprint and record.selection.same_scope(record.judged) and now.baseline == then.baseline
    ):
        return False
    try:
        return not workspaces.changed_paths(record.root, record.fingerprint, fingerprint, now.scope)
    except WorkflowError as error:
        if error.kind != "snapshot_lost":
            raise
        return False
