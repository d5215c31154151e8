"""The marks that stand in place of masked values, and which of them block a change.

Content is stored only with its marks, so a mark's kind must say all that blocking needs to know.
"""

import re
from hashlib import sha256
from typing import NamedTuple

from codex_workflow.workflow.changes import MARK

GUESSED = "secret-value"  # it looks like a secret, and no more is known
FROM_SECRET_FILE = "from-secret-file"

# The kinds that do not block a change. Every other kind is an issuer's format, a private key or a value from
# a secret file, and does block.
_LEFT_TO_THE_REVIEWER = re.compile(
    rf"MASKED-(?:{GUESSED}"
    # A place where a password goes, which is as often filled with a made-up one.
    r"|generic-credential-uri|mongodb-connection-string|curl-auth-\w+|kubernetes-secret-yaml"
    r"|hashicorp-tf-password|nuget-config-password"
    # Anyone can issue these.
    r"|jwt(?:-base64)?"
    # Made to be published. Firebase's web keys have the format of Google's other keys.
    r"|.*-(?:id|pub-key|public-key|sdk-key(?:-extended)?)|gcp-api-key|mapbox-api-token"
    r"|posthog-project-api-key|new-relic-browser-api-token|algolia-api-key"
    r")-[0-9a-f]{4}"
)


class Span(NamedTuple):
    """Where a value lies in a text."""

    start: int
    end: int
    mark: str


def mark_for(kind: str, value: bytes) -> str:
    """Its hex digits tell two values apart, but are too few to confirm a guess."""
    return f"MASKED-{kind}-{sha256(value).hexdigest()[:4]}"


def can_block(mark: str) -> bool:
    """Whether the value blocks a change that brings it into the repository."""
    return not _LEFT_TO_THE_REVIEWER.fullmatch(mark)


def marks_in(data: bytes) -> dict[str, int]:
    """Each mark in a masked file, with the line where it first stands."""
    marks, line, at = dict[str, int](), 1, 0
    for match in re.finditer(MARK.encode(), data):
        line, at = line + data.count(b"\n", at, match.start()), match.start()
        marks.setdefault(match[0].decode(), line)
    return marks
