"""One file's change as the model reads it: two name lines, notes in brackets, then the hunks."""

import re
from dataclasses import replace
from typing import Literal

from codex_workflow.workflow.changes import Credential, Edit, FileChange
from codex_workflow.workflow.spelling import path_name, visible
from codex_workflow.workspace.diff.contents import Content
from codex_workflow.workspace.forms import locks
from codex_workflow.workspace.git.trees import EXECUTABLE, FILE, LINK, TreeEntry
from codex_workflow.workspace.kinds import DATA, OUTPUTS
from codex_workflow.workspace.snapshot.versions import version_of

HUNK_HEADER = r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@"
_MODES = {FILE: "regular file", EXECUTABLE: "executable", LINK: "symbolic link"}
_SHOWN_WHOLE = 8000  # bytes of a patch to a lock file or to data
_MAX_JSON = 256_000  # bytes of a patch to JSON that is no table; more is a dump, and would cost many turns
_MAX_GENERATED = 32_000  # bytes of a patch to generated code


def _status(before: object, after: object) -> Literal["added", "modified", "deleted"]:
    if before and after:
        return "modified"
    return "added" if after else "deleted"


def omitted_change(path: bytes, before: TreeEntry | None, after: TreeEntry | None, reason: str) -> FileChange:
    edit = Edit(path_name(path), version_of(before), version_of(after))
    return FileChange(edit.path, _status(before, after), omitted=reason, edit=edit)


def unshown_change(old: Content | None, new: Content | None, reason: str) -> FileChange:
    latest = new or old
    assert latest
    change = omitted_change(latest.path, old and old.entry, new and new.entry, reason)
    return replace(change, sample=visible(new.kind.sample) if new else "", masked=_brought_in(old, new))


def file_change(old: Content | None, new: Content | None, hunks: bytes, generated: bool) -> FileChange:
    """`generated` is what the baseline's .gitattributes says."""
    latest = new or old
    assert latest
    notes, body = _notes(old, new), visible(hunks)
    numbered = bool(new and not new.is_listing)  # whether the hunks' line numbers are those of the file
    if old is None or new is None or (old.path, old.entry[0]) == (new.path, new.entry[0]):
        if latest.kind.reason == DATA and len(hunks) > _SHOWN_WHOLE:
            return unshown_change(old, new, DATA)
        if old and new and old.is_listing and new.is_listing and not hunks:
            return unshown_change(old, new, OUTPUTS)
    if len(body.encode()) != len(hunks):
        notes.append("\\xNN stands for a byte that is not UTF-8 or not printable")
    if locks.is_lock_file(latest.path):
        if len(hunks) > _SHOWN_WHOLE and (reduced := locks.reduced(body)):
            notes.append("a lock file, reduced to names, versions and sources")
            body, numbered = reduced, False
    elif why := _why_too_much(latest, len(hunks), generated):
        if new and (old is None or old.path == new.path):
            return unshown_change(old, new, f"generated: {why}")
        if not new:
            notes, body = ["the old version is not shown (generated)"], ""
    old_name, new_name = (path_name(side.path) if side else "" for side in (old, new))
    old_label = f"a/{old_name}" if old else "/dev/null"
    new_label = f"b/{new_name}" if new else "/dev/null"
    patch = f"--- {old_label}\n+++ {new_label}\n" + "".join(f"[{note}]\n" for note in notes) + body
    renamed = old and new and old_name != new_name
    before, after = (version_of(side and side.entry) for side in (old, new))
    return FileChange(
        new_name or old_name,
        "renamed" if renamed else _status(old, new),
        patch,
        edit=Edit(new_name or old_name, before, after, old_name if renamed else None),
        hunks=_new_lines(hunks) if numbered else (),
        masked=_brought_in(old, new),
        garbled=hunks.decode(errors="ignore").encode() != hunks,
    )


def _why_too_much(file: Content, patch_bytes: int, generated: bool) -> str | None:
    if patch_bytes > _MAX_GENERATED and (generated or file.minified):
        return "linguist-generated in .gitattributes" if generated else "minified"
    return "bulky JSON" if patch_bytes > _MAX_JSON and file.path.lower().endswith(b".json") else None


def _new_lines(hunks: bytes) -> tuple[tuple[int, int], ...]:
    ranges = re.findall(b"(?m)^" + HUNK_HEADER.encode(), hunks)
    spans = ((int(start), int(count or 1)) for _, _, start, count in ranges)
    return tuple((max(start, 1), max(start + count - 1, start, 1)) for start, count in spans)


def _brought_in(old: Content | None, new: Content | None) -> tuple[Credential, ...]:
    """The masked values that the new version has and the old one lacks."""
    marks = new.marks.items() if new else ()
    return tuple(Credential(mark, line) for mark, line in marks if not (old and mark in old.marks))


def _notes(old: Content | None, new: Content | None) -> list[str]:
    notes = []
    if old and old.text is None:
        notes.append(f"the old version is not shown ({old.kind.reason})")
    elif old and new and old.entry[0] != new.entry[0]:
        was, now = (_MODES.get(side.entry[0], _MODES[FILE]) for side in (old, new))
        notes.append(f"was: {was}; now: {now}")
    latest = new or old
    if latest and not notes and ((mode := latest.entry[0]) == LINK or (mode == EXECUTABLE and not old)):
        notes.append(_MODES[mode])
    sides = [(name, side) for name, side in (("old", old), ("new", new)) if side and side.encoding]
    for encoding in dict.fromkeys(side.encoding for _, side in sides):
        names = " and ".join(name for name, side in sides if side.encoding == encoding)
        notes.append(f"{str(encoding).upper()}, shown decoded: {names} version")
    if latest and latest.is_listing:
        notes.append("a notebook's cells, without outputs. Name a place by its cell, with no line")
    return notes
