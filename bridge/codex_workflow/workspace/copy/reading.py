"""Reading, searching and listing a copy, for a model that has no shell. Every function blocks.

Nothing here can leave the copy. Searches and lists are git's, which knows only the copy's own files and
follows no link. A file is read only if its real path is in the copy. Each result is bounded, and says how to
get what was cut.
"""

import os
import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

from codex_workflow.workflow.spelling import named_path, path_name, visible
from codex_workflow.workspace.copy.slot import Copy
from codex_workflow.workspace.git.process import GitRefused
from codex_workflow.workspace.kinds import from_utf16, is_binary
from codex_workflow.workspace.snapshot.hashing import read_file

MAX_RESULT = 24_000  # bytes; Codex cuts the middle out of a tool result of 40 kB
_MAX_LINE = 500  # a minified file is one line
_MAX_LISTED = 300


class BadRequest(Exception):
    """The message is for the model, which can ask again."""


def read(copy: Copy, name: str, first: int, last: int | None, baseline: bool) -> str:
    path = _inside(copy, name)
    data = _committed(copy, path) if baseline else _current(copy, path)
    if is_binary(path, len(data), data):
        return f"A binary file of {len(data):,} bytes."
    lines = (from_utf16(data) or data).removesuffix(b"\n").split(b"\n") if data else []
    if not (wanted := range(first, min(last or len(lines), len(lines)) + 1)):
        return f"There is no such line: the file has {len(lines)}."
    shown = list(_fitting(f"{number}\t{_line(lines[number - 1])}" for number in wanted))
    if len(shown) < len(wanted):
        shown.append(f"[Cut here. The file has {len(lines)} lines; go on from {wanted[len(shown)]}.]")
    return "\n".join(shown)


def search(
    copy: Copy, pattern: str, name: str, context: int, ignore_case: bool, literal: bool, baseline: bool
) -> str:
    options = ["-n", "-I", "-z", f"-C{context}", *["-i"] * ignore_case, "-e", pattern]
    where = [*["HEAD"] * baseline, "--", *_pathspecs(copy, name)]
    try:
        return _matches(copy, ["-F" if literal else "-P", *options, *where], baseline)
    except GitRefused as refusal:
        if "LIBPCRE" in refusal.said:  # Apple builds git without Perl's expressions
            return _matches(copy, ["-E", *options, *where], baseline)
        raise BadRequest(refusal.said) from None


def list_files(copy: Copy, name: str) -> str:
    wanted = _pathspecs(copy, name)
    paths, deleted = (copy.git.run("ls-files", "-z", *only, "--", *wanted) for only in ((), ("--deleted",)))
    names = sorted(map(path_name, {*paths.split(b"\0")} - {*deleted.split(b"\0")}))
    if len(names) <= _MAX_LISTED:
        return "\n".join(names) or "No file matches."
    start = len(posixpath.commonpath(names)) + 1
    groups = Counter(name[: name.find("/", start) + 1] or name for name in names)
    rows = (f"{group} ({count} files)" if group.endswith("/") else group for group, count in groups.items())
    shown = list(_fitting(islice(rows, _MAX_LISTED)))
    cut = f", and {len(groups) - len(shown)} more entries are cut" if len(shown) < len(groups) else ""
    return "\n".join([*shown, f"[{len(names)} files, so folders are closed{cut}. Give a narrower path.]"])


def _matches(copy: Copy, arguments: Sequence[str], baseline: bool) -> str:
    output = bytearray()
    try:
        with closing(copy.git.stream(["grep", *arguments])) as chunks:
            for chunk in chunks:
                output += chunk
                if len(output) > 100 * MAX_RESULT:
                    break
    except GitRefused as refusal:
        if refusal.status != 1:
            raise
    rows = list(_grouped(bytes(output), b"HEAD:" if baseline else b""))
    shown = list(_fitting(rows))
    cut = len(shown) < len(rows) or len(output) > 100 * MAX_RESULT
    return "\n".join([*shown, *["[Cut here. Narrow the pattern or the path.]"] * cut]) or "No match."


def _grouped(output: bytes, prefix: bytes) -> Iterator[str]:
    """Each file's name once, then its numbered lines."""
    current = None
    for row in output.split(b"\n"):
        path, number, text = (*row.split(b"\0", 2), b"", b"")[:3]
        if number and path != current:
            current = path
            yield f"{path_name(path.removeprefix(prefix))}:"
        if number:
            yield f"{visible(number)}\t{_line(text)}"


def _inside(copy: Copy, name: str) -> bytes:
    """The path as git spells it; empty for the root."""
    for root in (copy.folder, copy.root):
        if Path(name).is_relative_to(root):
            name = Path(name).relative_to(root).as_posix()
    name = posixpath.normpath(name)
    if (path := b"" if name == "." else named_path(name)) is None:
        raise BadRequest("That path is outside the project. Give one relative to its root, with `/`.")
    return path


def _pathspecs(copy: Copy, name: str) -> list[str]:
    """A file, a folder, or a glob in which `*` also matches slashes."""
    path = os.fsdecode(_inside(copy, name))
    return [f":(top,literal){path}", f":(top){path}", f":(top,glob){path}"] if path else []


def _current(copy: Copy, path: bytes) -> bytes:
    real = Path(os.path.realpath(os.path.join(copy.folder, os.fsdecode(path))))
    if not (real.is_relative_to(copy.folder) and _inside(copy, str(real)) and os.path.isfile(real)):
        raise BadRequest("The project has no such file, or it is secret. `list_files` shows what there is.")
    return read_file(os.fsencode(real))


def _committed(copy: Copy, path: bytes) -> bytes:
    try:
        return copy.git.run("cat-file", "blob", f"HEAD:{os.fsdecode(path)}")
    except GitRefused:
        raise BadRequest("There was no such file before the change, or it is secret.") from None


def _line(line: bytes) -> str:
    text = visible(line[: 4 * _MAX_LINE].removesuffix(b"\r"))
    return text if len(text) <= _MAX_LINE else f"{text[:_MAX_LINE]} [cut: the line has {len(line):,} bytes]"


def _fitting(rows: Iterable[str]) -> Iterator[str]:
    room = MAX_RESULT
    for row in rows:
        if (room := room - len(row.encode()) - 1) < 0:
            return
        yield row
