"""Splits a diff into parts of the diff, each small enough for one model turn. It does no I/O."""

import re
from collections.abc import Iterator, Sequence

from codex_workflow.workflow.changes import DiffPart, FileChange
from codex_workflow.workspace.diff.patches import HUNK_HEADER

_CONTINUES = "\\ This line continues in the next piece\n"
_RANGES_BYTES = 56  # the longest `@@` line that we write
_MIN_ROOM = 64  # each piece holds at least this much, even if its header alone is over the budget


def split(changes: Sequence[FileChange], budget_bytes: int) -> list[DiffPart]:
    """Groups the patches in the order given, so that a folder's files stay together.

    A file's patch is cut only if it is over the budget by itself.
    """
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
    return [DiffPart(tuple(group)) for group in groups]


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


def _pieces(patch: str, budget: int) -> Iterator[str]:
    if _size(patch) <= budget:
        yield from filter(None, [patch])
        return
    header, *hunks = re.split(r"(?m)^(?=@@ -\d+(?:,\d+)? \+\d+(?:,\d+)? @@)", patch)
    room = max(budget - _size(header), _RANGES_BYTES + len(_CONTINUES) + _MIN_ROOM)
    pending, used = list[str](), 0
    for hunk in hunks:
        for cut in [hunk] if _size(hunk) <= room else _cut_hunk(hunk, room - _RANGES_BYTES):
            if pending and used + _size(cut) > room:
                yield header + "".join(pending)
                pending, used = [], 0
            pending.append(cut)
            used += _size(cut)
    yield header + "".join(pending)


def _cut_hunk(hunk: str, room: int) -> Iterator[str]:
    """Smaller hunks, each with its own line numbers."""
    ranges = re.match(HUNK_HEADER, hunk)
    assert ranges
    # The numbers of the next old and new line. A header numbers a side that has no lines by the line before.
    old = int(ranges[1]) + (1 if ranges[2] == "0" else 0)
    new = int(ranges[3]) + (1 if ranges[4] == "0" else 0)
    pending, used = list[str](), 0

    def flush() -> str:
        nonlocal old, new, used
        old_count = sum(line[0] != "+" for line in pending)
        new_count = sum(line[0] != "-" for line in pending)
        old_start = old if old_count else old - 1
        new_start = new if new_count else new - 1
        text = f"@@ -{old_start},{old_count} +{new_start},{new_count} @@\n" + "".join(pending)
        old += old_count
        new += new_count
        if pending[-1].endswith("\n" + _CONTINUES):  # the next hunk starts within the same line
            sign = pending[-1][0]
            if sign != "+":
                old -= 1
            if sign != "-":
                new -= 1
        pending.clear()
        used = 0
        return text

    # A "\ No newline" remark stays with its line.
    for line in re.findall(r"[^\n]+\n?(?:\\[^\n]*\n)?", hunk.partition("\n")[2]):
        for fragment in [line] if _size(line) <= room else _cut_line(line, room):
            if pending and (used + _size(fragment) > room or pending[-1].endswith("\n" + _CONTINUES)):
                yield flush()
            pending.append(fragment)
            used += _size(fragment)
    if pending:
        yield flush()


def _cut_line(line: str, room: int) -> Iterator[str]:
    text, newline, remark = line[1:].partition("\n")
    data, start, step = text.encode(), 0, room - len(_CONTINUES) - 2
    while len(data) - start > step:
        fragment = data[start : start + step].decode(errors="ignore")  # a split character starts the next
        yield f"{line[0]}{fragment}\n{_CONTINUES}"
        start += _size(fragment)
    yield line[0] + data[start:].decode() + newline + remark
