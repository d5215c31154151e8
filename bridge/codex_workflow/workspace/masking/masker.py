"""Replaces secrets by marks. It can be slow, so use a worker thread.

Invariants:
- The result depends only on the text, its file's name and the known values.
- A mark takes the place of a value alone. It never covers a line end, a quote, a bracket or a shell's
  separator, so lines keep their numbers and the code around a value is still read.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from codex_workflow.workspace.masking.clean import LATELY_CLEAN, VERSION, CleanTexts, key_of
from codex_workflow.workspace.masking.decoding import Unescaped, text_of
from codex_workflow.workspace.masking.guesses import guesses_in
from codex_workflow.workspace.masking.known import Known, known_in
from codex_workflow.workspace.masking.marks import Span, can_block
from codex_workflow.workspace.masking.randomness import is_random, is_words, may_hold_random
from codex_workflow.workspace.masking.scanner import formats_in

_WITHOUT_CODE = re.compile(rb"(?:[^\r\n\"'`()\[\]{}<>;|&]|(?<!&)&(?!&))+")
_CALLED = re.compile(rb"(?<![\w.])[A-Za-z_.][\w.]{0,23}\Z")
_SHORTEST_REPEATED = 12  # a shorter value may well be a word of the code too
_WORD = re.compile(rb"[\w+/-]{%d,}=*" % _SHORTEST_REPEATED)
_LONG_WORD = re.compile(rb"[\w+/=~-]{16,}")  # no issuer's secret is shorter


@dataclass(frozen=True, eq=False)
class Masker:
    known: Known = field(default_factory=dict, repr=False)
    sources: tuple[bytes, ...] = ()  # digests of the files that the known values are from

    @property
    def key(self) -> tuple[int, tuple[bytes, ...]]:
        """Two maskers with the same key mask files alike. The key contains no secret value."""
        return VERSION, self.sources

    def text(self, text: str) -> str:
        return self._masked(text.encode(errors="surrogatepass"), b"", LATELY_CLEAN).decode(
            errors="surrogatepass"
        )

    def file(self, data: bytes, path: bytes, clean: CleanTexts = LATELY_CLEAN) -> bytes:
        """`data` itself if it has nothing to mask, or is binary."""
        text, encoding = text_of(data, path) or (b"", "")
        if not text or (masked := self._masked(text, path, clean)) is text:
            return data
        return masked if encoding == "utf-8" else masked.decode().encode(encoding, "replace")

    def may_block(self, text: bytes) -> bool:
        """False if the text plainly has nothing that can block. This does not need the scanner."""
        words = _LONG_WORD.finditer(text)
        return any(value in text for value in self.known) or any(may_hold_random(word[0]) for word in words)

    def _masked(self, source: bytes, path: bytes, clean: CleanTexts) -> bytes:
        is_clean = (key := key_of(source, path)) in clean
        unescaped = Unescaped(source, path)
        # The first line end keeps the scanner from taking any bytes for a byte order mark.
        text = b"\n" + unescaped.text + b"\n"
        formats, guesses = ([], []) if is_clean else ([*formats_in(text, path)], [*guesses_in(text)])
        if not (formats or guesses):
            clean.add(key)
        if not (found := [*formats, *known_in(text, self.known), *guesses]):
            return source
        pieces, at = [], 0
        for span in _apart([*found, *_repeats(text, found)]):
            for first, last in _without_code(text, span):
                start, end = unescaped.in_source(first - 1, last - 1)
                # So that the mark has a clear end.
                gap = b"~" if re.match(rb"[\w-]", text[last : last + 1]) else b""
                pieces += [source[at:start], span.mark.encode(), gap]
                at = end
        return b"".join([*pieces, source[at:]]) if pieces else source


def masked_text(text: str) -> str:
    """For a text of no project. `Workspaces.masker` also knows the values in a project's secret files."""
    return Masker().text(text)


def _repeats(text: bytes, spans: Iterable[Span]) -> Iterator[Span]:
    """Finds other occurrences of the values in `spans`, which may have no word such as `token` near them."""
    marks = {text[start:end]: mark for start, end, mark in sorted(spans, key=_blocks)}
    for word in _WORD.finditer(text) if marks else ():
        if mark := marks.get(word[0]):
            yield Span(*word.span(), mark)


def _blocks(span: Span) -> bool:
    return can_block(span.mark)


def _apart(spans: Iterable[Span]) -> list[Span]:
    """Spans that overlap become one. It has the mark of the first that can block, if any can."""
    joined: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        if joined and span.start < (last := joined[-1]).end:
            joined[-1] = Span(last.start, max(last.end, span.end), max(last, span, key=_blocks).mark)
        else:
            joined.append(span)
    return joined


def _without_code(text: bytes, span: Span) -> Iterator[tuple[int, int]]:
    """The stretches of a span to mask, chosen so that masking cannot hide code.

    Quotes, brackets and a shell's separators stay visible. If they cut the value into pieces, so do the
    pieces that are words or under four bytes long. So does the name of a function that is called.
    """
    for part in _WITHOUT_CODE.finditer(text, span.start, span.end):
        start, end = part.span()
        called = text[end] == ord("(") and _CALLED.search(part[0][-25:])
        if called and not is_random(called[0]):
            end -= len(called[0])
        if (start, end) == span[:2] or (end - start >= 4 and not is_words(text[start:end])):
            yield start, end
