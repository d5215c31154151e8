"""Finds random-looking values near a word such as `key` or `password`, in any language or format.

The scanner has no rule for a value under a name of the project's own choosing, so this fills that gap.

No syntax is known here. A value is looked for on the line of such a word, and on the next few if they hold
nothing but a value. Time is linear in the text, however long its lines are.
"""

import re
from collections.abc import Iterator

from codex_workflow.workflow.changes import MARK
from codex_workflow.workspace.masking.marks import GUESSED, Span, mark_for
from codex_workflow.workspace.masking.randomness import is_random, is_words, may_hold_random
from codex_workflow.workspace.masking.spotting import spots_in

_WORDS = b"""
    key pass pw token auth secret cred bearer salt pepper hmac jwt dsn cookie session login identified psk
    webhook connect sign cipher licen secur crypt fernet admin root
""".split()
_ENDING = re.compile(
    rb"(?i:word|phrase|code|wd|d|orization|enticat(?:e|ion)|ential|ion|ing|ature|[cs]e|ity|e|store)?"
    rb"[sS]?(?![a-z])"
)
# A command's option, and the user or the password in an address.
_PLACES = [
    *map(re.compile, (rb" -[pauwP](?![a-z]{3}\b)", rb":(?!//)[^\s:@]{8,200}+@", rb"//[^\s:@/]{8,200}+@"))
]
_BEFORE, _AFTER = 120, 160  # bytes between the word and the start of the value
_REACH = 400  # the most bytes between them, also if the value is on a later line
_NEXT_LINE = re.compile(
    rb"\n(?:[ \t]*+(?:type|description|sensitive)\b.{0,200}+\n){0,3}"
    rb"[ \t>*+-]*+(?i:[\"'<]?(?:\w{1,20}:)?(?:value|default|string)[\"']?[ \t]*+[:=>][ \t]*+)?"
    rb"(?P<value>[^\s=:]{8,}+=*+[^\s]{0,20}+)[ \t/>,;+\\)\r]*+(?=\n)"
)
_TOKEN = re.compile(rb"[^\s\"'`\\\x80-\xff]{8,}")
_TOKEN_START = re.compile(rb"(?s).*[\s\"'`\\\x80-\xff]")
_NO_VALUE = re.compile(
    b"|".join(
        (
            MARK.encode(),
            rb"\b(?:sha\d{1,3}[-:=]|h1:)[A-Za-z\d+/]{27,}=*",  # a digest
            rb"(?:[@#]|/commit/|/blob/)[\da-f]{40}\b",  # a commit
            rb"(?:@|//)(?:[a-z\d-]{1,63}\.){1,8}[a-z\d]{1,12}(?![\w!$%^&*@=+-])(?::\d+\b)?",  # a host
            rb"\b[a-z][a-z\d+]{1,30}://[\w.-]{0,40}:",  # a scheme and a user
            rb"@[a-z][a-z\d_-]{0,40}(?::\d+\b|(?=/)|(?<=tcp)\()",
            rb"(?<![^\s\"'`&;?,:(/{])(?:[a-z_.-]{2,40}|[A-Z_]{2,60})=(?=[^\s\"'=])",  # a setting's name
        )
    )
)
_SEGMENT = re.compile(rb"[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}|[A-Za-z\d]+")  # a UUID is one
_END_OF_A_NAME = re.compile(rb"(?i)[_.-]?(?:[a-z]{1,3}_)*(?:key|pwd?|psk|dsn|jwt|db|id|u)[=:]-?|-p|:-")
_EDGES = b"=:,./;<>()[]{}|&?"
_REST_OF_A_TOKEN = re.compile(rb"\S*+")
_BASE64 = re.compile(rb"[A-Za-z\d+/]{24}")


