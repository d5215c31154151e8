"""Masks the credentials in whole files, and finds the marks that stand in their place."""

import re

from codex_workflow.workflow.changes import MARK
from codex_workflow.workspace.forms.encodings import decoded
from codex_workflow.workspace.kinds import is_binary
from codex_workflow.workspace.masking.masker import masked


def masked_file(data: bytes, path: bytes) -> bytes:
    """`data` itself if it has no credential, or is binary. UTF-16 that has one becomes UTF-8."""
    if b"\0" in data and (wide := decoded(data)):
        return data if (text := masked(wide[0], path)) == wide[0] else text
    return data if is_binary(path, len(data), data) else masked(data, path)


def marks_in(data: bytes) -> dict[str, int]:
    """Each mark in a masked file, with the line where it first stands."""
    marks, line, at = dict[str, int](), 1, 0
    for match in re.finditer(MARK.encode(), data):
        line, at = line + data.count(b"\n", at, match.start()), match.start()
        marks.setdefault(match[0].decode(), line)
    return marks
