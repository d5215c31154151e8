"""The `history` tool: what the authors of a file, or of some of its lines, said of their commits."""

import re
from collections.abc import Iterable

from codex_workflow.workspace.copy import reading
from codex_workflow.workspace.copy.slot import Copy
from codex_workflow.workspace.diff.patches import HUNK_HEADER
from codex_workflow.workspace.past import Commit, Past
from codex_workflow_protocol.errors import WorkflowError

_COMMITS = 12
_MESSAGE_CHARACTERS = 500
_CREDIT = re.compile(r"(?im)^[\w-]+-by: .*")  # such as `Signed-off-by`
_Hunk = tuple[int, int, int, int]  # the first line and the count, before the change and after it


def history(copy: Copy, past: Past | None, name: str, first: int, last: int) -> str:
    """The commits of a path, or, if `first` is not 0, those that wrote its lines `first` to `last`.

    Lines are numbered as in the copy. Old lines that the change removed from that range are included.
    """
    if past is None:
        return "The project has no commit before this change."
    path = reading.baseline_path(copy, name)
    try:
        if not first:
            return _listed(past.log(path, _COMMITS))
        lines = _before_the_change(reading.hunk_headers(copy, path), first, max(first, last))
        return _listed(past.blame(path, *lines)) if lines else "The change added all of those lines."
    except WorkflowError as error:
        # A review can go on without history. Git's message is left out, as it could name a secret file.
        cause = "that is no file with those lines, or " if first else ""
        raise reading.BadRequest(f"No history: {cause}this clone is incomplete or too large.") from error


def _before_the_change(headers: str, first: int, last: int) -> tuple[int, int] | None:
    """The first and last old line that these new lines are, or have replaced."""
    hunks = [_hunk(found) for found in re.finditer(HUNK_HEADER, headers)]
    start, end = first, last
    for old, removed, new, added in hunks:
        if new + added <= first - (not added):
            start = first + (old + removed) - (new + added)
        elif new <= first:
            start = old
        if new + added <= last:
            end = last + (old + removed) - (new + added)
        elif new <= last + (not added):
            end = old + removed - 1
    return (start, end) if start <= end else None


def _hunk(header: re.Match[str]) -> _Hunk:
    """Git numbers an empty side by the line before it. Here it is the line after."""
    old, removed, new, added = (int(number or 1) for number in header.groups())
    return old + (not removed), removed, new + (not added), added


def _listed(commits: Iterable[Commit]) -> str:
    def told(commit: Commit) -> str:
        text = re.sub(r"\n\s*", "\n  ", _CREDIT.sub("", commit.message).strip())
        cut = "…" if len(text) > _MESSAGE_CHARACTERS else ""
        return f"{commit.id[:8]} {commit.date} {text[:_MESSAGE_CHARACTERS]}{cut}"

    return "\n".join(map(told, [*commits][:_COMMITS])) or "No commit was found."
