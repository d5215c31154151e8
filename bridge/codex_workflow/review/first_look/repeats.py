"""An edit that is repeated across files, shown once.

No change is hidden by this: unless the lines are identical in every place, each new line is still shown.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from codex_workflow.review.first_look.hunks import Piece, Row

_FILES = 3  # an edit counts as repeated if it occurs in this many files
_LONGEST = 300  # characters of a line that is compared word by word
_WORDS = re.compile(r"\w+|\s+|.")

Edit = tuple[tuple[str, ...], tuple[str, ...]]  # the old text and the new
Places = list[tuple[Piece, list[Row]]]


def fold_repeats(pieces: Sequence[Piece]) -> str:
    """Takes the hunks that only repeat an edit out of `pieces`, and returns the text that stands for them."""
    if len(pieces) < _FILES:
        return ""
    text = "".join(_same_lines(places) for _, places in _repeated(pieces, same_lines=True))
    return text + "".join(_same_words(edit, places) for edit, places in _repeated(pieces, same_lines=False))


def _repeated(pieces: Sequence[Piece], same_lines: bool) -> Iterator[tuple[Edit, Places]]:
    groups = defaultdict[Edit, Places](list)
    for piece in pieces:
        for hunk in piece.hunks if _is_plain_edit(piece) else ():
            if edit := _lines_of(hunk) if same_lines else _replacement_in(hunk):
                groups[edit].append((piece, hunk))
    for edit, places in groups.items():
        if len({piece.path for piece, _ in places}) >= _FILES:
            gone = {id(hunk) for _, hunk in places[1:]}
            for piece in {id(piece): piece for piece, _ in places}.values():
                piece.hunks = [hunk for hunk in piece.hunks if id(hunk) not in gone]
            places[0][0].is_example = len(places[0][0].hunks) == 1
            yield edit, places


def _is_plain_edit(piece: Piece) -> bool:
    return piece.header == f"--- a/{piece.path}\n+++ b/{piece.path}\n"


def _sides(hunk: Sequence[Row]) -> Edit:
    return tuple(r.text for r in hunk if r.sign == "-"), tuple(r.text for r in hunk if r.sign == "+")


def _lines_of(hunk: Sequence[Row]) -> Edit | None:
    """The removed and the added lines.

    None unless they are one run, since the lines between two runs may differ from place to place.
    """
    return _sides(hunk) if re.fullmatch(r" *-*\+* *", "".join(row.sign for row in hunk)) else None


def _replacement_in(hunk: Sequence[Row]) -> Edit | None:
    """The one replacement of text that turns each removed line into the added one beside it."""
    runs = re.findall(r"(-*)(\+*)", "".join(row.sign for row in hunk))
    old, new = _sides(hunk)
    if any(len(a) != len(b) for a, b in runs) or not old or max(len(old[0]), len(new[0])) > _LONGEST:
        return None
    before, after = _WORDS.findall(old[0]), _WORDS.findall(new[0])
    steps = (step for step in SequenceMatcher(None, before, after, False).get_opcodes() if step[0] != "equal")
    _, i, j, k, m = next(steps, ("", 0, 0, 0, 0))
    was, now = "".join(before[i:j]), "".join(after[k:m])
    if was and all(line.replace(was, now) == other for line, other in zip(old, new, strict=True)):
        return (was,), (now,)
    return None


def _first_line(hunk: Sequence[Row]) -> int:
    return next(row.line for row in hunk if row.sign in "+-")


def _same_lines(places: Places) -> str:
    first, *others = (f"{piece.path}:{_first_line(hunk)}" for piece, hunk in places)
    return f"[The very edit at {first} is also made at: {', '.join(others)}]\n"


def _same_words(edit: Edit, places: Places) -> str:
    (old,), (new,) = edit
    text = f"[In each of these lines, {old!r} became {new!r}, and nothing else changed:]\n"
    last = ""
    for piece, hunk in places[1:]:
        if piece.path != last:
            text += f"+++ b/{piece.path}\n"
        text += "".join(f"{row.line} +{row.text}\n" for row in hunk if row.sign == "+")
        last = piece.path
    return text
