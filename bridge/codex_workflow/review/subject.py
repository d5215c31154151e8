"""What a review is about: the working files, the index, or commits. Each has a class here.

A subject can pin its content as a snapshot, say which of its files have moved since, and give its changes and
their commit messages. Its methods do blocking I/O.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from codex_workflow.settings import Settings
from codex_workflow.workflow.changes import FileChange, Leak, with_leaks
from codex_workflow.workflow.record import Basis, Selection, Workflow
from codex_workflow.workflow.spelling import named_path, path_name
from codex_workflow.workflow.text import listed, one_line
from codex_workflow.workspace.diff.scope import Scope
from codex_workflow.workspace.git import revisions
from codex_workflow.workspace.git.patterns import secret_paths
from codex_workflow.workspace.holding import Holding
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import ReviewHereParams, ReviewOnlyParams

_UNDONE = "from where this workflow began: the change has been undone. If that was meant, cancel it"


def select(workspaces: Workspaces, root: str, asked: ReviewOnlyParams) -> Selection:
    """The subject that a request names."""
    paths = _paths_in(root, asked.cwd, asked.paths)
    among = f", in {listed(paths, 3)}" if paths else ""
    if isinstance(asked, ReviewHereParams) and (pull := asked.pull_request):
        if asked.commit or asked.staged or asked.base or not asked.report_only:
            message = (
                "A pull request has its own commits, and can only get a report. "
                "Ask for a report, and give no base, commit or staged option."
            )
            raise WorkflowError("invalid_params", message)
        span = workspaces.span(root, f"{pull.base}..{pull.head}")
        return Selection(
            commit=f"{pull.base}..{pull.head}",
            **span._asdict(),
            paths=paths,
            description=f"pull request #{pull.number} at {pull.head[:8]}{among}",
            pull_request=pull,
            lane=f"{span.first}..{span.last}",
        )
    if asked.commit is None and asked.staged:
        reminder = "Only what is staged is reviewed, so stage the fix."
        return Selection(
            staged=True, paths=paths, description=f"the staged changes{among}", reminder=reminder
        )
    if asked.commit is None:
        return Selection(paths=paths, description=f"the working files{among}" if paths else None)
    if asked.staged or asked.base:
        message = (
            "A review of commits cannot also take a base or the staged changes. "
            "For several commits, give a range: main..HEAD."
        )
        raise WorkflowError("invalid_params", message)
    span = workspaces.span(root, asked.commit)
    if span.branch:
        reminder = f"Only commits are reviewed, so commit the fix to {span.branch.split('/', 2)[2]}."
    else:
        reminder = "That commit cannot change, so once the fix is in the working files, review those instead."
    return Selection(
        commit=asked.commit,
        **span._asdict(),
        paths=paths,
        description=f"{'commits' if '..' in asked.commit else 'commit'} {one_line(asked.commit, 80)}{among}",
        reminder=reminder,
        lane=f"{' '.join((span.first or '', *span.beside))}..{span.branch or span.last}",
    )


def subject_of(
    workspaces: Workspaces, settings: Settings, record: Workflow, selection: Selection | None = None
) -> "Subject":
    """The subject of `selection`, which defaults to that of the workflow's latest request."""
    selection = selection or record.work.selection
    kind = _Commits if selection.commit else _Index if selection.staged else _WorkingFiles
    return kind(workspaces, settings, record, selection)


