"""The text of a file as a model would read it, and the way back from that text to the file."""

import re
from bisect import bisect_right
from contextlib import suppress

from codex_workflow.workspace.forms.encodings import decoded
from codex_workflow.workspace.kinds import HEAD_BYTES, is_binary

_ESCAPE = rb"(?s)\\(?:u00[0-7][0-9a-fA-F]|.)"
# A notebook cuts a cell's source into a list of strings, and not only at line ends.
_JOIN = rb'|"\s*+,\s*+"(?=(?:[^"\\]|\\.)*+"\s*+[,\]])'
_MEANINGS = {b"\\n": b"\n", b"\\r": b"\r", b"\\t": b"\t", b'\\"': b'"', b"\\/": b"/", b"\\\\": b"\\"}
_WIDE = {"utf-16-le": rb"(?:[\t-~]\0){8}", "utf-16-be": rb"(?:\0[\t-~]){8}"}


def text_of(data: bytes, path: bytes) -> tuple[bytes, str] | None:
    """The text as UTF-8 and the encoding to write it back in, or None if the file is binary.

    UTF-16 that has a byte order mark is written back as UTF-8, which the Reviewer's commands can read.
    """
    if found := decoded(data):
        return found[0], "utf-8" if found[1] == "utf-16" else found[1]
    if b"\0" in data[:HEAD_BYTES]:
        for codec in (codec for codec, start in _WIDE.items() if re.match(start, data)):
            with suppress(ValueError):
                return data.decode(codec).encode(), codec
    return None if is_binary(path, len(data), data) else (data, "utf-8")


def lines_of(data: bytes, path: bytes) -> list[bytes]:
    """A binary file has none."""
    found = text_of(data, path)
    return Unescaped(found[0], path).text.split(b"\n") if found else []


class Unescaped:
    """A file's text with JSON's escapes undone, if it is JSON."""

    def __init__(self, source: bytes, path: bytes) -> None:
        # One entry for each escape that was undone: where it ends in `text`, how many bytes the source is
        # ahead from there on, and whether it joined two strings of a notebook's cell.
        self._edits = [(0, 0, False)]
        name = path.lower()
        pattern = _ESCAPE + _JOIN if name.endswith(b".ipynb") else _ESCAPE
        is_json = name.endswith((b".ipynb", b".json", b".jsonl", b".ndjson", b".har"))
        self.text = re.sub(pattern, self._undo, source) if is_json else source

    def in_source(self, start: int, end: int) -> tuple[int, int]:
        """Maps a range of `text` to the source. A join of two strings at either end stays outside."""
        first = bisect_right(self._edits, start, key=lambda edit: edit[0]) - 1
        last = bisect_right(self._edits, end, key=lambda edit: edit[0]) - 1
        while self._edits[last][0] == end and self._edits[last][2]:
            last -= 1
        return start + self._edits[first][1], end + self._edits[last][1]

    def _undo(self, found: re.Match[bytes]) -> bytes:
        if is_join := found[0].startswith(b'"'):
            meaning = b""
        elif len(found[0]) == 6:  # such as \u0041
            meaning = bytes([int(found[0][2:], 16)])
        else:
            meaning = _MEANINGS.get(found[0], found[0])
        ahead = self._edits[-1][1] + len(found[0]) - len(meaning)
        self._edits.append((found.end() - ahead, ahead, is_join))
        return meaning
