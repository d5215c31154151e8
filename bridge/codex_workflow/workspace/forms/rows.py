"""Samples of data that comes in rows: the first rows, and those that do not fit.

Each function takes the data and the room for the sample in bytes, and gives None if this is not such data.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

_FIRST_ROWS = 5
_MAX_MISFITS = 20
_HEAD_BYTES = 1 << 16
_QUOTED = rb'(?:"[^"]*+")++'
# Any line of code would fit a table of one column. So in such a table a value must be one word, plain words
# or a quoted string.
_LONE_VALUE = rb"""[^\s"'`$;|&<>(){}=]++(?: [\w\x80-\xff][\w\x80-\xff.:+-]*+)*+|"[^"`$]*+\""""
_TIME = rb"[^#\n]{0,80}?(?:\d\d:\d\d:\d\d|\d{4}-\d\d-\d\d[ T]\d\d:\d\d)|\[ *+\d++\.\d++\]|\d{10,13}\b"
_NUMBERS = rb"(?:[-+\d.,;: \t]++|(?<=[\d.])[eEdD]|(?i:nan|inf))++\r?$"


def table(data: bytes, room: int) -> bytes | None:
    for row in _likely_rows(data):
        if sample := _sample(data, _misfits(data, row), room):
            return sample
    return None


def json_lines(data: bytes, room: int) -> bytes | None:
    return _sample(data, (line for line in data.split(b"\n") if line.strip() and not _is_record(line)), room)


def log(data: bytes, room: int) -> bytes | None:
    """Logs hold stack traces and banners, so it is enough that most lines fit."""
    others = re.findall(rb"(?m)^(?!%s|%s|[ \t\r]*+$).+" % (_NUMBERS, _TIME), data)
    lines = sum(1 for line in data.split(b"\n") if line.strip())
    if 2 * len(others) >= lines or 10 * sum(map(len, others)) > 9 * len(data):
        return None
    note = b"[%d lines have no time and are not numbers. They start:]\n" % len(others) if others else b""
    sample = _first_rows(data, room // 2) + note
    return sample + _as_many_as_fit(dict.fromkeys(others[:1000]), room - len(sample))


def _likely_rows(data: bytes) -> Iterator[bytes]:
    """Expressions for a row, the likeliest first. The commonest width counts, as a title may come first."""
    lines = re.sub(_QUOTED, b"", data[:_HEAD_BYTES]).split(b"\n")[:200]
    guesses = []
    for mark in (b",", b";", b"\t", b"|"):
        counts = Counter(line.count(mark) for line in lines if line.strip())
        marks, votes = counts.most_common(1)[0] if counts else (0, 0)
        if 0 < marks < _HEAD_BYTES // 4:
            guesses.append((votes, marks, re.escape(mark)))
    for _, marks, mark in sorted(guesses, reverse=True):
        plain = rb"[^%s\n]*+" % mark
        field = rb"(?>%s|%s)" % (_QUOTED, plain) if b'"' in data else plain
        yield rb"(?:%s%s){%d}%s" % (field, mark, marks, field)
    yield _LONE_VALUE


def _misfits(data: bytes, row: bytes) -> Iterator[bytes]:
    # One match passes over many rows, which is faster than the csv module and has no limit on a field.
    fitting = re.compile(rb"(?:(?:%s|)\r?(?:\n|\Z)){1,1000}+" % row)
    at = 0
    while at < len(data):
        if match := fitting.match(data, at):
            at = match.end()
        else:
            end = data.find(b"\n", at) + 1 or len(data)
            yield data[at:end]
            at = end


def _is_record(line: bytes) -> bool:
    try:
        return isinstance(json.loads(line.decode()), dict | list)
    except (ValueError, RecursionError):
        return False


def _sample(data: bytes, misfits: Iterable[bytes], room: int) -> bytes | None:
    """Every row that does not fit is shown whole, or the file does not count as data."""
    rows = list(islice(misfits, _MAX_MISFITS + 1))
    shown = b"[Rows that do not fit:]\n" + b"".join(map(_printable, rows)) if rows else b""
    if len(rows) > _MAX_MISFITS or len(shown) > room * 9 // 10 or not data.strip():
        return None
    return _first_rows(data, room - len(shown)) + shown


def _first_rows(data: bytes, room: int) -> bytes:
    rows = data[:_HEAD_BYTES].split(b"\n")[:_FIRST_ROWS]
    return _as_many_as_fit(rows, room - 20) + b"[%d lines]\n" % (data.count(b"\n") + (data[-1:] != b"\n"))


def _as_many_as_fit(rows: Iterable[bytes], room: int) -> bytes:
    text = b""
    for row in map(_printable, rows):
        if len(text) + len(row) > room:
            # Half of a credential would not be recognised and masked, so the cut comes between values.
            end = max(row.rfind(mark, 0, max(0, room - len(text) - 4)) for mark in b",;\t|") + 1
            return text + row[:end] + "…\n".encode()
        text += row
    return text


def _printable(row: bytes) -> bytes:
    return row.rstrip(b"\r\n").decode(errors="backslashreplace").encode() + b"\n"
