"""Finds credentials by their format, with Kingfisher's rules.

Only its scanner is used, never its validator, so no service is contacted. Loading it takes 0.35 s and 45 MB,
during which other threads run.

A comment that tells a scanner to pass over a line, such as `gitleaks:allow`, has no effect here, because the
change under review could write one.
"""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from codex_workflow.system.paths import state_dir
from codex_workflow.workflow.changes import MARK
from codex_workflow.workspace.masking.guesses import random_values
from codex_workflow.workspace.masking.marks import GUESSED, Span, can_block, mark_for
from codex_workflow.workspace.masking.randomness import is_placeholder, is_words

if TYPE_CHECKING:
    from kingfisher_sdk import Finding, Scanner

# Where a rule matches a whole block, as for a private key, code can lie between its first and last line.
_ENCODED = re.compile(rb"(?<!\\)[A-Za-z0-9+/]{40,}=*|(?:(?<=\n)|(?<=\\n))[A-Za-z0-9+/]{4,}=*(?=\r?\n|\\)")
# Rules for the secret half of a pair, whose other half is an id.
_SECRET_HALF = re.compile(r"secret(?!s/)|passphrase|security-token")

_lock = threading.Lock()
_scanner: "Scanner | None" = None


def is_loaded() -> bool:
    return _scanner is not None


def version() -> str:
    """The version of Kingfisher, which decides the rules."""
    from kingfisher_sdk import __version__

    return __version__


def load_in_background() -> None:
    """For a caller that will soon mask something, and must wait for something else first."""

    def load() -> None:
        with suppress(Exception):  # the caller that needs the scanner loads it again, and reports the error
            _loaded()

    if not is_loaded():
        threading.Thread(target=load, name="scanner").start()


def formats_in(text: bytes, path: bytes) -> Iterator[Span]:
    """Yields the credentials that the scanner finds. Some of its rules apply only to some file names."""
    from kingfisher_sdk import ScanInput

    # The scanner skips lock files and vendored files by name, so it is told only the ending that its rules
    # use.
    name = re.search(rb"(?i)nuget\.config\Z|\.(?:php|tf|hcl|ya?ml)\Z|\Z", path)
    assert name
    for finding in filter(
        _counts, _loaded().scan_input(ScanInput(path="file" + name[0].decode(), data=text))
    ):
        start, end = finding.location["start_offset"], finding.location["end_offset"]
        mark = mark_for(_kind(finding), value := text[start:end])
        if re.search(rb"\s|^-----", value):
            yield from _in_block(text, start, end, mark)
        elif not re.search(MARK.encode(), value) and (can_block(mark) or not is_placeholder(value)):
            yield Span(start, end, mark)


def _loaded() -> "Scanner":
    global _scanner
    with _lock:
        if _scanner is None:
            from kingfisher_sdk import Rules, Scanner

            # Compiling the rules takes 4 s, so the result is kept on disk.
            cache = Path(os.environ.get("KF_RULE_CACHE_DIR") or state_dir() / "scanner")
            _scanner = Scanner(Rules(cache_dir=cache))
        return _scanner


def _counts(finding: "Finding") -> bool:
    """The scanner gives low confidence to placeholders, such as `user:pass@`."""
    return finding.confidence != "low" and bool(finding.visible or _SECRET_HALF.search(finding.rule_id))


def _kind(finding: "Finding") -> str:
    """The kind to name in the mark: the rule's name, or GUESSED if the rule is not sure.

    A rule of medium confidence knows a value only by the words before it. The rules from Veles are an
    exception: they know a format, yet all report medium.
    """
    if finding.confidence != "high" and not finding.rule_id.startswith("veles."):
        return GUESSED
    return re.sub(r"[^a-z0-9]+", "-", re.sub(r"^\w[\w-]*\.(?:secrets/)?|\.\d+$", "", finding.rule_id.lower()))


def _in_block(text: bytes, start: int, end: int, mark: str) -> Iterator[Span]:
    """The stretches to mask in a block such as a private key.

    A short line of words, such as `/sbin/reboot`, is valid base64 too, but stays visible.
    """
    lines = _ENCODED.finditer(text, start, end)
    yield from (Span(*line.span(), mark) for line in lines if len(line[0]) >= 40 or not is_words(line[0]))
    yield from random_values(text, start, end)
