"""A piece of a patch as rows that know their line numbers."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from codex_workflow.workspace.diff.patches import HUNK_HEADER


class Row(NamedTuple):
    sign: str  # `+`, `-`, a space, or a backslash for git's "No newline" remark
    text: str
    line: int  # in the new file; for a removed line, the one that now follows it


@dataclass
class Piece:
    path: str
    header: str
    hunks: list[list[Row]]
    is_example: bool = False  # its only remaining hunk is the example of an edit that other files repeat

    @classmethod
    def parse(cls, path: str, patch: str) -> "Piece":
        header, *hunks = re.split(r"(?m)^(?=@@ -\d)", patch)
        return cls(path, header, [_rows(hunk) for hunk in hunks])

    @property
    def changed(self) -> list[Row]:
        return [row for hunk in self.hunks for row in hunk if row.sign in "+-"]


def _rows(hunk: str) -> list[Row]:
    ranges, *lines = hunk.removesuffix("\n").split("\n")
    numbers = re.match(HUNK_HEADER, ranges)
    assert numbers
    rows, number = [], int(numbers[3]) + (numbers[4] == "0")
    for line in lines:
        rows.append(Row(line[:1], line[1:], number))
        number += line[:1] in ("+", " ")
    return rows


def written(hunks: Iterable[Sequence[Row]]) -> str:
    """The hunks as text. Each line that is in the new file has its line number in front."""
    return "@@\n".join("".join(map(_written_row, hunk)) for hunk in hunks)


def _written_row(row: Row) -> str:
    number = f"{row.line} " if row.sign in "+ " else ""
    return f"{number}{row.sign}{row.text}\n"
