"""Bytes to frames and back, one message a line or behind a Content-Length header.

Both framers take bytes split anywhere, look at each byte a bounded number of times, and hold at most
`limit` bytes. A broken or oversize frame comes out as one `BadFrame`, and reading goes on after it.
"""

import re
from dataclasses import dataclass
from typing import Protocol

MAX_FRAME_BYTES = 16 * 1024 * 1024
_MAX_HEADER_BYTES = 8192  # real ones are under 100
_CONTENT_LENGTH = re.compile(rb"content-length:[ \t]*(\d{1,18})[ \t]*\r?$", re.IGNORECASE | re.MULTILINE)
# A line of JSON ends a header too, so that a peer with the other framing is told at once and does not hang.
_END_OF_HEADER = re.compile(rb"\n\r?\n|\}\r?\n")
_NO_HEADER = "No valid Content-Length header. For one message a line, use `serve`."


@dataclass(frozen=True)
class BadFrame:
    reason: str
    too_large: bool = False


Frame = bytes | BadFrame


class Framer(Protocol):
    def feed(self, data: bytes) -> list[Frame]:
        """The frames that `data` completes. Empty `data` is the end of the stream."""

    def wrap(self, payload: bytes) -> bytes: ...


def _oversize(limit: int) -> BadFrame:
    return BadFrame(f"The message is over the limit of {limit:,} bytes. Send less.", too_large=True)


class LineFramer:
    def __init__(self, limit: int = MAX_FRAME_BYTES) -> None:
        self._limit = limit
        self._line: bytearray | None = bytearray()  # None while an oversize line is being skipped

    def feed(self, data: bytes) -> list[Frame]:
        frames: list[Frame] = []
        for index, piece in enumerate((data or b"\n").split(b"\n")):
            if index:
                if self._line and (line := bytes(self._line).strip()):
                    frames.append(line)
                self._line = bytearray()
            if self._line is None:
                continue
            if len(self._line) + len(piece) > self._limit:
                self._line = None
                frames.append(_oversize(self._limit))
            else:
                self._line += piece
        return frames

    def wrap(self, payload: bytes) -> bytes:
        return payload + b"\n"


class ContentLengthFramer:
    def __init__(self, limit: int = MAX_FRAME_BYTES) -> None:
        self._limit = limit
        self._buffer = bytearray()
        self._body: int | None = None  # the length announced by the header just read
        self._skip = 0
        self._searched = 0  # no end of a header starts before this offset

    def feed(self, data: bytes) -> list[Frame]:
        if not data:
            cut_short = self._body is not None or self._buffer.strip()
            return [BadFrame("The input ended inside a message.")] if cut_short else []
        self._buffer += data
        frames: list[Frame] = []
        while True:
            if self._skip:
                self._skip -= len(self._take(self._skip))
                if self._skip:
                    return frames
            if self._body is not None:
                if len(self._buffer) < self._body:
                    return frames
                frames.append(self._take(self._body))
                self._body = None
            if end := _END_OF_HEADER.search(self._buffer, self._searched, _MAX_HEADER_BYTES):
                frames += self._read_header(self._take(end.end()))
            elif len(self._buffer) >= _MAX_HEADER_BYTES:
                self._take(_MAX_HEADER_BYTES)
                frames.append(BadFrame(_NO_HEADER))
            else:
                self._searched = max(0, len(self._buffer) - 2)
                return frames

    def wrap(self, payload: bytes) -> bytes:
        return b"Content-Length: %d\r\n\r\n%b" % (len(payload), payload)

    def _take(self, count: int) -> bytes:
        taken = bytes(self._buffer[:count])
        del self._buffer[:count]
        self._searched = 0
        return taken

    def _read_header(self, header: bytes) -> list[Frame]:
        if not (match := _CONTENT_LENGTH.search(header)):
            return [BadFrame(_NO_HEADER)] if header.strip() else []
        if (length := int(match[1])) > self._limit:
            self._skip = length
            return [_oversize(self._limit)]
        self._body = length
        return []
