"""Where a finding is: whether its place exists and was changed, and where its code has moved to."""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from hashlib import blake2b
from urllib.parse import unquote

from codex_workflow.workflow.changes import FileChange
from codex_workflow.workflow.record import Entry
from codex_workflow_protocol.views import Place

_LONGEST = 4096  # characters; no path is longer, and the patterns below are not linear
_LINE = re.compile(r"(?::L?|#L|,? (\()?lines? )(?P<line>\d{1,9})(?:[-–:C]L?\d+){0,3}(?(1)\))$")
_WRAPPED = re.compile(r"(`+|\*\*|[\"'])(.+)\1|<(.+)>")
_LINK = re.compile(r"\[(.*)\]\((.+)\)")
MASKED = "masked:"
_COPY = "project"  # the name of the folder that a model works in


def relative_path(file: str | None, root: str) -> str | None:
    """A path as a model wrote it, without markup and relative to the root. A line number stays at its end.

    For example, `**/home/me/app/src/a.py:12**` becomes `src/a.py:12`.
    """
    if not file or not file.strip():
        return None
    file, line = _unwrapped(file.strip()[:_LONGEST])
    if file.lower().startswith("file:/"):
        file = re.sub(r"(?i)^file:(?://localhost)?/+(?:([a-z]:)|)", lambda m: m[1] or "/", unquote(file))
    if "\\" in root:
        file, root = file.replace("\\", "/"), root.replace("\\", "/")
    file, root = posixpath.normpath(file), root.rstrip("/")
    if re.match("/|[A-Za-z]:/", file):
        for folder in (root, f"/{posixpath.basename(root)}", f"/{_COPY}"):
            if found := re.search(re.escape(f"{folder}/"), file, re.IGNORECASE):
                return file[found.end() :] + line
    return file + line


def _unwrapped(file: str) -> tuple[str, str]:
    """Strip the markup. Returns the path, and the suffix that names a line, such as `:12`."""
    line = ""
    while True:
        if (found := _LINE.search(file)) and found.start():
            file, line = file[: found.start()], found[0]
        elif found := _WRAPPED.fullmatch(file):
            file = (found[2] or found[3]).strip()
        elif found := _LINK.fullmatch(file):
            label, target = found[1], unquote(found[2])
            named = _LINE.search(target) or _LINE.search(label.strip("`"))
            file = _LINE.sub("", label.strip("`") if target.startswith(("http:", "https:")) else target)
            line = line or (named[0] if named else "")
        else:
            return file, line


def spellings(file: str, changed: Collection[str] = ()) -> list[str]:
    """The files that a `relative_path` may mean, the most literal first. Read them all for `Places`.

    Last comes a file among `changed` that differs only in letter case, or whose path ends with it, as
    `src/a.py` does for `a.py`. That is tried only if there is just one such file.
    """
    bare = _LINE.sub("", file) or file
    plain = posixpath.normpath(bare.replace("\\", "/")).lstrip("/")
    paths = [plain, re.sub("^[ab]/", "", plain)]
    folded = [path.casefold() for path in paths]
    in_another_case = [[p for p in changed if p.casefold() == wanted] for wanted in folded]
    by_their_end = [[p for p in changed if p.casefold().endswith(f"/{wanted}")] for wanted in folded]
    paths += [fits[0] for fits in (*in_another_case, *by_their_end) if len(fits) == 1]
    return list(dict.fromkeys(path for path in (file, bare, *paths) if path))


def anchor_of(line: bytes) -> str:
    """The hash by which a finding recognises its line, with a prefix if a credential in it was masked."""
    return (MASKED if b"MASKED-" in line else "") + blake2b(line.strip(), digest_size=6).hexdigest()


class Places:
    def __init__(self, changes: Sequence[FileChange], sources: Mapping[str, bytes]) -> None:
        """`sources` holds those of the findings' files that exist in the content under review."""
        self._changes = {change.path: change for change in changes}
        self._sources = sources
        self._anchors: dict[str, list[str]] = {}

    def locate(self, entry: Entry) -> Entry:
        """Give a new finding its anchor and its `place`, and spell its path as git would."""
        entry = self._respelled(entry)
        anchors = self._anchors_of(entry.file)
        anchor = anchors[entry.line - 1] if entry.line and 0 < entry.line <= len(anchors) else None
        return entry.but(anchor=anchor, place=self._place(entry.file, entry.line))

    def follow(self, entry: Entry) -> Entry:
        """Move an earlier finding to the nearest line that still reads the same."""
        anchors = self._anchors_of(entry.file)
        if (old := entry.line) and entry.anchor and anchors[old - 1 : old] != [entry.anchor]:
            same = [number for number, anchor in enumerate(anchors, 1) if anchor == entry.anchor]
            entry = entry.but(line=min(same, key=lambda number: abs(number - old), default=old))
        return entry.but(place=self._place(entry.file, entry.line)) if entry.status == "open" else entry

    def _respelled(self, entry: Entry) -> Entry:
        file, line = entry.file, max(entry.line or 0, 0)
        if file:
            known = (p for p in spellings(file, self._changes) if p in self._sources or p in self._changes)
            found, named = next(known, None), _LINE.search(file)
            if named and named.start() and found != file:
                file, line = file[: named.start()], line or int(named["line"])
            file = found or file
        return entry.but(file=file, line=line or None)

    def _place(self, file: str | None, line: int | None) -> Place | None:
        if file is None:
            return None
        change = self._changes.get(file)
        if file not in self._sources:  # it may be deleted, or a secret that we do not read
            return "in_change" if change else "not_found"
        if line is not None and not 0 < line <= len(self._anchors_of(file)):
            return "not_found"
        if change and (line is None or not change.hunks or any(a <= line <= b for a, b in change.hunks)):
            return "in_change"
        return "outside_change"

    def _anchors_of(self, file: str | None) -> list[str]:
        if file is None or file not in self._sources:
            return []
        if file not in self._anchors:
            self._anchors[file] = list(map(anchor_of, self._sources[file].removesuffix(b"\n").split(b"\n")))
        return self._anchors[file]
