"""Moves a baseline along with its base branch, since others' commits there are not the author's change.

For example, after `git pull` the pulled commits join the baseline, and are not reviewed. The baseline is
worked out afresh each time from where the loop began, so an aborted merge or a reset needs no undoing. If we
cannot tell who made a change, it stays out of the baseline, and so is reviewed.

These functions run git, so call them in a worker thread.
"""

from collections.abc import Sequence
from contextlib import suppress

from codex_workflow.workflow.changes import Edit
from codex_workflow.workflow.continuation import Place
from codex_workflow.workflow.record import Site, Start, Workflow
from codex_workflow.workflow.spelling import path_name
from codex_workflow.workflow.text import listed, one_line
from codex_workflow.workspace.git import ancestry
from codex_workflow.workspace.git.ancestry import Arrival
from codex_workflow.workspace.snapshot.merging import Files, Unmergeable
from codex_workflow.workspace.snapshot.versions import version_of
from codex_workflow.workspace.workspaces import Workspaces

_LEFT_OUT = "These commits came from the base branch, and are not reviewed: "


def moved_to(workspaces: Workspaces, record: Workflow, place: Place, secrets: Sequence[str]) -> Workflow:
    """The record of a loop that goes on at `place`, with its baseline as it is there."""
    start, site, theirs = record.work.start, record.site, list[str]()
    # The edits that were uncommitted before the plan have stayed in the other worktree.
    if site.root != place.root and start.head:
        start = start.but(baseline=start.head, head=None)
    if start.commit and place.commit and site.branch != place.branch:
        start = _on_another_branch(workspaces, record, start, place, secrets)
    cwd = site.cwd if site.root == place.root else place.root
    record = record.but(site=site_at(place, cwd)).with_work(start=start)
    if start.commit and place.commit and (place.commit != start.commit or place.merging):
        start, theirs = _followed(workspaces, record, start, place, secrets)
    record = record.but(notices=tuple(text for text in record.notices if not text.startswith(_LEFT_OUT)))
    if theirs:
        record = record.with_notices(f"{_LEFT_OUT}{listed(theirs, 5)}.")
    return record.with_work(baseline=start.baseline, head=start.head)


def site_at(place: Place, cwd: str) -> Site:
    return Site(
        cwd=cwd, root=place.root, repository=place.repository, branch=place.branch, commit=place.commit
    )


def _on_another_branch(
    workspaces: Workspaces, record: Workflow, start: Start, place: Place, secrets: Sequence[str]
) -> Start:
    """The start of a loop that has moved to another branch.

    Commits made on the old branch stay the author's. If none of them came along, and the new branch lacks the
    commit where the loop began, the work starts from where the new branch stood.
    """
    assert start.commit and place.commit
    repo = workspaces.repository(place.root)
    before, moves = (ancestry.moves_of(repo, branch) for branch in (record.site.branch, place.branch))
    if not (before and moves):  # the branch was renamed, and its reflog moved with it
        return start
    fork = next((move for move in moves if move.at < int(start.at)), moves[-1]).commit
    carried = ancestry.made_on(repo, before) & ancestry.commits_between(repo, start.commit, fork)
    start = start.but(own=tuple(sorted({*start.own, *carried})))
    unrelated = ancestry.fork_point(repo, start.commit or "", place.commit) != start.commit
    if unrelated and not (start.own or record.work.base_ref or place.branch.startswith("@")):
        return _advanced(
            workspaces, place.root, start, Arrival(start.commit or "", fork, frozenset()), secrets
        )
    return start


def _followed(
    workspaces: Workspaces, record: Workflow, start: Start, place: Place, secrets: Sequence[str]
) -> tuple[Start, list[str]]:
    """The start, advanced past the commits that have come in from the base, and those commits' subjects."""
    assert start.commit and place.commit
    repo, first = workspaces.repository(place.root), start.commit
    fork = ancestry.fork_point(repo, first, place.commit)
    named = record.work.base_ref and ancestry.is_branch(repo, record.work.base_ref)
    # The branch was reset, or its base was rewritten.
    if fork and fork != first and (fork == place.commit or named):
        start = _advanced(workspaces, place.root, start, Arrival(first, fork, frozenset()), secrets)
        first = fork
    own = ancestry.commits_between(repo, first, start.asked) if start.asked else set()
    theirs = list[str]()
    for arrival in ancestry.arrivals(
        repo, first, place, record.work.base_ref, own.union(start.own), start.at
    ):
        start = _advanced(workspaces, place.root, start, arrival, secrets)
        theirs += [f"{key[:7]} ({one_line(text, 60)})" for key, text in ancestry.subjects_of(repo, arrival)]
    return start, theirs


def _advanced(
    workspaces: Workspaces, root: str, start: Start, arrival: Arrival, secrets: Sequence[str]
) -> Start:
    old, new = (workspaces.commit_tree(root, commit) for commit in (arrival.since, arrival.until))
    if arrival.own:
        new = _without_own(workspaces, root, old, new, arrival, secrets)
    baseline, head = (
        tree and workspaces.merged(root, tree, old, new, secrets) for tree in (start.baseline, start.head)
    )
    return start.but(baseline=baseline, head=head, commit=arrival.until)


def _without_own(
    workspaces: Workspaces, root: str, old: str, new: str, arrival: Arrival, secrets: Sequence[str]
) -> str:
    """The tree `new` without the author's commits. A line that others changed too stays as in `old`."""
    history = ancestry.edits_in(workspaces.repository(root), arrival.until, f"^{arrival.since}")
    ours = {path_name(edit.path) for edit in history if edit.commit in arrival.own}
    with workspaces.merger(root, old, secrets, marks=False) as merger:
        files: Files = {e.path: e.after for e in merger.versions.edits(old, new) if e.path not in ours}
        for commit, path, before, after, in_merge in history:
            if (name := path_name(path)) in ours and commit not in arrival.own and not in_merge:
                with suppress(Unmergeable):
                    files = merger.applied(
                        files, [Edit(name, version_of(before), version_of(after))], old, ()
                    )
        return workspaces.keep(merger, files)
