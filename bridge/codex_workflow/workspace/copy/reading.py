"""Reading, searching and listing a copy, for a model that has no shell. All of it is blocking I/O.

Nothing here can leave the copy. Searches and lists are git's, which stays out of `.git` and follows no link.
A file is read only if its real path is in the copy. Each result is bounded, and says how to get what was cut.
"""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from codex_workflow.system.disk import long_form, on_disk
from codex_workflow.workflow.spelling import named_path, path_name, visible
from codex_workflow.workspace.copy.slot import Copy
from codex_workflow.workspace.forms.encodings import as_utf8
from codex_workflow.workspace.git.process import Git, GitRefused
from codex_workflow.workspace.kinds import is_binary
from codex_workflow.workspace.snapshot.hashing import read_file

MAX_RESULT = 24_000  # bytes; Codex cuts the middle out of a tool result of 40 kB
_MAX_READ_LINE = 1500  # characters; a paragraph of prose fits, and a line of escapes still fits a result
_MAX_FOUND_LINE = 300
_MAX_LISTED = 300
_MAX_LOOKED_UP = 500_000  # bytes of matches that one call of `lines_with` may fetch
_MAX_GREP_OUTPUT = 100 * MAX_RESULT
_NO_SUCH_FILE = (
    "The project has no such file, or it is secret. `list_files` shows what there is, "
    "and baseline=true reads a file that the change removed."
)
_NOT_IN_BASELINE = "There was no such file before the change, or it is secret."
# Only a matching line has a column. A name can hold a newline, so the output is not split into lines.
_GREP_ROW = re.compile(
    rb"(?:--\n)*(?:Binary file (?P<binary>[^\0\n]*) matches"
    rb"|(?P<path>[^\0]+)\0(?P<number>\d+)\0(?:(?P<column>\d+)\0)?(?P<text>[^\n]*))\n?"
)


class BadRequest(Exception):
    """The message is for the model, which can ask again."""


class _Found(NamedTuple):
    name: str
    is_match: bool
    shown: str  # with the heading or the separator that it needs


def read(copy: Copy, name: str, first: int, last: int | None, column: int, baseline: bool) -> str:
    """The first line is shown from `column` on. Lines and columns count from 1."""
    path = _inside(copy, name)
    data = _committed(copy, path) if baseline else _current(copy, path)
    if is_binary(path, len(data), data):
        return f"A binary file of {len(data):,} bytes."
    if not data:
        return "The file is empty."
    lines = as_utf8(data).removesuffix(b"\n").split(b"\n")
    if not (wanted := range(first, min(last or len(lines), len(lines)) + 1)):
        return f"There is no line {first}: the file has {len(lines)}."
    shown = list(_fitting(_read_line(n, lines[n - 1], column - 1 if n == first else 0) for n in wanted))
    if len(shown) < len(wanted):
        shown.append(
            f"[Cut here. The file has {len(lines)} lines; go on with startLine={wanted[len(shown)]}.]"
        )
    return "\n".join(shown)


def search(
    copy: Copy, pattern: str, name: str, context: int, ignore_case: bool, literal: bool, baseline: bool
) -> str:
    if "\n" in pattern:  # git would search for each of its lines
        raise BadRequest("A pattern matches within one line. Search for one of its lines, with `context`.")
    # In the C locale, git compares bytes.
    git = copy.git if pattern.isascii() else copy.git.using({"LC_ALL": "C.UTF-8"})
    options = ["-n", "--column", "-z", f"-C{context}", "-e", pattern]
    if ignore_case:
        options.append("-i")
    # With the index, git would look for a removed folder's files through a link that has taken its name.
    options += ["HEAD" if baseline else "--no-index", "--", *_pathspecs(copy, name)]
    try:
        output = _grep(git, "-F" if literal else "-P", options)
    except GitRefused as refusal:
        raise BadRequest(f"{refusal.said}. To search for plain text, give literal=true.") from None
    if not output and name and not baseline:
        _names(copy, name)  # raises for a mistyped path, where "No match" would mislead the model
    found = list(_found(output, b"HEAD:" if baseline else b"", context > 0))
    shown = list(_fitting(row.shown for row in found))
    if len(shown) < len(found) or len(output) > _MAX_GREP_OUTPUT:
        rest = Counter(row.name for row in found[len(shown) :] if row.is_match)
        files = ", ".join(f"{name[-80:]} ({count})" for name, count in islice(rest.items(), 8))
        more = " and more" if len(rest) > 8 or len(output) > _MAX_GREP_OUTPUT else ""
        left = f" Matches not shown: {files}{more}." if rest else ""
        shown.append(f"[Cut here.{left} Narrow the pattern or the path.]")
    return "\n".join(shown).lstrip("\n") or "No match."


