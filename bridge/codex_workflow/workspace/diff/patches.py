"""One file's change as the model reads it: two name lines, notes in brackets, then the hunks."""

import re
from typing import Literal, NamedTuple

from codex_workflow.workflow.changes import FileChange
from codex_workflow.workflow.spelling import path_name, visible
from codex_workflow.workspace.git.trees import EXECUTABLE, FILE, LINK, TreeEntry

HUNK_HEADER = r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@"
_MODES = {FILE: "regular file", EXECUTABLE: "executable", LINK: "symbolic link"}


class Side(NamedTuple):
    """One version of a file."""

    path: bytes
    mode: bytes
    text: bytes | None
    unshown: str | None  # why an old version is compared as if it were empty
    utf16: bool


def _status(before: object, after: object) -> Literal["added", "modified", "deleted"]:
    return "modified" if before and after else "added" if after else "deleted"


def omitted_change(path: bytes, before: TreeEntry | None, after: TreeEntry | None, reason: str) -> FileChange:
    return FileChange(path_name(path), _status(before, after), omitted=reason)


def file_change(old: Side | None, new: Side | None, hunks: bytes) -> FileChange:
    old_name, new_name = (path_name(side.path) if side else "" for side in (old, new))
    body = visible(hunks)
    notes = _notes(old, new)
    if len(body.encode()) != len(hunks):
        notes.append("\\xNN stands for a byte that is not UTF-8 or not printable")
    header = f"--- {f'a/{old_name}' if old else '/dev/null'}\n+++ {f'b/{new_name}' if new else '/dev/null'}\n"
    patch = header + "".join(f"[{note}]\n" for note in notes) + body
    spans = [(int(start), int(count or 1)) for _, _, start, count in re.findall("\n" + HUNK_HEADER, patch)]
    lines = tuple((max(start, 1), max(start + count - 1, start, 1)) for start, count in spans if new)
    if old and new and old_name != new_name:
        return FileChange(new_name, "renamed", patch, old_path=old_name, hunks=lines)
    return FileChange(new_name or old_name, _status(old, new), patch, hunks=lines)


def _notes(old: Side | None, new: Side | None) -> list[str]:
    notes = []
    if old and old.unshown:
        notes.append(f"the old version is not shown ({old.unshown})")
    elif old and new and old.mode != new.mode:
        notes.append(f"was: {_MODES.get(old.mode, _MODES[FILE])}; now: {_MODES.get(new.mode, _MODES[FILE])}")
    latest = new or old
    if latest and not notes and (latest.mode == LINK or (latest.mode == EXECUTABLE and not old)):
        notes.append(_MODES[latest.mode])
    if wide := [name for name, side in (("old", old), ("new", new)) if side and side.utf16]:
        notes.append(f"UTF-16, shown decoded: {' and '.join(wide)} version")
    return notes
