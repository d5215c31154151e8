"""Finds the few places in a text that may hold a random word, many times faster than judging each word.

The text is read as UTF-16, so that each pair of bytes is one character, and one character class holds all the
odd pairs. It is read twice, from the first byte and from the second.
"""

import re
import string
from functools import cache

from codex_workflow.workspace.masking.randomness import is_odd

_IN_A_WORD = (string.ascii_letters + string.digits + "!#$%^&*@~?+/_=-").encode()
_OTHERS_AS_SPACES = bytes(byte if byte in _IN_A_WORD else ord(" ") for byte in range(256))


def spots_in(text: bytes) -> list[int]:
    """Where odd pairs lie close together in one word, in order."""
    plain, found = text.translate(_OTHERS_AS_SPACES), list[int]()
    for shift in (0, 1):
        pairs = plain[shift : len(plain) - (len(plain) - shift) % 2].decode("utf-16-le")
        found += [shift + 2 * spot.start() for spot in _cluster().finditer(pairs)]
    return sorted(found)


@cache
def _cluster() -> re.Pattern[str]:
    """Three odd pairs near each other, or two that each have a digit, as even a short hex value does."""
    pairs = [bytes((first, second)) for first in _IN_A_WORD for second in _IN_A_WORD]
    odd_pairs = [pair for pair in pairs if is_odd(pair)]
    odd, with_digit = (
        f"[{b''.join(some).decode('utf-16-le')}]"
        for some in (odd_pairs, [pair for pair in odd_pairs if re.search(rb"\d", pair)])
    )
    gap = "[^\u2020]"  # anything but two spaces
    return re.compile(
        f"{odd}(?:{gap}{{0,2}}{odd}{gap}{{0,2}}{odd}|(?<={with_digit}){gap}{{0,5}}{with_digit})"
    )
