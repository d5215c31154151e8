"""Tells whether an agent has edited during its turn, by comparing the files with those at its start.

This runs git, so it needs a worker thread. A hook runs it, so it imports neither trio nor pydantic.
"""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from codex_workflow.review.signs import SignsAt
from codex_workflow.settings_files import typed_values
from codex_workflow.store.turns import Turn
from codex_workflow.workflow.continuation import Loop, Place, loop_for
from codex_workflow.workspace.diff.scope import Scope
from codex_workflow.workspace.git import ancestry
from codex_workflow.workspace.git.ancestry import Move
from codex_workflow.workspace.workspaces import Workspaces


class Edits(NamedTuple):
    place: Place
    files: str  # their fingerprint now
    base: str | None  # the commit before the turn's own commits, if it made any


def turn_at(workspaces: Workspaces, cwd: str, now: float) -> Turn:
    place = workspaces.project_at(cwd)
    moves = sum(move.at >= int(now) for move in _moves(workspaces, place))
    return Turn(now, place.root, *_files_at(workspaces, place), moves)


def edits_with_no_loop(
    workspaces: Workspaces, turn: Turn, loops: Sequence[Loop], cwd: str, agent: str | None
) -> Edits | None:
    """What the turn has changed at `cwd`, unless an unfinished loop is there, which has its own nudge."""
    place = workspaces.place(workspaces.root(cwd))
    files, uncommitted = _files_at(workspaces, place)
    if files == turn.files:
        return None
    moves = _moves(workspaces, place)
    recent = sum(move.at >= int(turn.began_at) for move in moves)
    if place.root == turn.root:
        recent -= turn.moves  # those that came in the same second as the turn's start, but before it
    elif place.root == place.repository or not 0 < recent == len(moves):
        # The agent is in another folder, whose earlier state we do not know. Its edits count only if that is
        # a worktree that was made during the turn.
        return None
    near = [loop for loop in loops if loop.repository == place.repository]
    loop = loop_for(near, place, SignsAt(workspaces, place, files), agent)
    if loop and (loop.phase == "blocked" or (loop.active and not loop.passed)):
        return None
    if base := _before_own_commits(workspaces, place, moves[: max(recent, 0)]):
        return Edits(place, files, base)
    return None if uncommitted in ("", turn.uncommitted) else Edits(place, files, None)


def _moves(workspaces: Workspaces, place: Place) -> list[Move]:
    """The entries of HEAD's reflog, latest first."""
    return ancestry.moves_of(workspaces.repository(place.root), "@") if place.commit else []


def _before_own_commits(workspaces: Workspaces, place: Place, moves: Sequence[Move]) -> str | None:
    """The parent of the first commit that these moves made, of those that HEAD now has."""
    if not (moves and place.commit):
        return None
    repo = workspaces.repository(place.root)
    made = ancestry.made_on(repo, moves)
    own = (move.commit for move in reversed(moves) if move.commit in made)
    first = next((each for each in own if ancestry.fork_point(repo, each, place.commit) == each), None)
    return first and repo.resolve(f"{first}^")


def _files_at(workspaces: Workspaces, place: Place) -> tuple[str, str]:
    """`Turn.files` and `Turn.uncommitted`, which is empty if no uncommitted file needs a review."""
    typed = typed_values("exclude", Path(place.root))
    entries = (entry for value in typed for entry in (value if isinstance(value, list) else [value]))
    exclude = [entry for entry in entries if isinstance(entry, str)]  # a review reports any other value
    files, ids = workspaces.uncommitted(place.root, Scope((), exclude))
    return files, sha256(ascii(sorted(ids.items())).encode()).hexdigest() if ids else ""
