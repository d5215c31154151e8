"""Tells the author's commits from the base's, and answers other questions about a repository's history.

A commit's author name and e-mail address do not help, since one person often both writes a change and merges
other work. A commit is the author's if their branch's reflog shows it being made there, or if this clone
pushed it before any base branch had it. Otherwise it is the base's, if a base branch has it.
"""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from codex_workflow.workflow.continuation import Place
from codex_workflow.workflow.spelling import path_name, visible
from codex_workflow.workspace.git.process import GitRefused
from codex_workflow.workspace.git.repository import Repository
from codex_workflow.workspace.git.trees import TreeEntry

TRUNKS = ("main", "master", "trunk", "develop")
_REMOTE_TRUNKS = tuple(f"refs/remotes/*/{name}" for name in ("HEAD", *TRUNKS))
_MADE_HERE = re.compile(r"(commit|cherry-pick|revert|am)\b|.*: Merge made by")
_MERGED = re.compile(r"merge (\S+): ")
_REBASED = re.compile(r".*\(finish\): \S+ onto ([0-9a-f]+)$")
_PUSHED = "update by push"
_MAX_LOG = 1000  # entries of a branch's log, and commits of a history
_MAX_FOLLOWED = 10  # of a branch's latest rebases, and of the branches that it has merged
_RAW = re.compile(rb"(?s)\0*\n?(?:([0-9a-f]+)\0|(:+)([^\0]+)\0([^\0]+)\0)")


class Move(NamedTuple):
    """One entry of a branch's reflog."""

    commit: str
    at: int
    how: str


class Arrival(NamedTuple):
    """The commits after `since`, up to `until`, came from a base branch, except for those in `own`."""

    since: str
    until: str
    own: frozenset[str]


class FileEdit(NamedTuple):
    commit: str
    path: bytes
    old: TreeEntry | None
    new: TreeEntry | None
    in_merge: bool


def moves_of(repo: Repository, branch: str) -> list[Move]:
    """The branch's reflog, latest first. Empty if the branch is gone, or git keeps no reflogs here."""
    return _reflog(repo, "HEAD" if branch.startswith("@") else f"refs/heads/{branch}")


def _reflog(repo: Repository, ref: str) -> list[Move]:
    rows = (
        row.split("\0")
        for row in _lines(repo, *_log("-g", "--date=unix", "--format=%H%x00%gd%x00%gs"), ref, "--")
    )
    return [Move(row[0], int(row[1].rpartition("{")[2][:-1]), row[2]) for row in rows if len(row) == 3]


def made_on(repo: Repository, moves: Sequence[Move]) -> set[str]:
    """The commits that a branch's reflog shows being made on it, including those that its rebases rewrote."""
    own = {move.commit for move in moves if _MADE_HERE.match(move.how)}
    rebases = [(onto[1], move.commit) for move in moves if (onto := _REBASED.match(move.how))]
    return own.union(*(commits_between(repo, onto, tip) for onto, tip in rebases[:_MAX_FOLLOWED]))


def arrivals(
    repo: Repository, start: str, place: Place, base: str | None, own: Collection[str], began: float
) -> Iterator[Arrival]:
    """Yields the commits that have come in from base branches since `start`, as by a pull or a rebase.

    `own` are the author's commits from earlier branches. `began` is when the work began, as a Unix time.
    """
    tips = _base_tips(repo, place.branch, base)
    if not tips:
        return
    heads = [head for head in (place.commit, place.merging) if head]
    forks = [
        fork for head in heads for fork in _lines(repo, "merge-base", "--all", head, *tips) if fork != start
    ]
    if not forks:
        return
    moves = moves_of(repo, place.branch)
    if not moves:  # without a reflog, any commit may be the author's
        return

    merged = dict.fromkeys(name[1] for move in moves if (name := _MERGED.match(move.how)))
    side_branches = [name for name in merged if name not in tips][:_MAX_FOLLOWED]
    authored = made_on(repo, moves).union(own)
    for side in side_branches:
        authored |= made_on(repo, moves_of(repo, side))
    if not base:
        authored |= _pushed_to(repo, tips, start, began)

    # An arrival ends at a commit of the base's, and not at a fork, which is the author's own commit once they
    # have pushed it. So what the author did on top, even in a merge, never enters the baseline.
    reached, arrived = [start], set[str]()
    for commit in _lines(repo, "rev-list", "--topo-order", *forks, f"^{start}", "--"):
        if commit in authored or commit in arrived:
            continue
        arrived |= commits_between(repo, start, commit)
        if since := fork_point(repo, commit, *reached):
            yield Arrival(since, commit, frozenset(commits_between(repo, since, commit) & authored))
            reached.append(commit)


