"""Remembers the texts in which the rules found nothing, so that the rules need not search them again.

A text is remembered by a hash of itself and its file's name, which is all that the rules look at. The values
of secret files are not covered: they can change at any time, so they are looked for in every text.
"""

import math
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from codex_workflow import __version__
from codex_workflow.workspace.masking import scanner

VERSION = 2  # of the masking rules. Results from another version are not reused
_KEY_BYTES = sha256().digest_size


def key_of(text: bytes, path: bytes) -> bytes:
    digest = sha256(path + b"\0")
    digest.update(text)
    return digest.digest()


class CleanTexts:
    """It holds at least the last `capacity` keys that were added. Threads may share it."""

    def __init__(self, capacity: float = math.inf) -> None:
        self._capacity = capacity
        self._older, self._newer = set[bytes](), set[bytes]()

    def __contains__(self, key: bytes) -> bool:
        return key in self._newer or key in self._older

    def add(self, key: bytes) -> None:
        if len(self._newer) >= self._capacity:
            self._older, self._newer = self._newer, set()
        self._newer.add(key)

    @classmethod
    def load(cls, file: Path) -> "CleanTexts":
        """What `save` wrote under these same rules. Damage can only lose keys, since each is a hash."""
        loaded = cls()
        with suppress(OSError):
            if (data := file.read_bytes()).startswith(_rules()):
                loaded._older = {
                    data[at : at + _KEY_BYTES] for at in range(_KEY_BYTES, len(data), _KEY_BYTES)
                }
        return loaded

    def save(self, file: Path) -> None:
        """Writes only the keys that were added since `load`, so the file does not grow with the history."""
        with suppress(OSError):  # then the texts are searched again
            file.write_bytes(b"".join([_rules(), *self._newer]))


LATELY_CLEAN = CleanTexts(4096)  # a review masks a changed file to store it, to compare it and to copy it


def _rules() -> bytes:
    return sha256(repr((VERSION, __version__, scanner.version())).encode()).digest()