def guesses_in(text: bytes) -> Iterator[Span]:
    """Yields the values that look like secrets. `text` must end with a line end."""
    done = 0
    for at in (at for region in _regions(text) for at in _cues(text, *region)):
        line_end = text.find(b"\n", at, at + _AFTER)
        end = at + _AFTER if line_end < 0 else line_end
        if end <= done or _is_in_noise(text, at):
            continue
        start = max(text.rfind(b"\n", max(at - _BEFORE, 0), at), at - _BEFORE, done)
        if whole := _TOKEN_START.match(text, max(start - _AFTER, done), start + 1):
            start = whole.end()
        if rest := _REST_OF_A_TOKEN.match(text, end):
            end = rest.end()
        yield from random_values(text, start, end)
        while line := _NEXT_LINE.match(text, end):
            if not (values := list(random_values(text, *line.span("value")))):
                break
            yield from values
            end = line.end()
        done = end


def random_values(text: bytes, start: int, end: int) -> Iterator[Span]:
    """Yields the random-looking stretches from `start` to `end`. Words are left out, even inside a value."""
    for token in _TOKEN.finditer(text, start, end):
        if not may_hold_random(token[0]):
            continue
        is_escaped = text[token.start() - 1] == ord("\\") and token[0][0] in b"nrt"
        is_one_value = _is_quoted(text, *token.span()) and b"/" not in token[0] and is_random(token[0])
        for piece in _between(text, token.start() + is_escaped, token.end(), _NO_VALUE):
            for first, last in _without_words(text, *piece):
                if is_random(value := text[first:last]) or (is_one_value and len(value) >= 6):
                    yield Span(first, last, mark_for(GUESSED, value))


def _regions(text: bytes) -> list[list[int]]:
    """The stretches that may have a random value in reach. Most of a text has none."""
    regions: list[list[int]] = []
    for spot in spots_in(text):
        start, end = max(spot - _REACH, 0), spot + _REACH
        if regions and start <= regions[-1][1]:
            regions[-1][1] = end
        else:
            regions.append([start, end])
    return regions


def _cues(text: bytes, start: int, end: int) -> list[int]:
    """The positions of words such as `token`, and of other hints of a secret. Our own marks do not count."""
    small = re.sub(MARK.encode(), lambda mark: b"." * len(mark[0]), text[start:end]).lower()
    found = [match.start() for place in _PLACES for match in place.finditer(text, start, end)]
    for word in _WORDS:
        at = small.find(word)
        while at >= 0:
            if _ENDING.match(text, start + at + len(word)):
                found.append(start + at)
            at = small.find(word, at + 1)
    return sorted(found)


def _is_in_noise(text: bytes, at: int) -> bool:
    """Whether the word at `at` is inside base64, where any short word turns up by chance."""
    runs = (_BASE64.match(text, start) for start in (max(at - 21, 0), at))
    return text[at : at + 1].isalpha() and any(run and is_random(run[0]) for run in runs)


def _is_quoted(text: bytes, start: int, end: int) -> bool:
    return text[start - 1] == text[end] and text[end] in b"\"'`"


def _between(text: bytes, start: int, end: int, pattern: re.Pattern[bytes]) -> Iterator[tuple[int, int]]:
    for match in pattern.finditer(text, start, end):
        yield start, match.start()
        start = match.end()
    yield start, end


def _without_words(text: bytes, start: int, end: int) -> Iterator[tuple[int, int]]:
    for segment in _SEGMENT.finditer(text, start, end):
        if is_words(segment[0]):
            yield _trimmed(text, start, segment.start())
            start = segment.end()
    yield _trimmed(text, start, end)


def _trimmed(text: bytes, start: int, end: int) -> tuple[int, int]:
    """Without the end of a name before it, as in `_KEY=`, and without the punctuation around it."""
    if name := _END_OF_A_NAME.match(text, start, end):
        start = name.end()
    value = text[start:end].lstrip(_EDGES)
    return end - len(value), end - len(value) + len(value.rstrip(_EDGES[1:]))
