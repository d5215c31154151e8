"""What a command has to say, as styled lines. One layout serves both a terminal and a pipe.

No text is ever parsed as markup, and all of it is made printable here, so no layout has to do that.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from codex_workflow.workflow.text import printable

Span = tuple[str, str]  # text, and its style in rich's words
Piece = str | Span


class Line(NamedTuple):
    """One line of a page: a label or other `lead`, and then text.

    Later rows of the text are indented past the lead, so that quoted text cannot pose as a line of ours.
    """

    lead: tuple[Span, ...]
    spans: tuple[Span, ...]
    clip: bool  # on a screen, a row that is too long keeps only its first span, cut at the edge

    @property
    def plain(self) -> str:
        lead, text = ("".join(text for text, _ in spans) for spans in (self.lead, self.spans))
        rows = (lead + text.replace("\n", "\n" + " " * len(lead))).split("\n")
        return "\n".join(row.rstrip() for row in rows)


def line(*pieces: Piece, lead: Sequence[Piece] = (), indent: int = 0, clip: bool = False) -> Line:
    return Line(_spans([" " * indent, *lead]), _spans(pieces), clip)


def dim(text: str) -> Span:
    return text, "dim"


def labelled(label: str, *pieces: Piece) -> Line:
    return line(*pieces, lead=[dim(label.ljust(10))])


def table(head: Sequence[str], rows: Iterable[Sequence[Piece]], clip: bool = True) -> list[Line]:
    """Only the last column may hold free text."""
    cells = [_spans(map(dim, head)), *map(_spans, rows)]
    widths = [max(len(row[index][0]) for row in cells) + 2 for index in range(len(head) - 1)]
    return [
        Line(
            tuple((text.ljust(n), style) for (text, style), n in zip(row, widths, strict=False)),
            row[-1:],
            clip,
        )
        for row in cells
    ]


def paragraphs(*blocks: Sequence[Line]) -> list[Line]:
    """The blocks that are not empty, with a blank line between them."""
    return [entry for block in blocks if block for entry in (line(), *block)][1:]


def _spans(pieces: Iterable[Piece]) -> tuple[Span, ...]:
    pairs = ((piece, "") if isinstance(piece, str) else piece for piece in pieces)
    return tuple((printable(text).expandtabs(4), style) for text, style in pairs)