def list_files(copy: Copy, name: str) -> str:
    names = _names(copy, name)
    if len(list(_fitting(names[:_MAX_LISTED]))) == len(names):
        return "\n".join(names) or "The project has no files."
    start = len(posixpath.commonpath(names)) + 1
    groups = Counter(name[: name.find("/", start) + 1] or name for name in names)
    rows = (f"{group} ({count} files)" if group.endswith("/") else group for group, count in groups.items())
    shown = list(_fitting(islice(rows, _MAX_LISTED)))
    cut = f", and {len(groups) - len(shown)} more entries are cut" if len(shown) < len(groups) else ""
    return "\n".join([*shown, f"[{len(names)} files, so folders are closed{cut}. Give a narrower path.]"])


def text_of(copy: Copy, name: str) -> str:
    """A file's text, decoded and escaped just as its patch shows it."""
    data = _current(copy, _inside(copy, name))
    return visible(as_utf8(data))


def lines_with(copy: Copy, pattern: str, suffixes: Iterable[str]) -> tuple[list[tuple[str, int, str]], bool]:
    """The path, number and text of the lines that match an expression, and whether that is all."""
    options = ["-n", "--column", "-z", "-I", "-e", pattern, "--no-index", "--", *(f"*.{s}" for s in suffixes)]
    output, at, lines = _grep(copy.git, "-P", options, _MAX_LOOKED_UP), 0, []
    while row := _GREP_ROW.match(output, at):
        at, text = row.end(), visible(row["text"][:1000].removesuffix(b"\r"))
        lines.append((path_name(row["path"]), int(row["number"]), text))
    return lines, len(output) <= _MAX_LOOKED_UP


def baseline_path(copy: Copy, name: str) -> str:
    """A path as git spells it, if the project had that file or folder before the change and may show it."""
    path = _argument(_inside(copy, name))
    if path and not copy.git.run("--literal-pathspecs", "ls-tree", "--name-only", "HEAD", "--", path):
        raise BadRequest(_NOT_IN_BASELINE)
    return path


def hunk_headers(copy: Copy, path: str) -> str:
    """The `@@` lines of the file's change, with no context."""
    patch = copy.git.run("--literal-pathspecs", "diff", "-U0", "--no-renames", "HEAD", "--", path or ".")
    return b"\n".join(re.findall(rb"(?m)^@@ [-+\d, ]+@@", patch)).decode()


def _names(copy: Copy, name: str) -> list[str]:
    wanted = _pathspecs(copy, name)
    paths, deleted = (copy.git.run("ls-files", "-z", *only, "--", *wanted) for only in ((), ("--deleted",)))
    names = sorted(map(path_name, {*paths.split(b"\0")} - {*deleted.split(b"\0")}))
    if wanted and not names:
        raise BadRequest("No file matches that path. `list_files` with no path shows what there is.")
    return names


def _grep(git: Git, syntax: str, options: Sequence[str], limit: int = _MAX_GREP_OUTPUT) -> bytes:
    output = bytearray()
    try:
        with closing(git.stream(["grep", syntax, *options])) as chunks:
            for chunk in chunks:
                output += chunk
                if len(output) > limit:
                    break
    except GitRefused as refusal:
        if syntax == "-P" and "LIBPCRE" in refusal.said:  # Apple builds git without Perl's expressions
            return _grep(git, "-E", options, limit)
        if refusal.status != 1:
            raise
    return bytes(output)


def _found(output: bytes, prefix: bytes, has_context: bool) -> Iterator[_Found]:
    """As ripgrep shows it: each file's name once, `12:` before a match, `13-` before its context."""
    current, previous, at = None, 0, 0
    while row := _GREP_ROW.match(output, at):
        at, name = row.end(), path_name((row["binary"] or row["path"]).removeprefix(prefix))
        if row["binary"]:
            yield _Found(name, True, f"\n{name}: matches, but is binary")
            continue
        number, is_match = int(row["number"]), bool(row["column"])
        if name != current:
            above = f"\n{name}:\n"
        elif has_context and number > previous + 1:
            above = "--\n"
        else:
            above = ""
        text = _found_line(row["text"], int(row["column"] or 0))
        yield _Found(name, is_match, f"{above}{number}{':' if is_match else '-'}{text}")
        current, previous = name, number