def _pushed_to(repo: Repository, tips: Sequence[str], start: str, began: float) -> set[str]:
    """The commits after `start` that this clone has pushed to those branches since `began`.

    A push does not count for what one of the branches already had. For example, after a rebase on `main`, a
    push of `feature` sends commits of `main` too.
    """
    refs = {ref for ref in _lines(repo, "rev-parse", "--symbolic-full-name", *tips) if "/remotes/" in ref}
    logs = {ref: _whole_reflog(repo, ref) for ref in refs}
    pushed = set[str]()
    for ref, moves in logs.items():
        pushes = [n for n, move in enumerate(moves) if move.how == _PUSHED and move.at >= int(began)]
        for n in pushes[:_MAX_FOLLOWED]:
            push, previous = moves[n], [move.commit for move in moves[n + 1 : n + 2]]
            elsewhere = (_tip_before(repo, logs[other], push) for other in refs - {ref})
            known = (f"^{commit}" for commit in (start, *previous, *elsewhere) if commit)
            pushed.update(_lines(repo, "rev-list", push.commit, *known, "--"))
    return pushed


def _whole_reflog(repo: Repository, ref: str) -> list[Move]:
    """A remote branch's reflog, and last the commit that it was cloned at, for which git writes no entry."""
    moves = _reflog(repo, ref)
    first = repo.resolve(f"{ref}@{{{len(moves)}}}" if moves else ref)
    if not first or (moves and moves[-1].commit == first):
        return moves
    return [*moves, Move(first, 0, "clone")]


def _tip_before(repo: Repository, moves: Sequence[Move], push: Move) -> str | None:
    """Where a branch stood before a push to another.

    Reflogs count whole seconds. A move in the push's own second came first if the push builds on it.
    """
    for move in moves:
        if move.at < push.at:
            return move.commit
        if move.at == push.at and push.commit != move.commit == fork_point(repo, move.commit, push.commit):
            return move.commit
    return None


def subjects_of(repo: Repository, arrival: Arrival) -> list[tuple[str, str]]:
    """The id and subject line of each commit that is the base's, latest first."""
    rows = _lines(repo, *_log("--no-merges", "--format=%H %s"), arrival.until, f"^{arrival.since}", "--")
    commits = (row.partition(" ") for row in rows)
    return [(key, visible(os.fsencode(text))) for key, _, text in commits if key not in arrival.own]


def commits_to(repo: Repository, since: str, paths: Collection[str]) -> list[tuple[str, str]]:
    """The id and subject line of each commit after `since` that changed one of the paths, latest first."""
    wanted = {edit.commit for edit in edits_in(repo, "HEAD", f"^{since}") if path_name(edit.path) in paths}
    rows = (row.partition(" ") for row in _lines(repo, *_log("--format=%H %s"), "HEAD", f"^{since}", "--"))
    return [(key, visible(os.fsencode(text))) for key, _, text in rows if key in wanted]


def is_branch(repo: Repository, name: str) -> bool:
    full = _lines(repo, "rev-parse", "--verify", "-q", "--symbolic-full-name", "--end-of-options", name)
    return name not in ("HEAD", "@") and any(ref.startswith(("refs/heads/", "refs/remotes/")) for ref in full)


def fork_point(repo: Repository, one: str, *others: str) -> str | None:
    return next(iter(_lines(repo, "merge-base", one, *others)), None)


def commits_between(repo: Repository, since: str, until: str) -> set[str]:
    return set(_lines(repo, "rev-list", until, f"^{since}", "--"))


def edits_in(repo: Repository, *revisions: str) -> list[FileEdit]:
    """The edits to files in these commits, oldest first.

    For a merge, only the files in which it differs from every parent are listed.
    """
    options = (
        "--raw",
        "-c",
        "-z",
        "--no-abbrev",
        "--no-renames",
        "--root",
        "--topo-order",
        "--reverse",
        "--format=%H",
    )
    output, commit, edits = repo.git.run(*_log(*options), *revisions, "--"), "", []
    for name, colons, fields, path in _RAW.findall(output):
        if name:
            commit = name.decode()
            continue
        # There is a colon for each parent. The fields are a mode for each parent and for the commit, then an
        # id for each, then a status. A mode of zero means that the file is absent.
        words, sides = fields.split(), len(colons) + 1
        modes, oids = words[:sides], words[sides:-1]
        old, new = ((modes[n], bytes.fromhex(oids[n].decode())) if int(modes[n]) else None for n in (0, -1))
        edits.append(FileEdit(commit, path, old, new, in_merge=len(colons) > 1))
    return edits


