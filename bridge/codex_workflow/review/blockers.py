"""Tells whether some content has the code that a finding is about. This does blocking I/O.

"The work" is the change that was under review when the fault was found. There are two kinds of finding:
- One on a line that the work added is about that line. Any content with that line has it, even if the file
  has been renamed.
- Any other, such as "nothing calls the new function", is about the work as a whole. Content has it if at
  least half of the work's lines are there, and also the finding's own line if it names one.

In a plan that lands in parts, the work is the part under review. A finding in a file that an earlier
part changed is about that part too, although it has passed, unless its line came with a later one.

While a finding is open, its line is still recognised with other spacing or a new trailing comment, and after
it has moved to another changed file. So a cosmetic edit does not get rid of a blocker.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from codex_workflow.review.signs import share_kept
from codex_workflow.workflow.changes import Version
from codex_workflow.workflow.continuation import SAMPLE
from codex_workflow.workflow.findings import Sighting
from codex_workflow.workflow.places import MASKED, anchor_of
from codex_workflow.workflow.spelling import named_path
from codex_workflow.workspace.snapshot.merging import Files
from codex_workflow.workspace.snapshot.versions import Versions
from codex_workflow_protocol.errors import WorkflowError

_FILLER = re.compile(rb"(?<=\S)[ \t]+(?:#|//|/\*|--[ \t]).*|[\s;]")
_DISTINCTIVE = 12  # characters; a shorter line, such as `return None`, is not followed to another file


class Code:
    def __init__(self, versions: Versions, base: str, changed: Files) -> None:
        """A file that has been renamed, or a line that has moved, is looked for among the `changed` files."""
        self._versions, self._base, self._changed = versions, base, changed
        self._lines, self._has_work = cache(self._read_lines), cache(self._compare_work)
        self._bare_lines = cache(
            lambda *file: {_FILLER.sub(b"", line) for line in self._lines(*file).values()}
        )

    def may_be_changed(self, seen: Sighting, content: str) -> bool:
        """False if the changed files plainly have nothing to do with the finding. This reads no file."""
        if not (seen.paths and self._changed.keys().isdisjoint((seen.file, *seen.paths))):
            return True
        return not self._versions.at(content, seen.file or seen.paths[0])

    def has(self, seen: Sighting, tree: str, is_open: bool = False) -> bool:
        if tree == seen.content:
            return True
        has_line = bool(self.file_with_line(seen, tree, is_open))
        with suppress(WorkflowError):  # if the snapshots that it was seen in are lost, its line decides
            if has_line and seen.anchor not in self._lines_in(seen, seen.baseline, seen.file):
                return True
            # If its line has gone, so has the finding. The exception is one that a Reviewer kept open when
            # the line had gone already: that one is about the work.
            if seen.anchor and not has_line and (not is_open or self._had_line(seen)):
                return False
            return self.has_work(seen, tree)
        return has_line

    def has_earlier_part(self, seen: Sighting, tree: str, is_open: bool = False) -> bool:
        """Whether `tree` has the code of an earlier part of the plan that the finding points at."""
        if not (seen.plan_baseline and seen.file):
            return False
        with suppress(WorkflowError):
            if seen.anchor and not self.file_with_line(seen, tree, is_open):
                return False
            if seen.anchor and seen.anchor not in self._lines_in(seen, seen.plan_baseline, seen.file):
                return True
            return self._has_work(seen.plan_baseline, seen.baseline, tree, seen.file)
        return False

    def has_work(self, seen: Sighting, tree: str) -> bool:
        """Whether half of the work is there, or half of what it did to the finding's file."""
        with suppress(WorkflowError):
            return any(self._has_work(seen.baseline, seen.content, tree, file) for file in {None, seen.file})
        return False

    def file_of(self, seen: Sighting, tree: str) -> str | None:
        """The name that the finding's file has in `tree`."""
        return seen.file and self._name_in(tree, seen.file, seen.content)

    def file_with_line(self, seen: Sighting, tree: str, is_open: bool) -> str | None:
        """The file in `tree` that has the finding's line, or None."""
        if not (seen.anchor and (file := self.file_of(seen, tree))):
            return None
        if seen.anchor in self._lines_in(seen, tree, file):
            return file
        with suppress(WorkflowError):
            if is_open:
                return self._file_with_similar_line(seen, seen.anchor, tree, file)
        return None

    def _file_with_similar_line(self, seen: Sighting, anchor: str, tree: str, file: str) -> str | None:
        """Look for the line without its spacing and comment: first in `file`, then in the changed files."""
        line = self._lines_in(seen, seen.content, seen.file).get(anchor, b"")
        bare = _FILLER.sub(b"", line)
        if not bare:
            return None
        others = [*self._changed][:SAMPLE] if len(bare) >= _DISTINCTIVE else []
        self._versions.expect(self._changed[name] for name in others)
        for name in self._having(seen, bare, tree, [file, *others]):
            # If another file had such a line all along, the finding's line has not moved there.
            if name == file or not any(self._having(seen, bare, seen.content, [name])):
                return name
        return None

    def _having(self, seen: Sighting, bare: bytes, tree: str, names: Iterable[str]) -> Iterable[str]:
        is_masked = (seen.anchor or "").startswith(MASKED)
        return (
            name for name in names if bare in self._bare_lines(name, self._versions.at(tree, name), is_masked)
        )

    def _name_in(self, tree: str, name: str, earlier: str) -> str:
        at = self._versions.at
        if not at(tree, name):
            with suppress(WorkflowError):
                new = {other: at(tree, other) for other in self._changed if not at(earlier, other)}
                # The file may have grown since, and then only the base's version is like the renamed one.
                for then in filter(None, (at(earlier, name), at(self._base, name))):
                    if found := self._versions.most_like(then, {n: v for n, v in new.items() if v}):
                        return found
        return name

    def _had_line(self, seen: Sighting) -> bool:
        is_stored = self._versions.lines(self._versions.at(seen.content, seen.file or "")) is not None
        return not is_stored or seen.anchor in self._lines_in(seen, seen.content, seen.file)

    def _lines_in(self, seen: Sighting, tree: str, file: str | None) -> dict[str, bytes]:
        return self._lines(
            file or "", self._versions.at(tree, file or ""), (seen.anchor or "").startswith(MASKED)
        )

    def _read_lines(self, file: str, version: Version, is_masked: bool) -> dict[str, bytes]:
        """The lines of one version of a file, by their anchors."""
        lines = self._versions.lines(version) or []
        if is_masked:
            lines = (
                self._versions.archive.masker().file(b"\n".join(lines), named_path(file) or b"").split(b"\n")
            )
        return {anchor_of(line): line for line in lines}

    def _compare_work(self, baseline: str, content: str, tree: str, only: str | None) -> bool:
        versions = self._versions
        edits = [edit for edit in versions.edits(baseline, content) if only in (None, edit.path)][:SAMPLE]
        files = [(e.before, e.after, versions.at(tree, self._name_in(tree, e.path, content))) for e in edits]
        if all(now == before for before, _, now in files) or all(now == after for _, after, now in files):
            return any(now != before for before, _, now in files)
        versions.expect(version for file in files for version in file)
        return share_kept([[versions.lines(version) or [] for version in file] for file in files]) >= 0.5
