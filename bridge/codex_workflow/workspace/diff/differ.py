"""Turns two trees into evidence. Every path that differs ends up with a patch or a reason for having none."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

from codex_workflow.workflow.changes import EXCLUDED, OUTSIDE_PATHS, SECRET, FileChange
from codex_workflow.workflow.spelling import path_name
from codex_workflow.workspace.diff.compare import Comparison, OverLimit, Pair, open_comparison
from codex_workflow.workspace.diff.patches import Side, file_change, omitted_change
from codex_workflow.workspace.diff.scope import Scope
from codex_workflow.workspace.git.patterns import Attributes, FolderRules, Ignored, ignore_rules
from codex_workflow.workspace.git.trees import FILE, SUBMODULE, Difference, TreeEntry, object_id
from codex_workflow.workspace.kinds import LOCK_FILES, MAX_FILE_BYTES, from_utf16, why_unreadable
from codex_workflow.workspace.recent import Recent
from codex_workflow.workspace.snapshot.archive import Archive
from codex_workflow.workspace.snapshot.hashing import TOO_LARGE
from codex_workflow.workspace.snapshot.scan import busiest_folders
from codex_workflow.workspace.snapshot.snapshot_file import snapshot_lost
from codex_workflow_protocol.errors import WorkflowError

MAX_DIFF_BYTES = 24 << 20  # some six million tokens: far past what anyone would pay to review
MAX_CHANGED_FILES = 20_000
_MAX_COMPARED_BYTES = 512 << 20  # both versions of all changed text files
_MAX_NAMED = 200
_HIDDEN = "ignored by a rule that is not in the baseline"

# A request makes the diff to see that it can be reviewed, and its run then asks for the same one.
_RECENT = Recent[list[FileChange]](2 << 20, lambda changes: sum(len(c.patch) + 200 for c in changes))


class _Content(NamedTuple):
    size: int
    text: bytes | None = None  # its id in the comparison
    reason: str | None = None  # why there is no text
    utf16: bool = False


def diff(
    archive: Archive, old: bytes, new: bytes, is_secret: Ignored, baseline: bytes, scope: Scope
) -> list[FileChange]:
    with archive.store.reading():
        everything = sorted(archive.trees.compare(old, new))
    differences = [difference for difference in everything if difference[0] in scope]
    if not differences:
        return []
    if len(differences) > MAX_CHANGED_FILES:
        most = busiest_folders(path for path, _, _ in differences)
        raise _too_large(f"{len(differences):,} files changed, over the limit of {MAX_CHANGED_FILES:,}", most)
    reasons = _reasons_by_name(archive, differences, is_secret, baseline)
    changes = [
        omitted_change(*difference, reasons[difference[0]])
        for difference in differences
        if difference[0] in reasons
    ]
    if readable := [difference for difference in differences if difference[0] not in reasons]:
        key = archive.store.path, tuple(readable)
        changes += _RECENT.get(key, lambda: _compare(archive, readable))
    for reason in (OUTSIDE_PATHS, EXCLUDED):
        left_out = [difference for difference in everything if scope.why_not(difference[0]) == reason]
        changes += _named(left_out, reason)
    return sorted(changes, key=lambda change: change.path)


def _compare(archive: Archive, differences: Sequence[Difference]) -> list[FileChange]:
    with open_comparison(archive.repos.private("sha1")) as comparison:
        return _patches(comparison, differences, _load(archive, comparison, differences))


def _named(differences: Sequence[Difference], reason: str) -> list[FileChange]:
    """Omissions of which there can be any number. Past a bound, one entry stands for the rest."""
    changes = [omitted_change(*difference, reason) for difference in differences[:_MAX_NAMED]]
    if rest := [path for path, _, _ in differences[_MAX_NAMED:]]:  # under a name that no file can have
        changes.append(FileChange("./...", "added", omitted=f"{reason}: more in {busiest_folders(rest)}"))
    return changes


def _reasons_by_name(
    archive: Archive, differences: Sequence[Difference], is_secret: Ignored, baseline: bytes
) -> dict[bytes, str]:
    """The omissions that need no look at the content."""
    texts = archive.rule_files(baseline, b".gitattributes", (path for path, _, _ in differences))
    attributes = Attributes(lambda folder: texts.get(folder, b""))
    reasons = {path: SECRET for path, _, _ in differences if is_secret(path)}
    secret_ids = archive.secret_ids.union(
        entry[1] for path, *sides in differences if path in reasons for entry in sides if entry
    ) - {object_id(archive.trees.algorithm, b"blob", b"")}
    for path, before, after in differences:
        if path in reasons:
            continue
        copied = (before and before[1] in secret_ids) or (after and after[1] in secret_ids)
        if copied and not is_secret.exempts(path):
            reasons[path] = f"{SECRET}: copy of a secret file"
        elif (entry := after or before) and entry[0] == SUBMODULE:
            reasons[path] = f"submodule: the files of commit {entry[1].hex()[:12]} are not checked out"
        elif path.rpartition(b"/")[2] in LOCK_FILES:
            reasons[path] = "generated: lock file"
        elif texts and attributes.is_on(path, b"linguist-generated"):
            reasons[path] = "generated: linguist-generated in .gitattributes"
    return reasons


def _load(
    archive: Archive, comparison: Comparison, differences: Sequence[Difference]
) -> dict[tuple[bytes, TreeEntry], _Content]:
    """Classify both versions of each file, one blob at a time, and hand the texts to the comparison."""
    contents: dict[tuple[bytes, TreeEntry], _Content] = {}
    uses = defaultdict(list)
    for path, *sides in differences:
        for entry in filter(None, sides):
            if entry[0] == SUBMODULE:
                contents[path, entry] = _Content(0, reason="submodule")
            elif (known := archive.withheld.get(entry[1])) and known[0].startswith("binary"):
                contents[path, entry] = _Content(known[1], reason=known[0])
            else:
                uses[entry[1]].append((path, entry))
    room = _MAX_COMPARED_BYTES
    with closing(archive.blobs(list(uses))) as blobs:
        for blob in blobs:
            for path, entry in uses.pop(blob.oid):
                reason = why_unreadable(path, blob.size, blob.data)
                room -= 0 if reason else blob.size
                if reason or blob.size > MAX_FILE_BYTES or room < 0:
                    contents[path, entry] = _Content(blob.size, reason=reason or TOO_LARGE)
                else:
                    decoded = from_utf16(blob.data)
                    text = (
                        comparison.add(blob.data, known_id=blob.oid)
                        if decoded is None
                        else comparison.add(decoded)
                    )
                    contents[path, entry] = _Content(blob.size, text, utf16=decoded is not None)
    for oid, unfound in uses.items():
        if oid not in archive.withheld:
            raise snapshot_lost(f"An earlier version of {path_name(unfound[0][0])}")
        reason, size = archive.withheld[oid]
        contents.update(dict.fromkeys(unfound, _Content(size, reason=reason)))
    return contents


def _patches(
    comparison: Comparison,
    differences: Sequence[Difference],
    contents: Mapping[tuple[bytes, TreeEntry], _Content],
) -> list[FileChange]:
    changes = []
    old, new = dict[int, Side](), dict[int, Side]()
    sizes, oversize, growth = dict[bytes, int](), False, 0
    for number, (path, before, after) in enumerate(differences):
        was, now = (contents[path, entry] if entry else None for entry in (before, after))
        latest = now or was
        assert latest
        if latest.reason not in (None, TOO_LARGE):
            was_text = ", was text" if now and was and was.text and latest.reason == "binary" else ""
            changes.append(omitted_change(path, before, after, f"{latest.reason}{was_text}"))
            continue
        for side, entry, content, sign in ((old, before, was, -1), (new, after, now, 1)):
            if entry and content:
                side[number] = Side(path, entry[0], content.text, content.reason, content.utf16)
                oversize |= content.reason == TOO_LARGE
                growth += sign * content.size if content.text and not content.utf16 else 0
                sizes[path] = max(sizes.get(path, 0), content.size)
    try:
        if oversize or abs(growth) > MAX_DIFF_BYTES:
            raise OverLimit
        empty = comparison.add(b"")
        old_texts, new_texts = ({n: file.text or empty for n, file in side.items()} for side in (old, new))
        pairs = comparison.run(old_texts, new_texts, MAX_DIFF_BYTES)
    except OverLimit:
        largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:5]
        named = ", ".join(f"{path_name(path)} ({sizes[path] / 2**20:.1f} MB)" for path in largest)
        raise _too_large(f"The text diff is over the limit of {MAX_DIFF_BYTES >> 20} MB", named) from None
    # Git is silent where only the mode or the encoding changed.
    unreported = (old.keys() | new.keys()) - {number for pair in pairs for number in pair[:2]}
    pairs += [Pair(number, number, b"") for number in unreported]
    return changes + [file_change(old.get(pair.old), new.get(pair.new), pair.hunks) for pair in pairs]


def newly_ignored(archive: Archive, new: bytes, baseline: bytes) -> list[FileChange]:
    """What git ignores now although neither the baseline's rules nor the user's global ones say so."""
    paths, user_rules = archive.store.ignored(new)
    if not paths:
        return []
    texts = archive.rule_files(baseline, b".gitignore", paths)
    texts[b""] = user_rules + b"\n" + texts.get(b"", b"")
    expected = Ignored(FolderRules(lambda folder: ignore_rules(texts[folder]) if folder in texts else None))
    hidden = [path for path in paths if not expected(path)]
    # Caches and virtual environments carry a .gitignore that ignores all of them: name the folder once.
    closed = tuple(
        folder
        for path in hidden
        if (folder := re.sub(rb"(?<=/)\.gitignore\Z", b"", path)) != path
        and not archive.trees.find(new, folder[:-1])
    )
    hidden = sorted({*closed, *(path for path in hidden if not path.startswith(closed))})
    return _named([(path, None, (FILE, b"")) for path in hidden], _HIDDEN)


def _too_large(what: str, largest: str) -> WorkflowError:
    remedy = "Review some paths at a time or use a nearer base, or ignore or `exclude` what is not source."
    return WorkflowError("too_large", f"{what}. Largest: {largest}. {remedy}")
