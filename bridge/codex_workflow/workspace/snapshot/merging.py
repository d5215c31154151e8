"""Applies changes to a stored tree by three-way merges, which follow renames. Only `store` writes."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache

from codex_workflow.workflow.changes import Edit, Version
from codex_workflow.workflow.spelling import named_path
from codex_workflow.workspace.diff.lines import CONFLICT, TooDifferent, merged
from codex_workflow.workspace.git.patterns import Ignored
from codex_workflow.workspace.snapshot.versions import Versions, entry_of
from codex_workflow_protocol.errors import WorkflowError

# A tree, written as only the files in which it may differ from the merger's base.
Files = Mapping[str, Version]


class Unmergeable(Exception):
    """Both sides have changed a file in ways that no text can show, as with an image."""


class Merger:
    """Merges edits into the tree `base`.

    A conflict is left in the text between markers. If `marks_conflicts` is off, the base's side wins instead.
    """

    def __init__(self, versions: Versions, base: str, is_secret: Ignored, marks_conflicts: bool = True):
        self.versions, self.base = versions, base
        self._is_secret, self._marks_conflicts = is_secret, marks_conflicts
        self.made: dict[str, bytes] = {}  # the text of each version that a merge gave
        self._conflicted: set[Version] = set()
        self._in_base = cache(lambda name: versions.at(base, name))
        self._merged = cache(self._merge)

    def version(self, files: Files, name: str) -> Version:
        return files[name] if name in files else self._in_base(name)

    def has_conflict(self, version: Version) -> bool:
        return version in self._conflicted

    def applied(self, files: Files, edits: Iterable[Edit], old: str, new_names: Sequence[str]) -> Files:
        """`files` after all of the edits, which were made to the tree `old`. Raises `Unmergeable`.

        If a file has been renamed since, its new name is looked for among `new_names`.
        """
        result = dict(files)
        for edit in sorted(edits, key=_order):
            self._apply(result, edit, old, new_names)
        return result

    def with_change(self, files: Files, edits: Sequence[Edit], old: str) -> Files:
        """Like `applied`, for edits that git recorded. A file that cannot be merged becomes one conflict."""
        contested = [edit.path for edit in edits if self.version(files, edit.path) != edit.before]
        added = cache(lambda: [edit.path for edit in self.versions.edits(old, self.base) if not edit.before])
        result = dict(files)
        for edit in sorted(self.versions.with_renames(edits, contested), key=_order):
            is_gone = edit.before and not self.version(result, edit.path)
            try:
                self._apply(result, edit, old, added() if is_gone else ())
            except Unmergeable:
                result |= self._as_conflict(result, edit)
        return result

    def tree(self, files: Files) -> str:
        """The id of the tree. Until it is stored, only this merger's archive can read it."""
        edits = ((named_path(name) or b"", (v and entry_of(v)) or None) for name, v in files.items())
        return self.versions.archive.trees.edit(bytes.fromhex(self.base), edits).hex()

    def store(self, files: Files) -> str:
        from codex_workflow.workspace.snapshot.keeping import put_masked  # too slow to import in a hook

        archive, tree = self.versions.archive, self.tree(files)
        with archive.store.writing():
            for name, version in files.items():
                if version and version in self.made:
                    oid, path = entry_of(version)[1], named_path(name) or b""
                    put_masked(archive.store, archive.masker(), path, oid, self.made[version])
            archive.store.save(archive.trees, bytes.fromhex(tree), ())
        return tree

    def _apply(self, files: dict[str, Version], edit: Edit, old: str, new_names: Sequence[str]) -> None:
        path, before, after, source = edit
        ours = self.version(files, path)
        moved = self.version(files, source) if source else None
        # A review of a rename saw only how the file differs from its source. So exactly one of the two names
        # must exist here, or the edit would be applied to some other file.
        if source and bool(moved) == bool(ours):
            raise Unmergeable
        if before and after and not (ours or source):
            path = self._renamed(files, before, old, new_names) or path
            ours = self.version(files, path)
        if after and not ours and self._is_in_the_way({**files, source: None} if source else files, path):
            raise Unmergeable
        ours = moved or ours
        files[path] = after if ours in (before, after) else self._merged(path, before, ours, after)
        if source:
            files[source] = None

    def _as_conflict(self, files: Files, edit: Edit) -> Files:
        """Replaces a file that cannot be merged by a conflict marker.

        Whichever version the author keeps then shows as a change. An inert file, such as an image, is left.
        """
        sides = filter(None, (self.version(files, edit.path), edit.after))
        if all(self.versions.kind(edit.path, side).treatment == "inert" for side in sides):
            return {}
        marker = self._made_of("100644", [CONFLICT, b""])
        if self._is_in_the_way(files, edit.path):
            return {edit.path.replace("/", "-") + "~": marker}
        return {edit.path: marker}

    def _is_in_the_way(self, files: Files, name: str) -> bool:
        """Whether a new file would take the place of a folder, or need a folder where there is a file."""
        above = (name[:end] for end, character in enumerate(name) if character == "/")
        within = self.versions.within(self.base, name)
        return any(self.version(files, other) for other in (*above, *within))

    def _renamed(self, files: Files, before: Version, old: str, new_names: Sequence[str]) -> str | None:
        with suppress(WorkflowError):  # without the old tree, a new file cannot be told from a similar one
            new = {name: self.version(files, name) for name in new_names if not self.versions.at(old, name)}
            return self.versions.most_like(before, {name: v for name, v in new.items() if v})
        return None

    def _merge(self, name: str, before: Version, ours: Version, theirs: Version) -> Version:
        if theirs == before:
            return ours
        sides, path = (before, ours, theirs), named_path(name) or b""
        entries = [entry_of(side) for side in sides if side]
        if any(self.versions.archive.hides(path, oid, self._is_secret) for _, oid in entries):
            raise Unmergeable
        self.versions.expect(sides)
        old_lines, our_lines, their_lines = map(self.versions.lines, sides)
        if old_lines is None or our_lines is None or their_lines is None:
            raise Unmergeable
        try:
            lines = merged(old_lines, our_lines, their_lines, self._marks_conflicts)
        except TooDifferent:
            raise Unmergeable from None
        if not lines:
            return None
        old_mode, our_mode, their_mode = (side and side.split()[0] for side in sides)
        # Their mode is taken only if our side has not changed it, as by making the file executable.
        mode = their_mode if our_mode in (old_mode, None) else our_mode
        return self._made_of(mode or our_mode or "", lines)

    def _made_of(self, mode: str, lines: Sequence[bytes]) -> str:
        version = self.versions.made_of(mode, data := b"\n".join(lines))
        self.made[version] = data
        if CONFLICT in lines:
            self._conflicted.add(version)
        return version


def _order(edit: Edit) -> tuple[bool, bool]:
    """Deletions and renames come first, since they may make room for a new file."""
    return bool(edit.after), not edit.source
