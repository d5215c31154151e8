"""Replaces credentials by marks, with Kingfisher's rules. It can be slow, so use a worker thread.

Only the scanner is used, never its validator, so no service is contacted. A mark takes the place of a value
alone: lines keep their numbers, and the code around a value is still read.
"""

import os
import re
import threading
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from codex_workflow.system.paths import state_dir
from codex_workflow.workflow.changes import MARK

if TYPE_CHECKING:
    from kingfisher_sdk import Finding, Scanner

# Loading the rules takes 0.3 s and 45 MB, so it waits for text with a word that could be a credential: a
# long one that is not a plain name, or one where a password goes.
_WORTH_A_SCAN = re.compile(
    rb"(?<![\w+/=-])(?![a-z_/=]+(?![\w+/=-])|[A-Z_/=]+(?![\w+/=-]))[\w+/=-]{12}|[A-Za-z]{20}"
    rb"|:[^\s:]*@|(?i:passw|curl|secret)"
)
# Where a rule matches a whole block, as for a private key, code can lie between its first and last line.
_ENCODED = re.compile(rb"(?<!\\)[A-Za-z0-9+/]{40,}=*|(?:(?<=\n)|(?<=\\n))[A-Za-z0-9+/]{4,}=*(?=\r?\n|\\)")
# Rules for the secret half of a pair, whose other half is an id.
_SECRET_HALF = re.compile(r"secret(?!s/)|passphrase|security-token")
_OUR_RULE = "codex-workflow.secret-value"
_SHORTEST_REPEATED = 12  # a shorter value may well be a word of the code too

_lock = threading.Lock()
_scanner: "Scanner | None" = None


def masked(data: bytes, path: bytes = b"") -> bytes:
    """`data` itself if it has no credential. Some rules apply only to some file names."""
    if not (_scanner or _WORTH_A_SCAN.search(data)):
        return data
    # The first line end keeps the scanner from taking any bytes for a byte order mark.
    text = b"\n" + data + b"\n"
    spans: dict[tuple[int, int], bytes] = {}
    for finding in filter(_counts, _scan(text, path)):
        start, end = finding.location["start_offset"], finding.location["end_offset"]
        mark = _mark(finding.rule_id, value := text[start:end])
        if re.fullmatch(MARK.encode(), value):
            continue
        if re.search(rb"\s|^-----", value):
            spans |= dict.fromkeys((match.span() for match in _ENCODED.finditer(text, start, end)), mark)
        elif finding.rule_id != _OUR_RULE:
            spans[start, end] = mark
        elif _is_random(value):
            spans.setdefault((start, end), mark)
    return _replaced(text, spans)[1:-1] if spans else data


def masked_text(text: str) -> str:
    return masked(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")


def _scan(text: bytes, path: bytes) -> "list[Finding]":
    global _scanner
    from kingfisher_sdk import Rules, ScanInput, Scanner

    with _lock:
        if _scanner is None:
            cache = os.environ.get("KF_RULE_CACHE_DIR") or state_dir() / "scanner"  # compiling takes 4 s
            _scanner = Scanner(Rules([Path(__file__).with_name("named-secret.yml")], cache_dir=cache))
    # Under its own name, the scanner would pass over a lock file or a vendored one.
    name = re.search(rb"(?i)nuget\.config\Z|\.(?:php|tf|hcl|ya?ml)\Z|\Z", path)
    assert name
    return _scanner.scan_input(ScanInput(path="file" + name[0].decode(), data=text))


def _counts(finding: "Finding") -> bool:
    """The scanner gives low confidence to placeholders, such as `user:pass@`."""
    return finding.confidence != "low" and bool(finding.visible or _SECRET_HALF.search(finding.rule_id))


def _is_random(value: bytes) -> bool:
    """Tells a random value from a name, which switches between cases and digits only from word to word."""
    classes = re.sub(rb"[a-z]", b"a", re.sub(rb"[A-Z]", b"A", re.sub(rb"\d", b"0", value)))
    switches = len(re.findall(rb"(?=aA|[aA]0|0[aA])", classes))
    if b"0" not in classes:
        return 10 * switches >= 3 * len(value)
    return 5 * switches >= len(value) or (switches >= 3 and value.isalnum())


def _mark(rule: str, value: bytes) -> bytes:
    """The text that replaces a value.

    Its hex digits tell two values apart, but are too few to confirm a guess.
    """
    kind = re.sub(r"[^a-z0-9]+", "-", re.sub(r"^\w[\w-]*\.(?:secrets/)?|\.\d+$", "", rule.lower()))
    return f"MASKED-{kind}-{sha256(value).hexdigest()[:4]}".encode()


def _replaced(text: bytes, spans: dict[tuple[int, int], bytes]) -> bytes:
    """Puts in the marks, also where a value occurs again without the words by which a rule knew it."""
    pieces, at = [], 0
    for (start, end), mark in sorted(spans.items(), key=lambda item: (item[0][0], -item[0][1])):
        if end > at:
            pieces += [text[at:start], mark]
            at = end
    marks = {
        text[start:end]: mark for (start, end), mark in spans.items() if end - start >= _SHORTEST_REPEATED
    }
    return re.sub(
        rb"[\w+/-]{%d,}=*" % _SHORTEST_REPEATED,
        lambda word: marks.get(word[0], word[0]),
        b"".join([*pieces, text[at:]]),
    )
