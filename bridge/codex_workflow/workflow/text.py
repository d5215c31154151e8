"""Other people's text, made safe to show or to quote."""

import re
from collections.abc import Sequence

QUESTION = "This is a question, not a new round or plan."  # in the prompt of every `ask`
NO_SUMMARY = "None given."  # the default for the implementer's summary; it needs no masking
# Control characters but tab and newline, and the marks that reorder text on a screen.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out control characters, so that a terminal shows an escape and does not obey it."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int | None = None) -> str:
    line = printable(" ".join(text.split()))
    return line if width is None or len(line) <= width else line[: width - 1] + "…"


def code_block(text: str, language: str = "") -> str:
    """A Markdown block that nothing in `text` can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("``+", text)), default=0))
    return f"{fence}{language}\n{text.removesuffix(chr(10))}\n{fence}"


def quoted(text: str) -> str:
    """Mark each line as a quotation, splitting at anything that a reader may take for a line end."""
    return "\n".join(f"> {line}".rstrip() for line in text.splitlines())


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def listed(names: Sequence[str], most: int, width: int = 200) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(one_line(name, width) for name in names[:most]) + more
