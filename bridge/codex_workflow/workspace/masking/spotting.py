"""Finds the few places in a text that may hold a random word, many times faster than judging each word.

The text is read as UTF-16, so that each pair of bytes is one character, and one character class holds all the
odd pairs. It is read twice, from the first byte and from the second.
"""

import re
import string
from collections.abc import Iterator
from functools import cache

from codex_workflow.workspace.masking.randomness import is_odd

_IN_A_WORD = (string.ascii_letters + string.digits + "!#$%^&*@~?+/_=-").encode()
_OTHERS_AS_SPACES = bytes(byte if byte in _IN_A_WORD else ord(" ") for byte in range(256))
_SHAPES = bytes(ord("w" if byte in _IN_A_WORD and byte not in b"_=" else " ") for byte in range(256))
_LONG = b"w" * 8  # a random value has such a run, and a name such as `row_3f2a` has none


def spots_in(text: bytes) -> list[int]:
    """Where odd pairs lie close together in or beside a long run, in order."""
    plain, shapes = text.translate(_OTHERS_AS_SPACES), text.translate(_SHAPES)
    return sorted(spot for shift in (0, 1) for spot in _spots(plain, shapes, shift))


def _spots(plain: bytes, shapes: bytes, shift: int) -> Iterator[int]:
    """Searches in turn for a long run and for a cluster of odd pairs.

    Each search begins where the other has ended, so whichever is rarer in the text sets the cost.
    """
    pairs, at = plain[shift : len(plain) - (len(plain) - shift) % 2].decode("utf-16-le"), 0
    while (run := shapes.find(_LONG, at)) >= 0:
        if not (cluster := _cluster().search(pairs, max(run - len(_LONG), at) // 2)):
            return
        spot, at = shift + 2 * cluster.start(), shift + 2 * cluster.end()
        if _LONG in shapes[max(spot - len(_LONG), 0) : at + len(_LONG)]:
            yield spot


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
