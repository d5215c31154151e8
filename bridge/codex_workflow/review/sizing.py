"""How much diff goes into one model turn, and how many turns a round may take."""

from collections.abc import Sequence

from codex_workflow.review import briefs
from codex_workflow.review.evidence import Evidence
from codex_workflow.review.first_look.look import FIRST_LOOK_GROWTH
from codex_workflow.workflow.changes import DiffPart, FileChange
from codex_workflow.workflow.record import Workflow
from codex_workflow.workflow.text import one_line
from codex_workflow.workspace.diff.parts import split
from codex_workflow_protocol.errors import WorkflowError

SMALLEST_PART = 4000
_KEPT_BY_COMPACTION = 240_000  # Codex keeps about 256 kB of prompts when it summarises a thread
_BYTES_PER_TOKEN = 3  # code has three to four


def part_bytes(record: Workflow, evidence: Evidence, most: int, window: int | None) -> int:
    """The size of one part of the diff.

    A prompt takes at most half of the model's context `window`, which leaves the rest for what the model
    reads and thinks.
    """
    prompt = min(_KEPT_BY_COMPACTION, window * _BYTES_PER_TOKEN // 2) if window else _KEPT_BY_COMPACTION
    room = prompt - briefs.preamble_bytes(record, evidence)
    # Beside a very long plan, smaller parts would only repeat it more often.
    return min(most, max(int(room / FIRST_LOOK_GROWTH), prompt // 5, SMALLEST_PART))


def parts_of(changes: Sequence[FileChange], size: int, max_parts: int) -> list[DiffPart]:
    """Refuses a diff that needs more than `max_parts`."""
    parts = split(changes, size)
    if len(parts) <= max_parts:
        return parts
    sizes = {change.path: len(change.patch.encode()) for change in changes}
    largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:5]
    named = ", ".join(f"{one_line(path, 200)} ({sizes[path] / 1000:,.0f} kB)" for path in largest)
    cause = (
        f"The diff has {sum(sizes.values()) / 1000:,.0f} kB and would take {len(parts)} model turns, "
        f"over the limit of {max_parts}. Largest: {named}. Review some paths at a time, or ignore or "
        "`exclude` what is not source."
    )
    raise WorkflowError(
        "too_large",
        f"{cause} Only the user can allow more, with the setting `max_parts`.",
        to_person=f"{cause} To send it all, set `max_parts`, or CODEX_WORKFLOW_MAX_PARTS={len(parts)}. "
        "`codex-workflow review --dry-run` shows what would be sent.",
    )
