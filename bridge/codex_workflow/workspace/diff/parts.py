"""Splits a diff into parts that each fit one model turn. It does no I/O."""

import re
from collections.abc import Iterator, Sequence

from codex_workflow.workflow.changes import FileChange, Part
from codex_workflow.workspace.diff.patches import HUNK_HEADER

_CONTINUES = "\\ This line continues in the next piece\n"
_RANGES_BYTES = 56  # the longest `@@` line that we write
_MIN_ROOM = 64  # each piece holds at least this much, even if its header alone is over the budget


def split(changes: Sequence[FileChange], budget_bytes: int) -> list[Part]:
    """Patches in the order given, which keeps a folder together. A file is cut only if it fits no part."""
    groups: list[list[tuple[str, str]]] = [[]]
    used = 0
    for change in changes:
        for piece in _pieces(change.patch, budget_bytes):
            size = _size(piece)
            if groups[-1] and used + size > budget_bytes:
                groups.append([])
                used = 0
            groups[-1].append((change.path, piece))
            used += size
    return [Part(tuple(group)) for group in groups]


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


def _pieces(patch: str, budget: int) -> Iterator[str]:
    if _size(patch) <= budget:
        yield from filter(None, [patch])
        return
    header, *hunks = re.split(r"(?m)^(?=@@ -\d+(?:,\d+)? \+\d+(?:,\d+)? @@)", patch)
    room = max(budget - _size(header), _RANGES_BYTES + len(_CONTINUES) + _MIN_ROOM)
    held, used = list[str](), 0
    for hunk in hunks:
        for cut in [hunk] if _size(hunk) <= room else _cut_hunk(hunk, room - _RANGES_BYTES):
            if held and used + _size(cut) > room:
                yield header + "".join(held)
                held, used = [], 0
            held.append(cut)
            used += _size(cut)
    yield header + "".join(held)


def _cut_hunk(hunk: str, room: int) -> Iterator[str]:
    """Smaller hunks, each with its own line numbers."""
    ranges = re.match(HUNK_HEADER, hunk)
    assert ranges
    # A side without lines is numbered by the line before it.
    old, new = int(ranges[1]) + (ranges[2] == "0"), int(ranges[3]) + (ranges[4] == "0")
    held, used = list[str](), 0

    def flush() -> str:
        nonlocal old, new, used
        olds, news = (sum(line[0] != other for line in held) for other in "+-")
        text = f"@@ -{old - (not olds)},{olds} +{new - (not news)},{news} @@\n" + "".join(held)
        again = held[-1].endswith("\n" + _CONTINUES)
        old += olds - (again and held[-1][0] != "+")
        new += news - (again and held[-1][0] != "-")
        held.clear()
        used = 0
        return text

    # A "\ No newline" remark stays with its line.
    for line in re.findall(r"[^\n]+\n?(?:\\[^\n]*\n)?", hunk.partition("\n")[2]):
        for fragment in [line] if _size(line) <= room else _cut_line(line, room):
            if held and (used + _size(fragment) > room or held[-1].endswith("\n" + _CONTINUES)):
                yield flush()
            held.append(fragment)
            used += _size(fragment)
    if held:
        yield flush()


def _cut_line(line: str, room: int) -> Iterator[str]:
    text, newline, remark = line[1:].partition("\n")
    data, start, step = text.encode(), 0, room - len(_CONTINUES) - 2
    while len(data) - start > step:
        fragment = data[start : start + step].decode(errors="ignore")  # a split character starts the next
        yield f"{line[0]}{fragment}\n{_CONTINUES}"
        start += _size(fragment)
    yield line[0] + data[start:].decode() + newline + remark
