"""Bytes as text that is safe to show, with nothing replaced silently."""

import re

# Controls, and the marks that make code read in another order than it runs.
_HIDDEN = "\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069"
_IN_TEXT = f"[{_HIDDEN}]|\r(?!\n)"
_IN_NAME = f"[{_HIDDEN}\t\n\f\r\u2028\u2029\\\\\udc80-\udcff]"
_PLAIN = bytes(range(0x20, 0x7F)) + b"\t\n\f"


def _escape(match: re.Match[str]) -> str:
    return "".join(f"\\x{byte:02x}" for byte in match[0].encode(errors="surrogateescape"))


def visible(data: bytes) -> str:
    """`data` with `\\xNN` for each byte that is not UTF-8 or would not show."""
    text = data.decode(errors="backslashreplace")
    return re.sub(_IN_TEXT, _escape, text) if data.translate(None, _PLAIN) else text


def path_name(path: bytes) -> str:
    """A readable name on one line. Backslashes are escaped too, so no two paths share a name."""
    name = path.decode(errors="surrogateescape")
    return name if name.isprintable() and "\\" not in name else re.sub(_IN_NAME, _escape, name)


def named_path(name: str) -> bytes | None:
    """The path that `path_name` calls `name`, if it stays among the working files."""
    try:
        path = re.sub(rb"\\x([0-9a-f]{2})", lambda match: bytes([int(match[1], 16)]), name.encode())
    except UnicodeEncodeError:
        return None
    path = path.removeprefix(b"./")
    outside = any(step in (b"", b".", b"..", b".git") for step in path.lower().split(b"/"))
    return None if outside or b"\0" in path or path_name(path) != name.removeprefix("./") else path
