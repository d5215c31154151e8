"""Moves a baseline along with its base branch, since what others committed there is not the author's change.

These functions run git, so call them in a worker thread.

The baseline is worked out afresh from where the loop began, so an aborted merge or a reset needs no undoing.
Where it cannot be told whose a change is, the baseline stays behind, and the change is reviewed.
"""

from collections.abc import Sequence

from codex_workflow.workflow.continuation import Place
from codex_workflow.workflow.passes import basis_of
from codex_workflow.workflow.record import Start, Workflow
from codex_workflow.workspace.git import ancestry
from codex_workflow.workspace.git.ancestry import Arrival
from codex_workflow.workspace.workspaces import Workspaces


def moved_to(workspaces: Workspaces, record: Workflow, place: Place, secrets: Sequence[str]) -> Workflow:
    """The record of a loop that goes on at `place`, with its baseline as it is there."""
    start = record.start or Start(
        baseline=record.baseline, head=record.head, commit=place.commit, at=record.updated_at
    )
    # The edits that were uncommitted before the plan have stayed in the other worktree.
    if record.root != place.root and start.head:
        start = start.but(baseline=start.head, head=None)
    if start.commit and place.commit and record.branch not in (None, place.branch):
        start = _on_another_branch(workspaces, record, start, place, secrets)
    record = record.but(
        root=place.root,
        cwd=record.cwd if record.root == place.root else place.root,
        repository=place.repository,
        branch=place.branch,
        commit=place.commit,
        start=start,
        basis=basis_of(record) if record.rounds else None,
    )
    if start.commit and place.commit and (place.commit != start.commit or place.merging):
        start = _followed(workspaces, record, start, place, secrets)
    return record.but(baseline=start.baseline, head=start.head)


def _on_another_branch(
    workspaces: Workspaces, record: Workflow, start: Start, place: Place, secrets: Sequence[str]
) -> Start:
    """The start of a loop that has moved to another branch.

    Commits made on the old branch stay the author's. If none of them came along, and the new branch lacks the
    commit where the loop began, the work starts from where the new branch stood.
    """
    assert start.commit and record.branch and place.commit
    repo = workspaces.repository(place.root)
    before, moves = (ancestry.moves_of(repo, branch) for branch in (record.branch, place.branch))
    if not (before and moves):  # the branch was renamed, and its reflog moved with it
        return start
    fork = next((move for move in moves if move.at < int(start.at)), moves[-1]).commit
    carried = ancestry.made_on(repo, before) & ancestry.commits_between(repo, start.commit, fork)
    start = start.but(own=tuple(sorted({*start.own, *carried})))
    unrelated = ancestry.fork_point(repo, start.commit or "", place.commit) != start.commit
    if unrelated and not (start.own or record.base_ref or place.branch.startswith("@")):
        return _advanced(
            workspaces, place.root, start, Arrival(start.commit or "", fork, frozenset()), secrets
        )
    return start


def _followed(
    workspaces: Workspaces, record: Workflow, start: Start, place: Place, secrets: Sequence[str]
) -> Start:
    assert start.commit and place.commit
    repo, first = workspaces.repository(place.root), start.commit
    fork = ancestry.fork_point(repo, first, place.commit)
    named = record.base_ref and ancestry.is_branch(repo, record.base_ref)
    # The branch was reset, or its base was rewritten.
    if fork and fork != first and (fork == place.commit or named):
        start, first = (
            _advanced(workspaces, place.root, start, Arrival(first, fork, frozenset()), secrets),
            fork,
        )
    own = ancestry.commits_between(repo, first, start.asked) if start.asked else set()
    for arrival in ancestry.arrivals(repo, first, place, record.base_ref, own.union(start.own)):
        start = _advanced(workspaces, place.root, start, arrival, secrets)
    return start


def _advanced(
    workspaces: Workspaces, root: str, start: Start, arrival: Arrival, secrets: Sequence[str]
) -> Start:
    old, new = (workspaces.commit_tree(root, commit) for commit in (arrival.since, arrival.until))
    if arrival.own:
        edits = ancestry.edits_in(workspaces.repository(root), arrival.until, f"^{arrival.since}")
        ours = {edit.path for edit in edits if edit.commit in arrival.own}
        theirs = [e for e in edits if e.path in ours and e.commit not in arrival.own and not e.in_merge]
        new = workspaces.replayed(root, old, new, ours, [(e.path, e.old, e.new) for e in theirs], secrets)
    baseline, head = (
        tree and workspaces.merged(root, tree, old, new, "ours", secrets)
        for tree in (start.baseline, start.head)
    )
    return start.but(baseline=baseline, head=head, commit=arrival.until)
