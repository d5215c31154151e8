"""Three-way merges of lines, in memory, because `verify` may write no file for git to merge.

A merge never invents or drops a line: it has each line that a side added, and lacks each that a side removed.
That is true in a marked conflict too. So a diff from a merge to the author's files shows exactly the lines
that neither side explains.
"""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

Lines = Sequence[bytes]

CONFLICT = b"<<<<<<< these two sides conflict"
_BETWEEN, _END = b"=======", b">>>>>>>"
_MAX_PAIRS = 400_000_000  # of lines that may have to be compared: 20,000 on each side take a few seconds


class TooDifferent(Exception):
    pass


class _Hunk(NamedTuple):
    """One side puts `added` in place of the base's lines from `start` up to `end`."""

    start: int
    end: int
    added: Lines
    is_ours: bool


def merged(base: Lines, ours: Lines, theirs: Lines, marks_conflicts: bool = True) -> list[bytes]:
    """Where the sides conflict, the result has both between markers, or else ours alone."""
    result, done = list[bytes](), 0
    for hunks in _touching(sorted([*_hunks(base, ours, True), *_hunks(base, theirs, False)])):
        start, end = hunks[0].start, max(hunk.end for hunk in hunks)
        our_hunks = [hunk for hunk in hunks if hunk.is_ours]
        their_hunks = [hunk for hunk in hunks if not hunk.is_ours]
        result += base[done:start]
        if _includes(their_hunks, our_hunks):
            result += _patched(base, start, end, their_hunks)
        elif _includes(our_hunks, their_hunks) or not marks_conflicts:
            result += _patched(base, start, end, our_hunks)
        else:
            # The sides are sorted, so that the markers do not depend on which side is ours.
            first, second = sorted([_added(our_hunks), _added(their_hunks)])
            result += [CONFLICT, *first, _BETWEEN, *second, _END]
        done = end
    return [*result, *base[done:]]


def _hunks(old: Lines, new: Lines, is_ours: bool) -> Iterator[_Hunk]:
    head = _common(old, new)
    tail = _common(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if len(old) * len(new) > _MAX_PAIRS:
        raise TooDifferent
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            yield _Hunk(head + start, head + end, new[new_start:new_end], is_ours)


def _common(one: Lines, other: Lines) -> int:
    unequal = (n for n, (left, right) in enumerate(zip(one, other, strict=False)) if left != right)
    return next(unequal, min(len(one), len(other)))


def _touching(hunks: Sequence[_Hunk]) -> list[list[_Hunk]]:
    """Groups the hunks that overlap or have no line between them, as git does."""
    groups, end = list[list[_Hunk]](), -1
    for hunk in hunks:
        if hunk.start > end:
            groups.append([])
        groups[-1].append(hunk)
        end = max(end, hunk.end)
    return groups


def _includes(larger: Sequence[_Hunk], smaller: Sequence[_Hunk]) -> bool:
    """Whether one side has done all that the other did, as when half of a change is committed.

    A side that rewrites a line does not include a side that deletes it: those two conflict.
    """
    if smaller and _added(larger) and not _added(smaller):
        return False
    remaining = iter(_added(larger))
    return _removed(smaller) <= _removed(larger) and all(line in remaining for line in _added(smaller))


def _added(hunks: Sequence[_Hunk]) -> list[bytes]:
    return [line for hunk in hunks for line in hunk.added]


def _removed(hunks: Sequence[_Hunk]) -> set[int]:
    return {number for hunk in hunks for number in range(hunk.start, hunk.end)}


def _patched(base: Lines, start: int, end: int, hunks: Sequence[_Hunk]) -> list[bytes]:
    result = list[bytes]()
    for hunk in hunks:
        result += [*base[start : hunk.start], *hunk.added]
        start = hunk.end
    return [*result, *base[start:end]]
