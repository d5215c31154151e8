"""The secret values that secret files and variables hold, and where else they appear.

A secret file has harmless values too, such as `localhost` or `true`. So a value counts by its name, as after
`DB_PASSWORD=`, or else by looking random. The values are kept only in memory.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote_from_bytes, unquote_to_bytes

from codex_workflow.workspace.masking.marks import FROM_SECRET_FILE, GUESSED, Span, mark_for
from codex_workflow.workspace.masking.randomness import is_placeholder, is_random, is_words

Known = Mapping[bytes, str]  # each way to write a value, with its mark
Setting = tuple[bytes, bytes]  # a name and its value

_SHORTEST, _LONGEST = 6, 4096
_MAX_VALUES = 500  # each costs a pass over every text. Those that can block come first
_SETTING = re.compile(
    rb"(?<![\w.-])(?P<name>[\w.-]{1,100}+)(?P<quote>[\"'])?(?:[ \t]*+[=:](?!//)[ \t]*+|(?<=password)[ \t]++)"
    rb"""(?:"(?P<double>(?:[^"\\\n]|\\.)*+)"|'(?P<single>[^'\n]*+)'|(?(quote)|(?P<bare>[^\s{\[].*+)))"""
)
_IN_ADDRESS = re.compile(rb"://(?P<user>[^\s:/@]*+):(?P<password>[^\s/@]++)@")
_PASSWORD = re.compile(rb"pass(?:word|wd|phrase)?s?\b|pwd?\b|secrets?\b|token\b|api ?key\b|credentials?\b")
_KEY = re.compile(rb"keys?\b|salt\b|pepper\b|auth\b")  # as often the name of a column or a method
_ABOUT_A_SECRET = re.compile(
    rb"\b(?:ur[il]|endpoint|host|port|domain|region|file|path|dir|id|arn|name|user(?:name)?|email|type|mode"
    rb"|method|alg\w*|ttl|expir\w*|lifetime|timeout|header|prefix|provider|backend|issuer|audience|field)$"
)
_PUBLIC = re.compile(rb"\b(?:public|publishable|anon|site)\b")
_FIREBASE_KEY = b"AIza"
_LOCATION = re.compile(rb"(?:[a-z][a-z\d+]*://|~?/|\.\.?/|[A-Z]:\\)")
_PEM = re.compile(rb"(?s)-----BEGIN .*")
_NAME = re.compile(rb"[A-Za-z_]\w*")


def settings_in(path: bytes, text: bytes) -> Iterator[Setting]:
    """Reads any format that has `name = value` or `name: value`. Keys in PEM are left to the scanner."""
    if alone := re.fullmatch(rb"\s*+([^\s=:]{6,}+|[^\s=:]{20,}+=++)\s*+", text):
        yield b"password", alone[1]  # a file that holds nothing else, such as `.vault_pass`
    if b"pgpass" in path:
        yield from ((b"password", line.split(b":", 4)[-1]) for line in text.splitlines() if b":" in line)
    for found in _SETTING.finditer(text):
        bare = re.split(rb"\s[#;]", found["bare"] or b"")[0].strip()
        value = found["single"] or re.sub(rb"\\(.)", rb"\1", found["double"] or b"") or bare
        yield found["name"], _PEM.sub(b"", value)
    yield from _in_addresses(text)
    notes = (line for line in _PEM.sub(b"", text).splitlines() if not _SETTING.search(line))
    yield from ((b"", word) for line in notes for word in line.split() if len(word) >= 20)


def variables_as_settings(variables: Mapping[str, str]) -> Iterator[Setting]:
    for name, text in variables.items():
        yield name.encode(errors="replace"), (value := text.encode(errors="replace"))
        yield from _in_addresses(value)


def known_from(settings: Iterable[Setting]) -> Known:
    kinds: dict[bytes, str] = {}
    names: dict[bytes, bytes] = {}
    harmless = set()  # a password that is also the user's or the database's name is no secret
    for name, value in settings:
        if _SHORTEST <= len(value) <= _LONGEST:
            if not (kind := _kind_of(_words_of(name), value)):
                harmless.add(value)
            elif kinds.get(value) != FROM_SECRET_FILE:
                kinds[value], names[value] = kind, name
    values = (value for value in kinds if value not in harmless or not value.isalpha())
    kept = sorted(values, key=lambda value: kinds[value] != FROM_SECRET_FILE)[:_MAX_VALUES]
    marks = {value: mark_for(kinds[value], label) for value, label in _labels(kept, names)}
    return {spelling: mark for value, mark in marks.items() for spelling in _spellings(value)}


def known_in(text: bytes, known: Known) -> Iterator[Span]:
    for value, mark in known.items():
        at = text.find(value)
        while at >= 0:
            if is_random(value) or _stands_as_a_value(text, at, value):
                yield Span(at, at + len(value), mark)
            at = text.find(value, at + len(value))


def _labels(values: Iterable[bytes], names: Mapping[bytes, bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Each value, with the text that is hashed to give its mark's digits.

    Even four digits of a hash would help to guess a password made of ordinary words, so the setting's name is
    hashed instead. Values with the same name are numbered, or a diff would not show that one has replaced
    another.
    """
    seen = Counter[bytes]()
    for value in values:
        if is_random(value):
            yield value, value
        else:
            name = names[value]
            yield value, b"%s %d" % (name, seen[name]) if seen[name] else name
            seen[name] += 1


def _in_addresses(text: bytes) -> Iterator[Setting]:
    for found in _IN_ADDRESS.finditer(text):
        yield from ((b"user", found["user"]), (b"password", unquote_to_bytes(found["password"])))


def _words_of(name: bytes) -> bytes:
    return re.sub(rb"(?<=[a-z])(?=[A-Z])|[\W_]+", b" ", name).lower().strip()


def _kind_of(name: bytes, value: bytes) -> str | None:
    if is_placeholder(value) or _PUBLIC.search(name):
        return None
    if _LOCATION.match(value) and not (is_random(value) and b"://" not in value and b"." not in value):
        return None
    is_named = _PASSWORD.search(name) or (_KEY.search(name) and is_random(value))
    if is_named and not _ABOUT_A_SECRET.search(name) and not value.startswith(_FIREBASE_KEY):
        return FROM_SECRET_FILE
    return GUESSED if re.fullmatch(rb"[\w+/=-]{20,}", value) and is_random(value) else None


def _spellings(value: bytes) -> set[bytes]:
    """As it is, in an address, and in a string with escapes."""
    escaped = json.dumps(value.decode(errors="replace"))[1:-1]
    return {value, quote_from_bytes(value, safe="").encode(), escaped.encode()}


def _stands_as_a_value(text: bytes, at: int, value: bytes) -> bool:
    """Whether this occurrence is the password, and not a piece of a longer word or a name in the code."""
    before, after = text[max(at - 2, 0) : at], text[at + len(value) : at + len(value) + 2]
    is_after_option = before in (b"-p", b"\\n")
    if (before[-1:].isalnum() and not is_after_option) or after[:1].isalnum():
        return False
    if not (_NAME.fullmatch(value) and is_words(value)):
        return True
    if value.isalpha() and len(value) < 12:  # one word, which prose has too
        return bool(re.search(rb"(?:[\"'=:>]|: |-p)\Z", before) and re.match(rb"[\"'@<&;\s]", after))
    return not (before.endswith((b".", b"@", b"_")) or re.match(rb"[(\[_]|\.\w", after))
