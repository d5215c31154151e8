"""Which loop a request belongs to. This is the one rule, for every face and for the nudge.

A loop belongs to its work. It waits on its branch while other work goes on, and follows when the work does.
It imports no pydantic, because a hook applies it at the end of a turn.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

FINAL = frozenset({"passed", "blocked", "reported", "failed", "cancelled"})  # the phases that end a workflow
CLEARED = frozenset({"passed", "waiting_review_decision"})  # those in which nothing blocks
SAMPLE = 60  # files that are compared to recognise some work


class Place(NamedTuple):
    """Where a request is made."""

    root: str
    repository: str  # the same for all worktrees of one repository
    branch: str  # `@` and the commit if HEAD is detached; empty without git
    commit: str | None = None
    merging: str | None = None  # the commit that an unfinished merge brings in


class Loop(NamedTuple):
    """As much of a workflow as the rule needs."""

    id: str
    phase: str
    root: str
    repository: str
    branch: str
    commit: str | None  # HEAD when `content` was sent
    base: str | None
    baseline: str
    content: str | None  # what was last sent for review
    updated_at: float

    @property
    def active(self) -> bool:
        return self.phase not in FINAL

    @property
    def cleared(self) -> bool:
        return self.phase in CLEARED

    def is_at(self, place: Place) -> bool:
        return self.branch == place.branch


class Signs(Protocol):
    """What git and the files show of a loop's work, seen from the place. Each may be slow to find out."""

    def present(self, loop: Loop) -> bool:
        """Whether the lines that the loop last sent for review are in the files here."""

    def touched(self, loop: Loop) -> bool:
        """Whether the loop's files are changed here at all. If it has sent nothing, any file counts."""

    def put_away(self, loop: Loop) -> bool:
        """Whether the loop's branch has a newer stash, or commits that are not here."""

    def in_use(self, loop: Loop) -> bool:
        """Whether another worktree is still on the loop's branch, with the work in its files."""

    def committed(self, loop: Loop) -> bool:
        """Whether the change is committed or has reached its base, and the files have moved on since."""


def loop_for(loops: Sequence[Loop], place: Place, signs: Signs) -> Loop | None:
    """The loop that a request at `place` goes on with. `loops` are the session's, latest first."""
    own = occupant(loops, place) or next((loop for loop in loops if loop.is_at(place)), None)
    # A loop that is older than this branch's own was passed over when that began, so it cannot arrive now.
    newer = [] if own and own.active else loops[: loops.index(own)] if own else loops
    arrivals = (loop for loop in newer if (loop.active or loop is loops[0]) and _is_open(loop))
    for loop in (*arrivals, *([own] if own and _is_open(own) else [])):
        if (loop is own or follows(loop, signs)) and not is_finished(loop, signs):
            return loop
    return None


def occupant(loops: Sequence[Loop], place: Place) -> Loop | None:
    """The active loop on this branch. A session has at most one."""
    return next((loop for loop in loops if loop.active and loop.is_at(place)), None)


def follows(loop: Loop, signs: Signs) -> bool:
    """Whether the work of a loop from another branch has come here."""
    if signs.in_use(loop):
        return False
    if loop.content is None:
        return not signs.put_away(loop)
    return signs.present(loop) or (signs.touched(loop) and not signs.put_away(loop))


def takes_along(loop: Loop, place: Place, signs: Signs) -> bool:
    """Whether a loop that a request names goes on at `place`.

    Because it was named, weaker signs of its work will do than for `follows`.
    """
    if loop.is_at(place):
        return True
    if loop.root != place.root and (signs.present(loop) if loop.content else signs.touched(loop)):
        return True
    return follows(loop, signs)


def is_finished(loop: Loop, signs: Signs) -> bool:
    """Whether the loop is over, so that later work begins a new workflow.

    A blocked loop is not over until a person says so, or else a commit would bring new rounds.
    """
    return loop.cleared and signs.committed(loop)


def _is_open(loop: Loop) -> bool:
    return loop.phase not in ("failed", "cancelled")
