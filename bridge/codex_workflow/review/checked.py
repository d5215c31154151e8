"""The third part of the gate: whether the base's checks have passed on some content. It imports no trio."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

from codex_workflow.review.audit import Audit
from codex_workflow.settings import Settings
from codex_workflow.workflow.changes import Edit
from codex_workflow.workflow.findings import KnownFinding
from codex_workflow.workflow.passes import Pass
from codex_workflow.workflow.spelling import named_path
from codex_workflow.workspace.diff.scope import Scope
from codex_workflow_protocol.errors import WorkflowError


class Checked(NamedTuple):
    hold: bool
    failed: list[KnownFinding]  # on this very content, since they last passed


def checks_on(
    audit: Audit,
    settings: Settings,
    scope: Scope,
    known: Mapping[str, KnownFinding],
    is_loose: Callable[[Edit], object],
) -> Checked:
    """`is_loose` tells an edit to an untracked file that is secret or inert, which no check depends on."""

    def has_checked(candidate: Pass) -> bool:
        ran = {check.name: check.command for check in candidate.checks}
        if not all(name in ran and _is_command(ran[name], command) for name, command in checks.items()):
            return False
        with suppress(WorkflowError):  # its snapshot is lost
            return all(map(is_loose, audit.merger.versions.edits(candidate.new, audit.content)))
        return False

    checks = settings.checks
    checked = next(filter(has_checked, audit.passes()), None) if checks else None
    are_needed = checks and any((named_path(edit.path) or b"") in scope for edit in audit.edits)
    since = checked.number if checked else 0
    failed = [
        each
        for each in known.values()
        if each.entry.status == "open" and each.entry.kind == "check" and each.entry.cause in checks
        if any(seen.content == audit.content and seen.after >= since for seen in each.sightings)
    ]
    return Checked(bool(checked or not are_needed), failed)


def _is_command(stored: str, declared: str) -> bool:
    """A command is stored with its credentials masked."""
    if stored == declared:
        return True
    from codex_workflow.workspace.masking.masker import masked_text  # too slow to import in a hook

    return stored == masked_text(declared)
