"""One part of a diff as the Reviewer gets it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from codex_workflow.review.first_look import uses
from codex_workflow.review.first_look.hunks import Piece, written
from codex_workflow.review.first_look.outline import Parsed, parse
from codex_workflow.review.first_look.repeats import fold_repeats
from codex_workflow.review.first_look.surroundings import Source, is_test, widen
from codex_workflow.workflow.changes import DiffPart, FileChange
from codex_workflow.workspace.copy.slot import Copy

FIRST_LOOK_GROWTH = 1.15  # line numbers and context may grow a full part by this factor
# More context has been found to make a model detect fewer defects, so these budgets are small.
_AROUND_BYTES = 10_000
_USES_BYTES = 2500
_CALLED_BYTES = 3500
_MAX_PARSED_LINES = 60_000


class Look(NamedTuple):
    diff: str
    uses: str = ""
    called: str = ""


def first_look(copy: Copy, part: DiffPart, changes: Sequence[FileChange], room: int) -> Look:
    """The part's diff with line numbers and the code around it, in at most `room` bytes."""
    patches = {change.path: change.patch for change in changes if change.hunks}
    parsed = {index: Piece.parse(*piece) for index, piece in enumerate(part.pieces) if piece[0] in patches}
    had_hunks = {index for index, piece in parsed.items() if piece.hunks}
    repeats = fold_repeats(list(parsed.values()))

    def diff() -> str:
        texts = []
        for index, (_, patch) in enumerate(part.pieces):
            piece = parsed.get(index)
            if piece is None:
                texts.append(patch)
            elif piece.hunks or index not in had_hunks:  # otherwise `repeats` stands for all of its hunks
                texts.append(piece.header + written(piece.hunks))
        return "".join(texts) + repeats

    if (room := room - len(diff().encode())) < 0:  # with very short lines, numbers outweigh the code
        return Look(part.patch)
    # A file that is split across parts of the diff gets no more context, since the lines that are changed in
    # its other pieces would look unchanged.
    entire = [
        p for i, p in parsed.items() if p.hunks and not p.is_example and part.pieces[i][1] == patches[p.path]
    ]
    parsed_file = cache(partial(parse, copy))
    sources = list(_sources(parsed_file, entire))
    widen(sources, min(room // 2, _AROUND_BYTES))
    code = [source for source in sources if not is_test(source.piece.path)]
    changed = uses.worth_finding((name, s.piece.path) for s in code for name in s.names())
    calls = uses.worth_finding(
        (name, s.piece.path) for s in code for name in s.calls() if name not in changed
    )
    shown = {source.piece.path: source.shown for source in sources}
    for source in sources:
        source.piece.hunks = source.hunks()
    project = uses.Project(copy, shown, parsed_file)
    return Look(
        diff(),
        project.uses(changed, min(room // 4, _USES_BYTES)),
        project.called(calls, min(room // 4, _CALLED_BYTES)),
    )


def _sources(parsed_file: Callable[[str], Parsed], pieces: Sequence[Piece]) -> Iterator[Source]:
    room = _MAX_PARSED_LINES
    for piece in pieces:
        if room > 0 and (file := parsed_file(piece.path)).lines:
            room -= len(file.lines)
            yield Source(piece, file.lines, file.definitions)
