"""Where a branch stands: what is uncommitted, which commits no review has read, and its workflow.

Like `verify`, it imports no trio and writes nothing.
"""

from contextlib import closing, suppress
from functools import cached_property

from codex_workflow.engine.operations.verification import Verification
from codex_workflow.engine.operations.verify import Verifier
from codex_workflow.store.store import Store
from codex_workflow.system.paths import state_dir
from codex_workflow.workflow.view import summary_of
from codex_workflow.workspace.git import ancestry
from codex_workflow.workspace.git.branches import Ahead, ahead_of_base
from codex_workflow.workspace.snapshot.scan import Scan
from codex_workflow_protocol.base import Model
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Summary

_RECENT = 30  # of a folder's workflows, which are searched for the branch's
_CHECKED_ALONE = 5  # commits. Each costs as much as a `verify`


class BranchStatus(Model):
    branch: str | None
    base: str | None
    commits: int  # since the base
    pushed: bool  # there are such commits, and a remote has them all
    committed: Verification | None  # what the gate says of those commits, if there are any
    unread_commits: tuple[str, ...]  # those that may be to blame: each one's short id and subject line
    uncommitted: Verification | None  # what it says of the working files, if any is changed
    workflow: Summary | None  # the latest loop on this branch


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
            uncommitted=branch.uncommitted() or branch.staged(),
            workflow=branch.workflow(),
        )


def base_to_review(cwd: str, afresh: bool) -> Ahead | None:
    """What a review that names no subject starts from, if that is not HEAD.

    It is the branch's base when nothing is uncommitted, unless a loop goes on or answers already.
    """
    with (
        suppress(WorkflowError),
        closing(Store(state_dir(), read_only=True)) as store,
    ):  # the review reports it
        branch = _Branch(store, cwd)
        if not (branch.ahead and branch.ahead.commits) or branch.changed_files():
            return None
        loop = None if afresh else branch.verifier.loop()
        is_read = loop and branch.committed and branch.committed.state == "passed"
        return None if loop and (is_read or not loop.cleared) else branch.ahead
    return None


def unread_commits(cwd: str) -> tuple[str, tuple[str, ...]] | None:
    """The branch's base, and the commits since that no review has read. None if there are none."""
    with suppress(WorkflowError), closing(Store(state_dir(), read_only=True)) as store:  # it is only a remark
        branch = _Branch(store, cwd)
        if branch.ahead and (commits := branch.unread_commits()):
            return branch.ahead.base, commits
    return None


class _Branch:
    def __init__(self, store: Store, cwd: str) -> None:
        self._store, self.verifier = store, Verifier(store, cwd)
        self.place, self._workspaces = self.verifier.place, self.verifier.workspaces
        self.ahead = ahead_of_base(self.verifier.repo, self.place.branch) if self.place.commit else None

    @cached_property
    def committed(self) -> Verification | None:
        if not (self.ahead and self.ahead.commits):
            return None
        return self.verifier.commits(f"{self.ahead.fork}..{self.place.commit}")

    def changed_files(self) -> Scan | None:
        """The working files, if any is uncommitted."""
        scan = self._workspaces.scan(self.place.root)
        with self.verifier.gate([*filter(None, [self.place.commit])], scan.tree.hex(), scan) as gate:
            return None if gate.is_committed() and not self.place.merging else scan

    def uncommitted(self) -> Verification | None:
        scan = self.changed_files()
        return self.verifier.of_files(scan) if scan else None

    def staged(self) -> Verification | None:
        """The index can hold an edit that the working files no longer have."""
        commit, git = self.place.commit, self.verifier.repo.git
        differs = commit and git.run("diff-index", "--cached", "--name-only", commit, "--")
        return self.verifier.uncommitted(staged=True) if differs else None

    def unread_commits(self) -> tuple[str, ...]:
        """Those that changed a file which the passes do not account for, and have not passed alone."""
        if not (
            self.ahead
            and self.committed
            and (paths := {*self.committed.not_covered, *self.committed.differing})
        ):
            return ()
        commits = ancestry.commits_to(self.verifier.repo, self.ahead.fork, paths)
        if 1 < len(commits) <= _CHECKED_ALONE:
            commits = [
                each for each in commits if self.verifier.commits(each[0]).state != "passed"
            ] or commits
        return tuple(f"{commit[:7]} {subject}" for commit, subject in commits)

    def workflow(self) -> Summary | None:
        ids = self._store.records.recent_ids(root=self.place.root, limit=_RECENT)
        records = filter(None, map(self._store.records.get, ids))
        record = next((r for r in records if not r.lane and r.site.branch == self.place.branch), None)
        return summary_of(record, self._store.leases.liveness(record.id)) if record else None
