"""`verify`: whether some content has passed, and the one command that helps if it has not.

It runs in git hooks, so it imports no trio. It writes nothing, so it works inside a host's sandbox.
"""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from typing import Any, Literal

from codex_workflow.review.signs import SignsAt
from codex_workflow.review.verification import Change, Verifier
from codex_workflow.store.loops import loops_of
from codex_workflow.store.store import Store
from codex_workflow.system.paths import state_dir
from codex_workflow.workflow.continuation import Loop, loop_for
from codex_workflow.workflow.passes import passes_of
from codex_workflow.workflow.record import Pass, Workflow
from codex_workflow.workflow.sessions import anonymous_session
from codex_workflow.workflow.spelling import path_name
from codex_workflow.workflow.text import counted
from codex_workflow.workspace.git import ancestry, revisions
from codex_workflow.workspace.snapshot.scan import Scan
from codex_workflow.workspace.snapshot.strays import Strays
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.base import Model
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Amendment, Check, Coverage

_NEAR = 20  # passes that are compared with the content file by file; older ones count if they match exactly
_CHAINED = 1000  # how many of the latest workflows are searched for a chain of passes


class Verification(Model):
    state: Literal["passed", "blocking", "stale", "unreviewed"]
    message: str
    fingerprint: str
    cure: str | None = None  # the command to run
    workflow_id: str | None = None
    scope: str | None = None  # what the review took as the change
    coverage: Coverage | None = None
    checks: tuple[Check, ...] = ()  # without their output
    waived: tuple[str, ...] = ()
    amendments: tuple[Amendment, ...] = ()
    notes: tuple[str, ...] = ()  # open findings that do not block
    not_covered: tuple[str, ...] = ()  # changed, but read by no passing review
    differing: tuple[str, ...] = ()  # the paths that differ from what was reviewed


def verify(cwd: str, staged: bool, commit: str | None) -> Verification:
    with closing(Store(state_dir(), read_only=True)) as store:
        check = _Check(store, cwd)
        return check.commits(commit) if commit else check.uncommitted(staged)


def verify_push(cwd: str, pushes: Sequence[tuple[str, str, str | None]]) -> list[Verification]:
    """Verify each push: a name, its commit, and the commit that it replaces.

    Commits that a remote already has are not checked.
    """
    with closing(Store(state_dir(), read_only=True)) as store:
        check = _Check(store, cwd)
        return [result for push in pushes if (result := check.push(*push))]


