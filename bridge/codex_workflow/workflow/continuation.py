"""Decides which loop a request belongs to. Every face and the nudge use this one rule.

A loop belongs to its work, not to a branch. If the user stashes the work and switches branch, the loop waits
on the old branch. If they take the work along, as with `git switch -c`, the loop follows it.

This module imports no pydantic, because a hook uses it at the end of each turn.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

FINAL = frozenset({"passed", "blocked", "reported", "failed", "cancelled"})  # the phases that end a workflow
PASSED = frozenset({"passed", "waiting_review_decision"})  # those in which all of the task has passed
CLEARED = PASSED | {"part_passed"}  # those in which nothing blocks
SAMPLE = 60  # the most files that are compared to recognise a piece of work


class Place(NamedTuple):
    """Where a request is made."""

    root: str
    repository: str  # the same for all worktrees of one repository
    branch: str  # it begins with `@` if HEAD is detached, and is empty without git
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
    agent: str | None = None  # the subagent that began it
    parts_passed: str | None = None  # `baseline` with the earlier parts of its plan

    @property
    def before_latest_work(self) -> str:
        """A plan is recognised by its latest part, since the earlier ones may be on every branch by now."""
        return self.baseline if self.parts_passed in (None, self.content) else str(self.parts_passed)

    @property
    def active(self) -> bool:
        return self.phase not in FINAL

    @property
    def cleared(self) -> bool:
        return self.phase in CLEARED

    @property
    def passed(self) -> bool:
        return self.phase in PASSED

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


def loop_for(loops: Sequence[Loop], place: Place, signs: Signs, agent: str | None = None) -> Loop | None:
    """The loop that a request at `place` goes on with. `loops` are the session's, latest first.

    The agents of a session share the loops of a folder, but a loop leaves its folder only with its own agent.
    """
    loops = [loop for loop in loops if loop.agent == agent or loop.root == place.root or loop.is_at(place)]
    own = occupant(loops, place) or next((loop for loop in loops if loop.is_at(place)), None)
    for loop in _candidates(loops, own):
        if (loop is own or follows(loop, signs)) and not is_finished(loop, signs):
            return loop
    return None


def _candidates(loops: Sequence[Loop], own: Loop | None) -> list[Loop]:
    """The loops to try, in order: those whose work may have moved to this branch, then the branch's `own`."""
    if own is None:
        newer = loops
    elif own.active:
        newer = []
    else:  # an older loop did not follow when `own` began here, so it cannot follow now
        newer = loops[: loops.index(own)]
    candidates = [loop for loop in newer if loop.active or loop is loops[0]]
    if own:
        candidates.append(own)
    return [loop for loop in candidates if _is_open(loop)]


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
    """Whether a loop that a request names by its id goes on at `place`.

    The caller has named it, so less evidence of its work is needed than for `follows`.
    """
    if loop.is_at(place):
        return True
    if loop.root != place.root and (signs.present(loop) if loop.content else signs.touched(loop)):
        return True
    return follows(loop, signs)


def is_finished(loop: Loop, signs: Signs) -> bool:
    """Whether the loop is over, so that later work begins a new workflow.

    A blocked loop is not over until a person ends it. Otherwise an agent could get fresh rounds by
    committing.
    """
    return loop.passed and signs.committed(loop)


def _is_open(loop: Loop) -> bool:
    return loop.phase not in ("failed", "cancelled")