def _inside(copy: Copy, name: str) -> bytes:
    """The path as git spells it; empty for the root."""
    # This raises if the copy is gone. Otherwise the model would be told that the project has no such file.
    os.stat(os.path.join(copy.folder, ".git"))
    for root in (copy.folder, copy.root):
        if Path(name).is_relative_to(root):
            name = Path(name).relative_to(root).as_posix()
    name = posixpath.normpath(name)
    if (path := b"" if name == "." else named_path(name)) is None:
        raise BadRequest("That path is outside the project. Give one relative to its root, with `/`.")
    return path


def _pathspecs(copy: Copy, name: str) -> list[str]:
    """A file, a folder, or a glob. As with ripgrep, a glob without a slash applies in every folder."""
    if not (path := _argument(_inside(copy, name))):
        return []
    choice = re.fullmatch(r"(.*)\{([^{}]*)\}([^{}]*)", path)
    globs = [choice[1] + word + choice[3] for word in choice[2].split(",")[:20]] if choice else [path]
    globs += [f"**/{glob}" for glob in globs if "*" in glob and "/" not in glob]
    staying = (glob for glob in globs if named_path(path_name(os.fsencode(glob))))
    return [
        f":(top,literal){path}",
        *(f":({magic}){glob}" for glob in staying for magic in ("top", "top,glob")),
    ]


def _argument(path: bytes) -> str:
    try:
        return os.fsdecode(path)
    except UnicodeDecodeError:  # Windows has only Unicode names
        raise BadRequest(_NO_SUCH_FILE) from None


def _current(copy: Copy, path: bytes) -> bytes:
    if path_name(path) in copy.absent:  # first, because on some disks its name opens another file
        raise BadRequest("The project has that file, but it is too large or could not be copied.")
    if not (location := os.fsdecode(on_disk(copy.folder, path))):
        raise BadRequest(_NO_SUCH_FILE)
    real, top = Path(os.path.realpath(location)), long_form(copy.folder)
    inside = real.is_relative_to(top) and ".git" not in map(str.lower, real.relative_to(top).parts)
    if inside and os.path.isfile(real):
        return read_file(os.fsencode(real))
    if inside and os.path.isdir(real):
        raise BadRequest("That is a folder. `list_files` shows what is in it.")
    if real != Path(location) or os.path.islink(location):
        raise BadRequest("That path goes by a symbolic link, which leads to no file of the project.")
    raise BadRequest(_NO_SUCH_FILE)


def _committed(copy: Copy, path: bytes) -> bytes:
    try:
        return copy.git.run("cat-file", "blob", f"HEAD:{_argument(path)}")
    except GitRefused:
        raise BadRequest(_NOT_IN_BASELINE) from None


def _read_line(number: int, line: bytes, start: int) -> str:
    text, end = _characters(line), start + _MAX_READ_LINE
    advice = f" [The line has {len(text)} characters; go on with startLine={number}, startColumn={end + 1}.]"
    return f"{number}\t{_window(text, start, end)}{advice if len(text) > end else ''}"


def _found_line(line: bytes, byte_column: int) -> str:
    """A long line is shown around its first match. Context has none, and a column of 0."""
    if len(text := _characters(line)) <= _MAX_FOUND_LINE:
        return _window(text, 0, len(text))
    before = len(_characters(line[: byte_column - 1])) if byte_column else 0
    start = max(before - _MAX_FOUND_LINE // 3, 0)
    return _window(text, start, start + _MAX_FOUND_LINE) + (
        f" [at column {before + 1}]" if byte_column else ""
    )


def _characters(line: bytes) -> str:
    return line.removesuffix(b"\r").decode(errors="surrogateescape")


def _window(text: str, start: int, end: int) -> str:
    shown = visible(text[start:end].encode(errors="surrogateescape"))
    before = "…" if start > 0 else ""
    after = "…" if end < len(text) else ""
    return before + shown + after


def _fitting(rows: Iterable[str]) -> Iterator[str]:
    room = MAX_RESULT
    for row in rows:
        if (room := room - len(row.encode()) - 1) < 0:
            return
        yield row