class _Check:
    def __init__(self, store: Store, cwd: str) -> None:
        self._store, self._workspaces = store, Workspaces(state_dir(), read_only=True)
        self._place = self._workspaces.place(self._workspaces.root(cwd))
        self._root = self._place.root
        self._repo = self._workspaces.repository(self._root)

    def uncommitted(self, staged: bool) -> Verification:
        workspaces, place = self._workspaces, self._place
        commits = [*filter(None, (place.commit, place.merging))]
        if staged:
            return self._verify(commits, workspaces.staged(self._root), "--staged")
        scan = workspaces.scan(self._root)
        return self._verify(commits, scan.tree.hex(), "", scan)

    def commits(self, named: str) -> Verification:
        first, last, _ = revisions.span_of(self._repo, named)
        content = self._workspaces.commit_tree(self._root, last)
        return self._verify([first] if first else [], content, f"--commit {shlex.quote(named)}")

    def push(self, name: str, commit: str, replaced: str | None) -> Verification | None:
        known = [*filter(None, [replaced and self._repo.resolve(replaced)])]
        if (
            not (last := self._repo.resolve(commit))
            or (starts := ancestry.unpushed(self._repo, last, known)) is None
        ):
            return None
        # After a merge of the base, the range from the base is the one without other people's work.
        first = (
            min(starts, key=known.count)[:12] if starts else self._workspaces.commit_tree(self._root, None)
        )
        tip = name.removeprefix("refs/heads/") if self._repo.resolve(name) == last else last[:12]
        content = self._workspaces.commit_tree(self._root, last)
        return self._verify(starts, content, f"--commit {shlex.quote(f'{first}..{tip}')}")

    def _verify(
        self, commits: Sequence[str], content: str, subject: str, scan: Scan | None = None
    ) -> Verification:
        """`subject` is the options with which `review` takes the same change."""
        starts = [self._workspaces.commit_tree(self._root, commit or None) for commit in commits or [""]]
        with self._workspaces.archive(self._root, content) as archive, archive.store.reading():
            verifier = Verifier(
                archive.trees,
                self._repo,
                Change(commits, starts, content),
                Strays(archive, scan) if scan else None,
            )
            found = self._pass_on(verifier, content)
            if record := self._objecting(found[1].content if found else content, found and found[0]):
                return _objection(record, content)
            if found is None:
                return self._no_pass(verifier, content, subject)
            record, passed = found
            # A check also sees the files in which this content may differ from what passed.
            others = self._store.records.judged(self._place, content) if passed.content != content else []
            if others and others[0].ledger.failed_checks and not others[0].report_only:
                return _objection(others[0], content)
            if unread := verifier.unread(passed, (each for _, each in self._passes())):
                # Going on with a plan would leave out, once more, what was there before it.
                options = subject or ("" if passed.selection.paths else "--base HEAD")
                message = "This content has passed, but no passing review has read all that changed."
                return _refusal("unreviewed", message, content, options, record, not_covered=tuple(unread))
        return Verification(
            state="passed",
            message=f"This content passed review at {passed.at}.",
            fingerprint=content,
            workflow_id=record.id,
            scope=_scope(record, passed),
            coverage=passed.coverage,
            checks=passed.checks,
            waived=passed.waived,
            amendments=passed.amendments,
            notes=passed.notes,
        )

    def _passes(self) -> Iterator[tuple[Workflow, Pass]]:
        for record in self._store.records.judged_in(self._place, _CHAINED):
            yield from ((record, each) for each in passes_of(record))

    def _pass_on(self, verifier: Verifier, content: str) -> tuple[Workflow, Pass] | None:
        for record in self._store.records.judged(self._place, content):
            if passed := next((each for each in passes_of(record) if each.content == content), None):
                return record, passed
        for rank, (record, passed) in enumerate(self._passes()):
            with suppress(WorkflowError):  # its snapshot is lost
                if passed.content == content or (
                    rank < _NEAR and next(verifier.differing(passed), None) is None
                ):
                    return record, passed
        return None

    def _objecting(self, content: str, passing: Workflow | None) -> Workflow | None:
        """A workflow that still has blockers or an unfinished review on this content, if there is one.

        A pass in one workflow does not answer the findings of another.
        """
        settled = (
            {entry.origin for entry in passing.ledger.entries if entry.status != "open"} if passing else ()
        )
        judged = self._store.records.judged(self._place, content)
        for rank, record in enumerate(each for each in judged if not each.report_only):
            blockers = [item for item in record.ledger.blockers if record.origin_of(item) not in settled]
            if (blockers and (record.phase != "cancelled" or not rank)) or (
                record.active and not (passing or record.cleared)
            ):
                return record
        return None

    def _no_pass(self, verifier: Verifier, content: str, subject: str) -> Verification:
        latest = next(
            ((r, p) for r, p in islice(self._passes(), _NEAR) if r.branch in (None, self._place.branch)), None
        )
        changed = verifier.changed(latest[1].selection.exclude if latest else ())
        loop = None if subject.startswith("--commit") else self._loop_with(content)
        if changed and not subject and loop and loop.content is None and loop.baseline == content:
            message = (
                f"These changes are from before plan {loop.id}. Carry that out or cancel it, then review."
            )
            return _unfinished("unreviewed", message, content, loop.id)
        # A loop can go on even when all of its work is committed.
        goes_on = loop and loop.content and loop.baseline != content
        if not (changed or goes_on or subject.startswith("--commit")):
            subject = f"--commit {last[:12]}" if (last := ancestry.last_change(self._repo)) else subject
        with suppress(WorkflowError):  # its snapshot is lost
            if latest:
                differing = tuple(sorted(verifier.differing(latest[1])))
                what = (
                    "What is staged is not what passed."
                    if subject == "--staged"
                    else "The files have changed since they passed."
                )
                return _refusal("stale", what, content, subject, latest[0], differing=differing)
        message = "This content has no passing review."
        return _refusal(
            "unreviewed", message, content, subject, None, not_covered=tuple(map(path_name, changed))
        )

    def _loop_with(self, content: str) -> Loop | None:
        """The loop that `review` would go on with, if its work is in the files and they are this content."""
        signs, session = SignsAt(self._workspaces, self._place), anonymous_session(self._root)
        loop = loop_for(loops_of(self._store.db, session, self._place), self._place, signs)
        is_here = loop and (loop.content is None or signs.present(loop))
        return loop if is_here and self._workspaces.fingerprint(self._root) == content else None


def _objection(record: Workflow, content: str) -> Verification:
    state: Literal["blocking", "unreviewed"] = "blocking" if record.ledger.blockers else "unreviewed"
    blocking = f"This content was reviewed and has {counted(len(record.ledger.blockers), 'blocking item')}."
    message = blocking if record.ledger.blockers else "The review of this content is unfinished."
    return _unfinished(state, message, content, record.id)


def _unfinished(
    state: Literal["blocking", "unreviewed"], message: str, content: str, key: str
) -> Verification:
    cure = f"codex-workflow show {key}"
    return Verification(state=state, message=message, fingerprint=content, cure=cure, workflow_id=key)


def _refusal(
    state: Literal["stale", "unreviewed"],
    message: str,
    content: str,
    options: str,
    record: Workflow | None,
    **files: Any,
) -> Verification:
    cure = f"codex-workflow review {options}".strip()
    return Verification(
        state=state,
        message=message,
        fingerprint=content,
        cure=cure,
        workflow_id=record and record.id,
        **files,
    )


def _scope(record: Workflow, passed: Pass) -> str:
    if passed.selection.description:
        return passed.selection.description
    if record.mode == "planned":
        return "the changes since the task began"
    return f"the changes since {record.base_ref}" if record.base_ref else "the changes that were uncommitted"
