"""Checks a Reviewer's word that it has reproduced a finding against the commands that really ran."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from codex_workflow_protocol.answers import NewFinding
from codex_workflow_protocol.views import Reproduction

_COMMAND_LINES, _OUTPUT_LINES = 60, 8  # kept of each, around the part that was quoted
_WIDTH = 250  # characters kept of a line
# A model quotes a command as it wrote it, inside a script's string, so escapes and spacing can differ.
_SPELLING = re.compile(r"""[\s\\"'`]+""")


def reproductions(findings: Sequence[NewFinding], ran: Sequence[Reproduction]) -> dict[int, Reproduction]:
    """By the finding's index: the latest command that has the quoted part, and printed the quoted line."""
    bare = [(each, _bare(each.command), _bare(each.output)) for each in reversed(ran)]
    found = {}
    for index, finding in enumerate(findings):
        part, line = _bare(finding.command or ""), _bare(finding.output or "")
        matches = (each for each, command, output in bare if part in command and line in output)
        if finding.support == "reproduced" and part and (match := next(matches, None)):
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
    kept = [each[:_WIDTH] + "…" * (len(each) > _WIDTH) for each in lines[start : start + count]]
    return "\n".join(["…"] * (start > 0) + kept + ["…"] * (start + count < len(lines)))