def all_edits(repo: Repository, starts: Sequence[str], last: str) -> list[FileEdit]:
    """Like `edits_in`, for every commit after `starts` however many there are."""
    return edits_in(repo, "--max-count=-1", last, *(f"^{start}" for start in starts))


def stashed_since(repo: Repository, branch: str, moment: float) -> bool:
    name = "(no branch)" if branch.startswith("@") else branch
    rows = (row.partition(" ") for row in _lines(repo, *_log("-g", "--format=%ct %gs"), "refs/stash", "--"))
    return any(
        int(at) >= int(moment) and how.startswith((f"WIP on {name}:", f"On {name}:")) for at, _, how in rows
    )


def unpushed(repo: Repository, commit: str, known: Sequence[str]) -> list[str] | None:
    """The latest ancestors of `commit` that a remote has or that are `known`. What follows is unpushed.

    Returns None if a remote has `commit` itself, or it is known, so that nothing is unpushed.
    """
    return _starts_after(repo, commit, ["--remotes", *known])


def unmerged(repo: Repository, commit: str, known: Sequence[str]) -> list[str] | None:
    """Like `unpushed`, but of a remote's branches only the main ones count."""
    trunks = _lines(repo, "for-each-ref", "--format=%(objectname)", *_REMOTE_TRUNKS)
    return _starts_after(repo, commit, [*trunks, *known])


def _starts_after(repo: Repository, commit: str, others: Sequence[str]) -> list[str] | None:
    rows = _lines(repo, "rev-list", "--boundary", commit, "--not", *others, "--")
    boundary = [row[1:] for row in rows if row.startswith("-")]
    if len(boundary) > 1:
        boundary = _lines(repo, "merge-base", "--independent", *boundary)
    return boundary if rows else None


def pushed_by_default(repo: Repository) -> list[str]:
    """What a bare `git push` would send: the branch that is checked out, unless git is set to send others."""
    matching = repo.config.get("push.default") == "matching"
    listed = any(re.fullmatch(r"remote\..*\.(push|mirror)", key) for key in repo.config)
    rows = (
        _lines(repo, "for-each-ref", "--format=%(refname) %(push)", "refs/heads")
        if matching or listed
        else []
    )
    pairs = (row.partition(" ") for row in rows)
    return [name for name, _, there in pairs if there and (listed or repo.resolve(there))] or ["HEAD"]


def last_change(repo: Repository) -> str | None:
    """The latest commit of this branch that changed any file."""
    return next(iter(_lines(repo, "rev-list", "-1", "--first-parent", "HEAD", "--", ".")), None)


def _base_tips(repo: Repository, branch: str, base: str | None) -> list[str]:
    """The branches that others' commits can come from.

    These are `base` if it is a branch, and otherwise the usual main branches. Their upstreams count too, and
    without such a `base` so does the upstream of `branch`.
    """
    if base and is_branch(repo, base):
        names = [base]
    else:
        usual = (*(f"refs/heads/{name}" for name in TRUNKS), *_REMOTE_TRUNKS)
        names = [branch, *_lines(repo, "for-each-ref", "--format=%(refname:short)", *usual)]
    upstreams = (f"{name}@{{upstream}}" for name in set(names) if f"branch.{name}.merge" in repo.config)
    return [*(name for name in names if name != branch), *filter(repo.resolve, upstreams)]


def _log(*options: str) -> tuple[str, ...]:
    """The arguments of a `git log` that runs no program of the user's, whatever their settings say."""
    return (
        "log",
        "--no-show-signature",
        "--no-ext-diff",
        "--no-textconv",
        "--no-color",
        f"-{_MAX_LOG}",
        *options,
    )


def _lines(repo: Repository, *arguments: str) -> list[str]:
    """The lines that git prints. There are none if it fails, as it does for a missing commit or reflog."""
    with suppress(GitRefused):
        return os.fsdecode(repo.git.run(*arguments)).split("\n")[:-1]
    return []