class Subject(ABC):
    def __init__(
        self, workspaces: Workspaces, settings: Settings, record: Workflow, selection: Selection
    ) -> None:
        self.selection = selection
        self.scope = Scope(selection.paths, selection.exclude)
        rules = settings.under(record.rules.in_force)
        self.secrets = rules.secrets
        # A merge with no conflict has nothing to read, but the checks have yet to run on it.
        self._may_be_empty = bool(selection.beside and rules.checks)
        self._workspaces, self._record, self._root = workspaces, record, record.root
        trusted = (*settings.under(record.rules.project).secrets, *record.rules.user_secrets)
        self._holding = Holding(secret_paths(trusted), self._is_tracked)

    @property
    def baseline(self) -> str:
        return self._record.work.baseline

    @property
    def basis(self) -> Basis:
        return Basis(baseline=self.baseline, head=self._record.work.head, commit=self._record.site.commit)

    @abstractmethod
    def fingerprint(self) -> str:
        """The tree of the content as it is now. This stores no content."""

    @abstractmethod
    def pin(self) -> str:
        """Take a snapshot of the content as it is now, and bring `selection` up to date with it."""

    @abstractmethod
    def moved_since(self, fingerprint: str) -> list[str]:
        """The paths in scope at which the content is no longer that snapshot's."""

    @abstractmethod
    def _why_empty(self, base: str, commit: str) -> str:
        """The end of the sentence "No file differs …".

        `base` and `commit` are the caller's names for those parameters.
        """

    def changes(self, old: str, new: str) -> list[FileChange]:
        """Empty if nothing in scope differs."""
        changes = self._workspaces.diff(
            self._root, old, new, self.secrets, self.baseline, self.scope, self._record.work.head
        )
        return [replace(change, held=True) if self._holding.is_held(change) else change for change in changes]

    def _is_tracked(self, path: bytes) -> bool:
        """Whether a commit would record a change to this file."""
        return True

    def differing(self, old: str, pinned: str, strays: bool) -> list[str]:
        """The paths in scope at which `pinned` differs from `old`. Stray files count only with `strays`."""
        return self._workspaces.changed_paths(self._root, old, pinned, self.scope)

    def commit_messages(self) -> dict[str, str]:
        base = self._record.work.base_ref
        return self._workspaces.commit_messages(self._root, base, "HEAD", self.secrets) if base else {}

    def _commits(self) -> tuple[Sequence[str], str] | None:
        """If the change has commits: those that it starts from, and its last."""
        base, start, head = self._record.work.base_ref, self._record.work.start, self._record.site.commit
        if not (base and start.commit and head):
            return None
        repo = self._workspaces.repository(self._root)
        branches = [] if start.asked else revisions.with_upstream(repo, base)
        starts = [*filter(None, map(repo.resolve, (start.commit, *branches)))]
        return (starts, head) if starts else None

    def leaks(self, content: str) -> list[Leak]:
        """The secrets that are in the change's commits, and no longer in `content`."""
        if not (commits := self._commits()):
            return []
        trees = self.baseline, content
        return self._workspaces.leaks(self._root, commits, trees, self.secrets, self.scope, self._is_tracked)

    def check(self, fingerprint: str) -> list[FileChange]:
        """Returns the whole change, or raises the reason why it cannot be reviewed."""
        self._check_paths(fingerprint)
        try:
            changes = with_leaks(self.changes(self.baseline, fingerprint), self.leaks(fingerprint))
        except WorkflowError as error:
            raise self._unfetched(error) from None
        if not (changes or self._may_be_empty):
            raise self._nothing_to_review(fingerprint)
        return changes

    def _check_paths(self, fingerprint: str) -> None:
        """Refuse a path that is in neither the baseline nor the content."""
        paths, trees = self.selection.paths, (self.baseline, fingerprint)
        unknown = self._workspaces.absent_from(self._root, trees, paths) if paths else None
        if not unknown:
            return
        message = f"There is no {listed(unknown, 3)} in what is reviewed, or git ignores it. Check the path."
        name, to_person = unknown[0], None
        if self._workspaces.commit_named(self._root, name):
            to_person = (
                f"{name} is a commit, not a path. To review what it adds, give --commit HEAD..{name}. "
                f"To review what you have added to it, give --base {name}."
            )
        raise WorkflowError("invalid_params", message, to_person=to_person)

    def _nothing_to_review(self, fingerprint: str) -> WorkflowError:
        def why(base: str, commit: str) -> str:
            if self.baseline == fingerprint:
                return _UNDONE if self._record.rounds else self._why_empty(base, commit)
            if self.selection.paths:
                return "among those paths"
            return "except those that the `exclude` setting leaves out"

        return WorkflowError(
            "nothing_to_review",
            f"No file differs {why('`base`', '`commit`')}.",
            to_person=f"No file differs {why('--base', '--commit')}.",
        )

    def _unfetched(self, error: WorkflowError) -> WorkflowError:
        """Rewords `error` if its cause is a partial clone.

        Git would fetch the missing versions on demand, but we never let it use the network.
        """
        first = self.selection.first or self._record.work.start.commit
        if error.kind != "snapshot_lost" or not (
            first and self._workspaces.repository(self._root).is_partial
        ):
            return error
        command = f"git diff --stat {first[:12]} {(self.selection.last or 'HEAD')[:12]}"
        message = f"This partial clone lacks what the diff needs. Fetch it with `{command}`, and try again."
        return WorkflowError("snapshot_lost", message)


