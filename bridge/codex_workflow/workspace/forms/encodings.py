"""Decodes text that is not UTF-8 and that declares its encoding. Nothing is guessed."""

import codecs
import re

_HEAD_BYTES = 1024  # HTML allows its declaration no later than this.
_DECLARATIONS = (
    rb"\A(?:.*\n)?[ \t]*+(?:#|//|/\*|;|--|%|\"|<!--).*?coding[:=][ \t]*+([\w.-]+)",  # Python, Ruby and Emacs
    rb"""\A<\?xml\s[^>]*?encoding\s*+=\s*+["']([\w.-]+)""",
    rb"""(?i)<meta\s[^<>]*?charset\s*+=\s*+["']?([\w.-]+)""",
    rb'\A@charset "([\w.-]+)";',
)
_MODELINE = rb"\bvim?:.*?\b(?:fileencoding|fenc)=([\w.-]+)"
_ALIASES = {"windows-31j": "cp932", "x-sjis": "shift_jis", "x-gbk": "gbk", "windows-874": "cp874"}
_NOT_CHARACTER_SETS = {"unicode-escape", "raw-unicode-escape", "idna", "punycode", "charmap"}


def decoded(data: bytes, declared: str | None = None) -> tuple[bytes, str] | None:
    """The text as UTF-8, and the name of its encoding. `declared` goes before what the text itself says."""
    if (utf8 := _from_utf16(data)) is not None:
        return utf8, "utf-16"
    if _decode(data, "utf-8") is not None:
        return None
    for name, is_inside in ((declared, False), (_declaration(data), True)):
        codec = _codec(name) if name else None
        text = _decode(data, codec) if codec else None
        if not codec or text is None or "\0" in text or text.count("\n") != data.count(b"\n"):
            continue
        # A script could hide by declaring a codec that garbles ASCII, such as EBCDIC. A declaration inside
        # the file was itself read as ASCII, so it cannot truly name one. Only .gitattributes may.
        if _decode(b"ascii?", codec) == "ascii?" or (not is_inside and "\n" in text):
            return text.encode(), codec
    return None


def as_utf8(data: bytes) -> bytes:
    """The text as UTF-8 if it declares another encoding, and otherwise `data` itself."""
    return found[0] if (found := decoded(data)) else data


def _from_utf16(data: bytes) -> bytes | None:
    """The text as UTF-8, if `data` is well-formed UTF-16 with a byte order mark."""
    if not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return None
    if (text := _decode(data, "utf-16")) is None:
        return None
    # An ASCII script with a byte order mark put in front also decodes as UTF-16, into nonsense that would
    # hide it. That shows in how many of its line ends are lost.
    lost_line_ends = data.count(b"\n") - text.count("\n")
    return None if "\0" in text or lost_line_ends > text.count("\n") + len(text) // 50 else text.encode()


def _declaration(data: bytes) -> str | None:
    head = data[:_HEAD_BYTES]
    searches = [*((pattern, head) for pattern in _DECLARATIONS), (_MODELINE, head + data[-_HEAD_BYTES:])]
    return next((found[1].decode() for search in searches if (found := re.search(*search))), None)


def _codec(name: str) -> str | None:
    name = re.sub(r"-(?:unix|dos|mac)$", "", name.lower())  # Emacs adds the kind of line end.
    try:
        codec = codecs.lookup(_ALIASES.get(name, name)).name
    except (LookupError, ValueError):
        return None
    return None if codec in _NOT_CHARACTER_SETS else codec


def _decode(data: bytes, codec: str) -> str | None:
    try:
        return data.decode(codec)
    except (LookupError, ValueError):  # `bytes.decode` refuses codecs that are not for text, such as zlib.
        return None
