"""The code around each finding."""

from collections.abc import Mapping, Sequence

from codex_workflow.workflow.record import Entry
from codex_workflow.workflow.spelling import visible
from codex_workflow_protocol.views import Excerpts, Finding, SourceLine

_CONTEXT = 2  # lines on each side
_LONGEST = 200  # a minified file is one line


def excerpts_of(findings: Sequence[Finding], sources: Mapping[str, bytes]) -> Excerpts:
    lines = {
        path: data.removesuffix(b"\n").split(b"\n") for path, data in sources.items() if b"\0" not in data
    }
    return Excerpts(
        findings={
            finding.id: _around(lines[finding.file], finding.line)
            for finding in findings
            if finding.file in lines and finding.line and 0 < finding.line <= len(lines[finding.file])
        },
        anchors={f.id: anchor for f in findings if isinstance(f, Entry) and (anchor := _anchor(f))},
    )


def _anchor(entry: Entry) -> str | None:
    """A credential's mark serves as its anchor, because the mark ends in a hash of its value."""
    return entry.cause if entry.kind == "credential" else entry.anchor


def _around(lines: list[bytes], middle: int) -> tuple[SourceLine, ...]:
    near = range(max(1, middle - _CONTEXT), min(len(lines), middle + _CONTEXT) + 1)
    texts = {n: visible(lines[n - 1].removeprefix(b"\xef\xbb\xbf").rstrip()).expandtabs(4) for n in near}
    filled = [n for n, text in texts.items() if text or n == middle]
    margin = min((len(text) - len(text.lstrip(" ")) for text in texts.values() if text), default=0)
    kept = ((n, texts[n][margin:]) for n in range(filled[0], filled[-1] + 1))
    return tuple(
        SourceLine(number=n, text=text if len(text) <= _LONGEST else text[:_LONGEST] + "...")
        for n, text in kept
    )
