"""Where a branch stands: what is uncommitted, which commits no review has read, and its workflow.

Like `verify`, it imports no trio and writes nothing.
"""

from contextlib import closing, suppress
from functools import cached_property

from pydantic import Field

from codex_workflow.engine.operations.verification import Verification
from codex_workflow.engine.operations.verify import Verifier
from codex_workflow.store.store import Store
from codex_workflow.system.paths import state_dir
from codex_workflow.workflow.view import summary_of
from codex_workflow.workspace.git import ancestry
from codex_workflow.workspace.git.branches import Ahead, ahead_of_base
from codex_workflow_protocol.base import Model
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Summary

_RECENT = 30  # how many of a folder's workflows are searched for the branch's own
_VERIFIED_ALONE = 5  # up to this many commits are each verified alone, which costs one `verify` apiece


class BranchStatus(Model):
    branch: str | None
    base: str | None
    commits: int  # since the base
    pushed: bool  # there are such commits, and a remote has them all
    committed: Verification | None  # what the gate says of those commits, if there are any
    # The short id and subject line of each commit that may have unread changes.
    unread_commits: tuple[str, ...]
    uncommitted: Verification | None  # what it says of the working files, if any is changed
    workflow: Summary | None  # the latest loop on this branch
    # For each installed hook that git would not run, the reason. The CLI fills this in, because the engine
    # may not import `hosts`.
    lapsed_hooks: dict[str, str] = Field(default_factory=dict)


def branch_status(cwd: str) -> BranchStatus:
    with closing(Store(state_dir(), read_only=True)) as store:
        branch = _Branch(store, cwd)
        name, ahead = branch.place.branch, branch.ahead
        return BranchStatus(
            branch=None if (name or "@").startswith("@") else name,
            base=ahead and ahead.base,
            commits=ahead.commits if ahead else 0,
            pushed=bool(branch.committed) and ancestry.unpushed(branch.verifier.repo, "HEAD", ()) is None,
            committed=branch.committed,
            unread_commits=branch.unread_commits(),
            uncommitted=branch.verifier.of_changed_files() or branch.staged(),
            workflow=branch.workflow(),
        )


def base_to_review(cwd: str, afresh: bool) -> Ahead | None:
    """Where a plain `review` should start, if not at HEAD.

    When nothing is uncommitted, it starts at the branch's base. The exception is a branch with a loop that is
    unfinished, or whose commits have all passed: `review` then goes to that loop.
    """
    with (
        suppress(WorkflowError),  # the review itself will report the error
        closing(Store(state_dir(), read_only=True)) as store,
    ):
        branch = _Branch(store, cwd)
        if not (branch.ahead and branch.ahead.commits) or branch.verifier.has_changed_files():
            return None
        loop = None if afresh else branch.verifier.loop()
        if loop is None:
            return branch.ahead
        commits_passed = branch.committed and branch.committed.state == "passed"
        return None if commits_passed or not loop.passed else branch.ahead
    return None


def unread_commits(cwd: str) -> tuple[str, tuple[str, ...]] | None:
    """The branch's base, and the commits since that no review has read. None if there are none."""
    # The result only adds a note to a pass, so an error here must not fail the review.
    with suppress(WorkflowError), closing(Store(state_dir(), read_only=True)) as store:
        branch = _Branch(store, cwd)
        if branch.ahead and (commits := branch.unread_commits()):
            return branch.ahead.base, commits
    return None


class _Branch:
    def __init__(self, store: Store, cwd: str) -> None:
        self._store, self.verifier = store, Verifier(store, cwd)
        self.place = self.verifier.place
        self.ahead = ahead_of_base(self.verifier.repo, self.place.branch) if self.place.commit else None

    @cached_property
    def committed(self) -> Verification | None:
        if not (self.ahead and self.ahead.commits):
            return None
        return self.verifier.commits(f"{self.ahead.fork}..{self.place.commit}")

    def staged(self) -> Verification | None:
        """The index can hold an edit that the working files no longer have."""
        commit, git = self.place.commit, self.verifier.repo.git
        differs = commit and git.run("diff-index", "--cached", "--name-only", commit, "--")
        return self.verifier.uncommitted(staged=True) if differs else None

    def unread_commits(self) -> tuple[str, ...]:
        """The commits that changed a file which no pass covers, except those that have passed alone."""
        if not (self.ahead and self.committed):
            return ()
        paths = {*self.committed.not_covered, *self.committed.differing}
        if not paths:
            return ()
        commits = ancestry.commits_to(self.verifier.repo, self.ahead.fork, paths)
        if 1 < len(commits) <= _VERIFIED_ALONE:
            not_passed = [each for each in commits if self.verifier.commits(each[0]).state != "passed"]
            commits = not_passed or commits  # if each passed alone, their combination is what is unread
        return tuple(f"{commit[:7]} {subject}" for commit, subject in commits)

    def workflow(self) -> Summary | None:
        ids = self._store.records.recent_ids(root=self.place.root, limit=_RECENT)
        loops = (record for record in map(self._store.records.get, ids) if record and not record.lane)
        # The next part of a plan often begins on a new branch.
        record = next(
            (r for r in loops if r.site.branch == self.place.branch or r.phase == "part_passed"), None
        )
        return summary_of(record, self._store.leases.liveness(record.id)) if record else None
