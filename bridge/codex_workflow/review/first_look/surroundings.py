"""Widens hunks to the functions that they are in, and finds the names that a change is about."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from codex_workflow.review.first_look.hunks import Piece, Row
from codex_workflow.review.first_look.outline import Definition

# Lines; of a longer function, only the first line and the lines near the change are shown.
_LONGEST_FUNCTION = 120
_NEAR = 25
_TEST = re.compile(r"(?i)(?:^|[/_.-])(?:tests?|specs?|__tests__|benchmarks?)[/_.-]")
_CONSTRUCTOR = re.compile(r"__\w+__|constructor|initialize|new")
_CALL = re.compile(r"(self\.|this\.|\.)?\b(\w++)\(")
_COMPOUND = re.compile(r"[a-z][A-Z_]")
_REMOVED = re.compile(r"\b(?:def|class|function|func|fn|type|struct|interface)\s+(?:\([^()]*\)\s*)?(\w+)")


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


@dataclass
class Source:
    """A changed file, with the lines of it that are to be shown besides its hunks."""

    piece: Piece
    lines: Sequence[str]
    definitions: Sequence[Definition]
    added: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.shown = {row.line for hunk in self.piece.hunks for row in hunk if row.sign in "+ "}
        self._around = {row.line: list[Definition]() for row in self.piece.changed}
        for definition in self.definitions:
            for line in self._around.keys() & range(definition.first, definition.last + 1):
                self._around[line].append(definition)

    def wishes(self) -> list[range]:
        """For each change, the outermost function around it that is of a readable length."""
        wished = []
        for line, around in self._around.items():
            functions = [each for each in around if each.is_function] or around[-1:]
            whole = next((each for each in functions if each.last - each.first < _LONGEST_FUNCTION), None)
            if whole:
                wished.append(range(whole.first, whole.last + 1))
            elif functions:
                first, last = functions[-1].first, functions[-1].last
                wished += [
                    range(first, first + 1),
                    range(max(first, line - _NEAR), min(last, line + _NEAR) + 1),
                ]
        return list(dict.fromkeys(wished))

    def cost(self, lines: range) -> int:
        return sum(len(self.lines[n - 1]) + 7 for n in lines if n not in self.shown and n <= len(self.lines))

    def show(self, lines: range) -> None:
        new = {n for n in lines if n <= len(self.lines)} - self.shown
        self.added |= new
        self.shown |= new

    def names(self) -> Iterator[str]:
        """The names of the functions and types that the change edits or removes."""
        for around in self._around.values():
            # Other code calls the outermost function, and calls a constructor by the name of its type.
            named = [each for each in around if each.name and not _CONSTRUCTOR.fullmatch(each.name)]
            functions = [each for each in named if each.is_function]
            if functions:
                yield functions[0].name
            elif named:
                yield named[-1].name
        for row in self.piece.changed:
            if row.sign == "-":
                yield from _REMOVED.findall(row.text[:300])

    def calls(self) -> Iterator[str]:
        """The names that the new lines call.

        A plain word after a dot, as in `.join(`, is left out: it is more likely to be a library's.
        """
        for row in self.piece.changed:
            for receiver, name in _CALL.findall(row.text[:300]) if row.sign == "+" else ():
                if receiver in ("", "self.", "this.") or _COMPOUND.search(name):
                    yield name

    def hunks(self) -> list[list[Row]]:
        rows = [row for hunk in self.piece.hunks for row in hunk if row.sign != "\\"]
        rows += (Row(" ", self.lines[number - 1], number) for number in self.added)
        hunks, following = list[list[Row]](), 0
        for row in sorted(rows, key=lambda row: (row.line, row.sign != "-")):
            if row.line != following:
                hunks.append([])
            hunks[-1].append(row)
            following = row.line + (row.sign != "-")
        return hunks if self.added else self.piece.hunks


def widen(sources: Sequence[Source], room: int) -> None:
    """Adds the functions around the changes, within `room` bytes.

    The cheapest come first, so that a small budget completes many. Tests are clear as they are, and get none.
    """
    wishes = [
        (source, lines) for source in sources if not is_test(source.piece.path) for lines in source.wishes()
    ]
    for source, lines in sorted(wishes, key=lambda wish: wish[0].cost(wish[1])):
        if (cost := source.cost(lines)) <= room:
            source.show(lines)
            room -= cost
