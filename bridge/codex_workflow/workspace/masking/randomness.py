"""Tells a random value from a name, and a placeholder from a password.

A name is made of words: it changes between digits, small letters and capitals only from word to word, and its
letters follow each other as they do in English. Each pair of neighbours that does otherwise is odd.
"""

import re
from functools import lru_cache
from string import ascii_lowercase, ascii_uppercase, digits

# After each letter, those that commonly follow it. Any other pair is rare in the words of real code.
_FOLLOWERS = """
    a:bcdfgiklmnprstuvwxy b:abcdeijloprsuy c:acdehiklmorstuy d:abcdefilnorstuy e:abcdefghiklmnopqrstuvwxy
    f:acdefilorstuy g:aeghilmnorsu h:aeimortu i:abcdefgklmnoprstvxz j:eosuw k:aeilnsw l:acdefilopstuvy
    m:abdeilmopstu n:abcdefghiklnopstuvy o:abcdefgiklmnoprstuvwx p:adehiloprstuy q:lu r:abcdefgiklmnoprstuvwy
    s:acdefghiklmnopqstuwy t:acdefhilmnoprstuwy u:abcdefgilmnoprstx v:aeio w:adehinorst x:acefipty
    y:eimnopst z:aeio
"""
_UNCOMMON = "|".join(f"{entry[0]}(?=[a-z])(?![{entry[2:]}])" for entry in _FOLLOWERS.split()).upper()
_ODD_PAIR = re.compile(
    (
        r"[A-Za-z](?=\d)|\d(?=[A-Za-z])"
        r"|[a-z](?=[A-Z](?![a-z]{2}|[A-Z]{2}))|[A-Z](?=[A-Z][a-z](?![a-z]))"
        r"|[!#$%^&*@~?](?=[A-Za-z\d])(?<=[A-Za-z\d].)"
        rf"|(?![a-z][A-Z])(?i:{_UNCOMMON})"
    ).encode()
)
_PAIR = re.compile(rb"[A-Za-z\d!#$%^&*@~?](?=[A-Za-z\d])|[./]")  # dots and slashes speak for a path
_HEX = re.compile(rb"(?i)(?=[\d-]*+[a-f])(?=[a-f-]*+\d)(?:[\da-f]{16}|[\da-f]{8}(?:-[\da-f]{4}){3})")
_HEX_RUN = re.compile(rb"[\da-fA-F-]{16,}")
_UNBROKEN = re.compile(rb"[A-Za-z\d!#$%^&*@~?+]{10}|[A-Za-z\d][!#$%^*][A-Za-z\d]")
# An encoding's alphabet, such as base64's, looks random but is no secret, and code breaks if it is masked.
_ALPHABET = re.compile(
    f"(?:{ascii_uppercase}|{ascii_lowercase}|{digits}|234567){{2,3}}[-+/_=.]{{0,3}}".encode()
)
_FEWEST_ODD = 4
_JUDGED = 200  # bytes; a longer value is judged by its start
_STANDS_FOR_A_VALUE = re.compile(
    rb"(?i)\A(?:\$\{?[a-z_]+\}?\Z|\$[({]|[<{%\[].*[>}%\]s]\Z)|\A(.)\1*\Z|xxxx|\*\*\*|\.\.\."
    rb"|change.?(?:me|this|it)|replace.?(?:me|this|with)|example|placeholder|your[_ -]|dummy"
)
_USUAL_WORDS = re.compile(
    rb"(?i)(?:pass(?:word|wd|phrase)?|p@ssw0rd|secret|token|key|api|jwt|admin|root|user|guest|test(?:ing)?"
    rb"|dev(?:elopment)?|local(?:host)?|default|super|my|the|some|very|not|so|an?|db|app|fake|sample|demo|todo"
    rb"|postgres(?:ql)?|mysql|mariadb|mongo(?:db)?|redis|rabbit(?:mq)?|minio|django|insecure|strong|foo|bar"
    rb"|true|false|null|none|undefined|enabled|disabled|required|optional|[\d\W_]){1,24}+"
)


def is_random(value: bytes) -> bool:
    return len(value) >= 8 and _is_random(value[:_JUDGED])


@lru_cache(maxsize=4096)
def _is_random(value: bytes) -> bool:
    if _ALPHABET.fullmatch(value):
        return False
    if any(_HEX.match(run) for run in _HEX_RUN.findall(value)):
        return True
    value = re.sub(rb"%[\dA-F]{2}", b"/", value)  # an escape in an address
    value = re.sub(rb"(.)\1{2,}", rb"\1", value)
    odd, pairs = len(_ODD_PAIR.findall(value)), len(_PAIR.findall(value))
    words = (word for word in re.findall(rb"[A-Z][a-z]{3,}", value) if not _ODD_PAIR.search(word))
    if odd < _FEWEST_ODD or sum(map(len, words)) >= 0.4 * len(value):  # such as `pbkdf2Sync`
        return False
    if re.fullmatch(rb"[A-Z_/.-]+|[a-z_/.-]+", value):  # abbreviations, such as `BZPOPMAX/BZPOPMIN`
        return odd >= max(0.4 * pairs, 6) and bool(_UNBROKEN.search(value))
    if _UNBROKEN.search(value):
        return odd >= 0.3 * pairs
    return odd >= max(0.55 * pairs, 8)  # short parts, as in `jwk_ec_P-256`, are seldom a secret


def is_odd(pair: bytes) -> bool:
    """Whether two characters are odd as neighbours, at least in the middle of some word."""
    return bool(_ODD_PAIR.match(b"a" + pair, 1))


def may_hold_random(text: bytes) -> bool:
    """False if no part of the text is random."""
    return len(text) > _JUDGED or _has_odd_pairs(text)


@lru_cache(maxsize=4096)
def _has_odd_pairs(text: bytes) -> bool:
    return len(_ODD_PAIR.findall(text)) >= _FEWEST_ODD or bool(_HEX_RUN.search(text))


def is_words(value: bytes) -> bool:
    """Whether it reads as a name or as words. A value such as `x1` or `s3cr3t` is neither this nor random."""
    value = value[:_JUDGED]
    letters = len(re.findall(rb"[A-Za-z]", value))
    is_one_small_word = letters >= 5 and value.isalpha() and value.islower()
    tolerated = max(letters // 10, 1 if is_one_small_word else 0)
    return letters >= 4 and 2 * letters > len(value) and len(_ODD_PAIR.findall(value)) <= tolerated


def is_placeholder(value: bytes) -> bool:
    """Such as `${PASSWORD}`, `changeme`, `postgres` or `secret123`."""
    head = value[:_JUDGED]
    return not is_random(value) and bool(_STANDS_FOR_A_VALUE.search(head) or _USUAL_WORDS.fullmatch(head))