class _WorkingFiles(Subject):
    _tracked: Callable[[bytes], bool] | None = None

    def fingerprint(self) -> str:
        return self._workspaces.fingerprint(self._root)

    def pin(self) -> str:
        return self._workspaces.snapshot(self._root, self.secrets, self.baseline)

    def moved_since(self, fingerprint: str) -> list[str]:
        return self._workspaces.moved_since(self._root, fingerprint, self.scope)

    def changes(self, old: str, new: str) -> list[FileChange]:
        if not (changes := super().changes(old, new)):
            return []
        ignored = {c.path: c for c in self._workspaces.newly_ignored(self._root, new, self.baseline)}
        # An untracked file that is newly ignored has left the snapshot, but it was not deleted.
        for change in changes:
            if change.path in ignored and self._is_tracked(named_path(change.path) or b""):
                del ignored[change.path]
        kept = (change for change in changes if change.path not in ignored or change.status == "added")
        return sorted([*kept, *ignored.values()], key=lambda change: change.path)

    def _is_tracked(self, path: bytes) -> bool:
        """Whether git tracks the file now, or had it in a commit when the work began.

        A plan's baseline has untracked files too, so for a plan `Work.head` is asked instead.
        """
        self._tracked = self._tracked or self._workspaces.tracked(self._root)
        committed = self._record.work.head or self.baseline
        return self._tracked(path) or not self._workspaces.absent_from(
            self._root, [committed], [path_name(path)]
        )

    def differing(self, old: str, pinned: str, strays: bool) -> list[str]:
        paths = super().differing(old, pinned, strays)
        return (
            paths if strays or not paths else sorted({*paths}.intersection(self._moved_but_for_strays(old)))
        )

    @cached_property
    def _moved_but_for_strays(self) -> Callable[[str], list[str]]:
        """Cached, because `pinning.pin` asks more than once and each answer scans the files."""
        return cache(self.moved_since)

    def _why_empty(self, base: str, commit: str) -> str:
        if self._record.task.planned:
            return (
                "since this workflow began. Implement the task first, or cancel it. "
                "Work in another worktree counts once it is merged into this folder"
            )
        if self._record.revision:
            return _UNDONE
        if self._record.work.base_ref:
            return f"since the merge base with {base}. Give an earlier {base}"
        return f"since HEAD. To review committed work, give {base}, such as main, or {commit}, such as HEAD"


class _Index(Subject):
    @property
    def baseline(self) -> str:
        """HEAD's tree.

        A plan's baseline also has the edits that were uncommitted then, which a commit would not take.
        """
        return self._record.work.head or self._record.work.baseline

    def fingerprint(self) -> str:
        return self._workspaces.staged(self._root)

    def pin(self) -> str:
        return self._workspaces.snapshot_index(self._root, self.secrets, self.baseline)

    def moved_since(self, fingerprint: str) -> list[str]:
        return self._workspaces.moved_since(self._root, fingerprint, self.scope, staged=True)

    def _why_empty(self, base: str, commit: str) -> str:
        return "in the index. Stage the change with `git add`, or review the working files"


class _Commits(Subject):
    """If a branch named the commits, the subject follows that branch. Otherwise it never changes."""

    def fingerprint(self) -> str:
        return self._workspaces.commit_tree(self._root, self._last())

    def pin(self) -> str:
        last = self._last()
        self.selection = self.selection.but(last=last, tip=self._tip(last))
        return self._workspaces.snapshot_commit(self._root, last, self.secrets, self.baseline)

    def moved_since(self, fingerprint: str) -> list[str]:
        if (last := self._last()) == self.selection.last:
            return []
        now = self._workspaces.commit_tree(self._root, last)
        return self._workspaces.changed_paths(self._root, fingerprint, now, self.scope)

    def commit_messages(self) -> dict[str, str]:
        assert self.selection.last
        return self._workspaces.commit_messages(
            self._root, self.selection.first, self.selection.last, self.secrets
        )

    def _commits(self) -> tuple[Sequence[str], str]:
        assert self.selection.last
        return [*filter(None, (self.selection.first, *self.selection.beside))], self.selection.last

    def _why_empty(self, base: str, commit: str) -> str:
        return f"in {self.selection.description}. For a range, give the older end first: main..HEAD"

    def _tip(self, last: str) -> str | None:
        """The short id and subject line of `last`. It is reused, since masking loads the scanner."""
        earlier = self._record.work.selection
        if self.selection.pull_request:
            return None
        if self._record.revision and earlier.last == last:
            return earlier.tip
        parent = self._workspaces.commit_named(self._root, f"{last}^")
        message = self._workspaces.commit_messages(self._root, parent, last, self.secrets).get(last, "")
        return one_line(f"{last[:7]} {message.partition(chr(10))[0]}", 80)

    def _last(self) -> str:
        assert self.selection.last
        branch = self.selection.branch
        return (branch and self._workspaces.commit_named(self._root, branch)) or self.selection.last


def _paths_in(root: str, cwd: str, typed: Sequence[str]) -> tuple[str, ...]:
    """The typed paths, relative to the root. Empty, which means all, if one of them is the root itself."""
    names = set()
    for text in typed:
        if "\0" in text:
            raise WorkflowError("invalid_params", "A path cannot hold a NUL character.")
        # A link is a file to git, so only the folders on the way to it are resolved.
        path = Path(os.path.normpath(os.path.join(os.path.realpath(cwd), text)))
        path = (
            Path(root) if os.path.realpath(path) == root else Path(os.path.realpath(path.parent), path.name)
        )
        if not path.is_relative_to(root):
            raise WorkflowError("invalid_params", f"{one_line(text, 200)} is outside the project, {root}.")
        names.add(path_name(os.fsencode(path.relative_to(root).as_posix())))
    return () if "." in names else tuple(sorted(names))
