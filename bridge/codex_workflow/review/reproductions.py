"""Checks a Reviewer's word that it has reproduced a finding against the commands that really ran."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from codex_workflow.review.looking import only_looks
from codex_workflow_protocol.answers import NewFinding
from codex_workflow_protocol.views import Reproduction

_COMMAND_LINES, _OUTPUT_LINES = 60, 8  # kept of each, around the part that was quoted
_WIDTH = 250  # characters kept of a line
# A model quotes a command as it wrote it, inside a script's string, so escapes and spacing can differ.
_SPELLING = re.compile(r"""[\s\\"'`]+""")


def reproductions(findings: Sequence[NewFinding], ran: Sequence[Reproduction]) -> dict[int, Reproduction]:
    """The command that proves each finding, by the finding's index.

    That is the latest command which contains the text that the Reviewer quoted, and which printed the quoted
    line. A command that only shows a file or a text, such as `cat` or `echo`, proves nothing.
    """
    bare = [
        (each, _bare(each.command), _bare(each.output))
        for each in reversed(ran)
        if not only_looks(each.command)
    ]
    found = {}
    for index, finding in enumerate(findings):
        part, line = _bare(finding.command or ""), _bare(finding.output or "")
        matches = (each for each, command, output in bare if part in command and line in output)
        is_claimed = finding.support == "reproduced" and part and not only_looks(finding.command or "")
        if is_claimed and (match := next(matches, None)):
            found[index] = Reproduction(
                command=_around(part, match.command, _COMMAND_LINES),
                output=_around(line, match.output, _OUTPUT_LINES),
            )
    return found


def _bare(text: str) -> str:
    return _SPELLING.sub("", text)


def _around(quoted: str, text: str, count: int) -> str:
    """At most `count` lines of `text`, from shortly before the one in which `quoted` starts."""
    lines, at = text.strip("\n").split("\n"), _bare(text).find(quoted)
    line = bisect_right([*accumulate(len(_bare(each)) for each in lines)], at)
    start = max(min(line - count // 3, len(lines) - count), 0)
    kept = [each if len(each) <= _WIDTH else each[:_WIDTH] + "…" for each in lines[start : start + count]]
    if start > 0:
        kept.insert(0, "…")
    if start + count < len(lines):
        kept.append("…")
    return "\n".join(kept)
