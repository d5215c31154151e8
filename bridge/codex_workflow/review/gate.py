"""The rule that `verify` applies to a change from a base to some content. It has three conditions.

1. The content can be rebuilt from the base by applying changes that passed, one after another and each one
   whole. Only inert files, the user's own secret files and what the base's settings exclude may differ.
2. No blocker stands.
3. The base's checks have passed on this content, or a person has waived them.

It runs in git hooks, so it writes nothing and imports no trio.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from codex_workflow.review.audit import Audit, History
from codex_workflow.review.checked import checks_on
from codex_workflow.review.replay import Replay
from codex_workflow.settings import Settings
from codex_workflow.workflow.changes import Edit
from codex_workflow.workflow.findings import KnownFinding
from codex_workflow.workflow.omissions import EXCLUDED, SECRET
from codex_workflow.workflow.passes import Pass
from codex_workflow.workflow.spelling import named_path
from codex_workflow.workspace.diff.scope import Scope
from codex_workflow.workspace.git.patterns import secret_paths
from codex_workflow.workspace.holding import Holding
from codex_workflow.workspace.kinds import DATA
from codex_workflow.workspace.snapshot.merging import Merger
from codex_workflow.workspace.snapshot.scan import Scan
from codex_workflow.workspace.snapshot.strays import Strays
from codex_workflow.workspace.snapshot.versions import entry_of
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Omission


class Ruling(NamedTuple):
    passes: list[Pass]  # those that vouch for the content, latest first
    left_out: list[Omission]  # the files that differ from the passes, and are allowed to
    unread: list[str]  # the paths that break condition 1
    blockers: list[KnownFinding]  # those that break condition 2, and checks that failed on this content
    is_checked: bool  # condition 3

    @property
    def holds(self) -> bool:
        return self.is_checked and not (self.unread or self.blockers)


class Gate:
    def __init__(
        self, merger: Merger, history: History, content: str, settings: Settings, scan: Scan | None
    ) -> None:
        """`settings` are the base's. There is a `scan` if the content is the working files."""
        self.scope = Scope((), settings.exclude)
        self.audit = Audit(merger, history, content, self.scope)
        self._history, self.settings, self._versions = history, settings, merger.versions
        self.has_checks = bool(settings.checks)
        self._strays = scan and Strays(merger.versions.archive, scan)
        self._holding = Holding(secret_paths(settings.secrets), self._is_tracked)

    def ruling(self, sides: Sequence[str] = ()) -> Ruling:
        """`sides` are the trees that the base joins, if it is a merge."""
        audit = self.audit
        reasons = self.differences(audit.proof())
        known = self._history.findings(audit.paths())
        checked = checks_on(audit, self.settings, self.scope, known, self._why_loose, sides)
        return Ruling(
            audit.passes(),
            [Omission(path=path, reason=reason) for path, reason in reasons.items() if reason],
            [path for path, reason in reasons.items() if not reason],
            [*audit.blockers(known, {}).standing, *checked.failed],
            is_checked=checked.hold,
        )

    def ruling_on_arrival(self) -> Ruling:
        """The ruling on commits that need no pass, because they may be a teammate's. Only blockers count."""
        known = self._history.findings(())
        found = (*self.audit.unanswered(known), *self.audit.blockers(known, {}).standing)
        blockers = [*{each.key: each for each in found}.values()]
        return Ruling(passes=[], left_out=[], unread=[], blockers=blockers, is_checked=True)

    def differences(self, replay: Replay) -> dict[str, str | None]:
        """Each path at which the content is not the replay, with the reason why it may differ, or None."""
        edits = self.audit.left_by(replay)
        self._versions.expect(version for edit in edits for version in (edit.before, edit.after))
        return {edit.path: self._why_it_may_differ(edit) for edit in edits}

    def is_committed(self) -> bool:
        """Whether the content equals the base, apart from untracked files that are secret or inert."""
        return all(map(self._why_loose, self.audit.edits))

    def _why_it_may_differ(self, edit: Edit) -> str | None:
        if _path(edit) not in self.scope:
            return EXCLUDED
        if reason := self._why_loose(edit):
            return reason
        kinds = [self._versions.kind(edit.path, version) for version in (edit.before, edit.after) if version]
        # A tracked data file is text, so it can contain a credential or a small edit that matters. It needs a
        # pass although it is inert.
        if any(kind.treatment != "inert" for kind in kinds) or (edit.after and kinds[-1].reason == DATA):
            return None
        return None if self._holding.is_secret(_path(edit)) else kinds[-1].reason

    def _why_loose(self, edit: Edit) -> str | None:
        """The reason to ignore an edit, if it is to an untracked file that is secret or inert."""
        if self._is_tracked(path := _path(edit)):
            return None
        if self._holding.is_own_secret(edit.path, edit.after) or self._was_denied(edit):
            return SECRET
        if self._strays:
            is_inert = self._strays.is_stray(path, entry_of(edit.before) if edit.before else None)
        else:
            is_inert = self._versions.kind(edit.path, edit.before or "").treatment == "inert"
        return "inert, and untracked" if is_inert else None

    def _is_tracked(self, path: bytes) -> bool:
        if self._strays:
            return self._strays.is_tracked(path)
        trees = self._versions.archive.trees
        return any(trees.find(bytes.fromhex(tree), path) for tree in (self.audit.base, self.audit.content))

    def _was_denied(self, edit: Edit) -> bool:
        """Whether a pass left this version of the file out as a secret.

        The user's Codex settings can make further files secret. The gate starts no Codex to ask which, so it
        relies on what the review recorded.
        """
        own = Omission(path=edit.path, reason=SECRET)
        with suppress(WorkflowError):  # its snapshot is lost
            trees = (each.new for each in self.audit.passes() if own in each.coverage.omitted)
            return any(edit.after in (None, self._versions.at(tree, edit.path)) for tree in trees)
        return False


def _path(edit: Edit) -> bytes:
    return named_path(edit.path) or b""
