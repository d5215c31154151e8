"""Tells the author's commits from the base's, and answers other questions about a repository's history.

Commits' names and e-mail addresses do not help, since one person is often both author and merger. A commit is
the author's if their branch's reflog shows it being made there, or if this clone pushed it to the base.
Otherwise it is the base's, if a base branch has it.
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
    """The commits after `since`, up to `until`, have come from a base branch; but for those in `own`."""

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
    own = {move.commit for move in moves if _MADE_HERE.match(move.how)}
    rebases = [(onto[1], move.commit) for move in moves if (onto := _REBASED.match(move.how))]
    return own.union(*(commits_between(repo, onto, tip) for onto, tip in rebases[:_MAX_FOLLOWED]))


def arrivals(
    repo: Repository, start: str, place: Place, base: str | None, own: Collection[str], began: float
) -> Iterator[Arrival]:
    """What has come in since the commit `start`. `own` are the author's commits from earlier branches."""
    tips, reached = _base_tips(repo, place.branch, base), [start]
    heads = filter(None, (place.commit, place.merging)) if tips else ()
    forks = [
        fork for head in heads for fork in _lines(repo, "merge-base", "--all", head, *tips) if fork != start
    ]
    # Without a log, any commit may be the author's.
    if not (forks and (moves := moves_of(repo, place.branch))):
        return
    merged = dict.fromkeys(name[1] for move in moves if (name := _MERGED.match(move.how)))
    sides = [name for name in merged if name not in tips][:_MAX_FOLLOWED]
    made = made_on(repo, moves).union(own, *(made_on(repo, moves_of(repo, side)) for side in sides))
    made |= set() if base else _pushed_to(repo, tips, start, began)
    for fork in forks:
        since = next(iter(_lines(repo, "merge-base", fork, *reached)), None)
        if since and (commits := commits_between(repo, since, fork)) - made:
            yield Arrival(since, fork, frozenset(commits & made))
            reached.append(fork)


def _pushed_to(repo: Repository, tips: Sequence[str], start: str, began: float) -> set[str]:
    """The commits after `start` that pushes from this clone have brought to those branches since `began`."""
    pushed = set[str]()
    for ref in {
        ref for ref in _lines(repo, "rev-parse", "--symbolic-full-name", *tips) if "/remotes/" in ref
    }:
        moves = _reflog(repo, ref)
        pairs = zip(moves, [*moves[1:], None], strict=False)
        pushes = [
            (move, previous) for move, previous in pairs if move.how == _PUSHED and move.at >= int(began)
        ]
        for move, previous in pushes[:_MAX_FOLLOWED]:
            known = [f"^{previous.commit}"] if previous else []
            pushed.update(_lines(repo, "rev-list", move.commit, f"^{start}", *known, "--"))
    return pushed


def subjects_of(repo: Repository, arrival: Arrival) -> list[str]:
    """The id and subject line of each commit that is the base's, latest first."""
    rows = _lines(repo, *_log("--no-merges", "--format=%H %s"), arrival.until, f"^{arrival.since}", "--")
    commits = (row.partition(" ") for row in rows)
    return [f"{key[:7]} {visible(os.fsencode(text))}" for key, _, text in commits if key not in arrival.own]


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
    """Oldest first. Of a merge, only the files in which it differs from every parent."""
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
        modes, oids = fields.split()[: len(colons) + 1], fields.split()[len(colons) + 1 : -1]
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
    """The latest ancestors of `commit` that some remote has, or that are `known`.

    None if that is true of `commit` itself, so that nothing is unpushed.
    """
    rows = _lines(repo, "rev-list", "--boundary", commit, "--not", "--remotes", *known, "--")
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
    """The base that was named, or else the usual ones and the branch itself; and what each pulls from."""
    if base and is_branch(repo, base):
        names = [base]
    else:
        remote = (f"refs/remotes/*/{name}" for name in ("HEAD", *TRUNKS))
        usual = (*(f"refs/heads/{name}" for name in TRUNKS), *remote)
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
    """Git refuses when there is no such commit or log, which here is simply no answer."""
    with suppress(GitRefused):
        return os.fsdecode(repo.git.run(*arguments)).split("\n")[:-1]
    return []
