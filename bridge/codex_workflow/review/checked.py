"""The gate's third condition: the base's checks have passed on the content. This imports no trio."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from codex_workflow.review.audit import Audit
from codex_workflow.settings import CheckSetting, Settings
from codex_workflow.workflow.changes import Edit
from codex_workflow.workflow.findings import KnownFinding
from codex_workflow.workflow.passes import Pass
from codex_workflow.workflow.spelling import named_path
from codex_workflow.workspace.diff.scope import Scope
from codex_workflow.workspace.git.patterns import Ignored, ignore_rules
from codex_workflow_protocol.errors import WorkflowError


class Checked(NamedTuple):
    hold: bool  # each check that is due has passed, or has been waived
    failed: list[KnownFinding]  # on this very content, since they last passed


def concerns(check: CheckSetting, paths: Iterable[str]) -> bool:
    """Whether a change to these paths can matter to the check."""
    matches = Ignored(ignore_rules("\n".join(check.paths or ["*"]).encode()))
    return any(matches(named_path(path) or b"") for path in paths)


def checks_on(
    audit: Audit,
    settings: Settings,
    scope: Scope,
    known: Mapping[str, KnownFinding],
    is_loose: Callable[[Edit], object],
    sides: Sequence[str],
) -> Checked:
    """`is_loose` is true of an edit to an untracked file that is secret or inert. Such edits are ignored.

    If the base is a merge, `sides` are the trees that it joins. Two sides that each work can break one
    another with no conflict, so what differs from either of them counts as changed.
    """

    @cache
    def differing(tree: str) -> list[str]:
        return [edit.path for edit in audit.merger.versions.edits(tree, audit.content) if not is_loose(edit)]

    def has_checked(candidate: Pass, name: str, check: CheckSetting) -> bool:
        """A pass is given only once each of its checks has passed, or a person has excused it."""
        if any(ran.name == name and _is_command(ran.command, check.run) for ran in candidate.checks):
            with suppress(WorkflowError):  # its snapshot is lost
                return not concerns(check, differing(candidate.new))
        return False

    changed = [edit.path for edit in audit.edits if (named_path(edit.path) or b"") in scope]
    changed += (path for side in sides for path in differing(side))
    passed_at = {  # the number of the latest pass that vouches for each check that is due, or 0
        name: next((each.number for each in audit.passes() if has_checked(each, name, check)), 0)
        for name, check in settings.checks.items()
        if concerns(check, changed)
    }

    def has_failed_since(finding: KnownFinding, last_pass: int) -> bool:
        return any(seen.content == audit.content and seen.after >= last_pass for seen in finding.sightings)

    failed: dict[str, KnownFinding] = {}
    for finding in known.values():
        entry, name = finding.entry, finding.entry.cause
        is_open_check = entry.status == "open" and entry.kind == "check"
        if is_open_check and name in passed_at and has_failed_since(finding, passed_at[name]):
            failed[name] = finding
    return Checked(all(passed_at.values()), [*failed.values()])


def _is_command(stored: str, declared: str) -> bool:
    """A command is stored with its credentials masked."""
    if stored == declared:
        return True
    from codex_workflow.workspace.masking.masker import masked_text  # too slow to import in a hook

    return stored == masked_text(declared)
