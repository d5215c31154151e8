"""Which of our earlier comments is about which finding.

A review in CI starts from nothing, so its findings have new ids, new words, and at times a neighbouring line.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

_NEAR = 5  # lines
_ALIKE = 0.5  # the share of two titles' words that they have in common


class Spot(NamedTuple):
    """What a comment or a finding is about."""

    path: str
    line: int | None  # in the pull request's head; None if GitHub has not followed the comment there
    code: str  # a hash of the code on that line
    title: str
    is_open: bool = True


def matches(findings: Sequence[Spot], comments: Sequence[Spot]) -> dict[int, int]:
    """The index of each finding's comment, by the finding's index. The best pairs are made first."""
    pairs = [
        (likeness, new, old)
        for new, finding in enumerate(findings)
        for old, comment in enumerate(comments)
        if (likeness := _likeness(finding, comment))
    ]
    found: dict[int, int] = {}
    for _, new, old in sorted(pairs, key=lambda pair: pair[0], reverse=True):
        if new not in found and old not in found.values():
            found[new] = old
    return found


def _likeness(finding: Spot, comment: Spot) -> tuple[float, bool] | None:
    """How well a comment fits a finding, where greater is better. None if it is about something else."""
    if finding.path != comment.path:
        return None
    ours, theirs = (set(re.findall(r"\w+", spot.title.casefold())) for spot in (finding, comment))
    shared = len(ours & theirs) / (len(ours | theirs) or 1)
    if finding.line and comment.line:
        is_there, is_near = finding.line == comment.line, abs(finding.line - comment.line) <= _NEAR
    else:
        is_there, is_near = finding.code == comment.code, True
    # Being on the same line is enough only for an open comment. Someone may have resolved the thread of a
    # closed one, and a new finding would be hidden there.
    is_same = shared == 1 or (is_near and shared >= _ALIKE) or (is_there and comment.is_open)
    return (shared + is_there, comment.is_open) if is_same else None
