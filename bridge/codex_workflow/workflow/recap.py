"""What an agent is told again once its conversation has been compacted. This imports no pydantic."""

from collections.abc import Sequence
from typing import NamedTuple

from codex_workflow.workflow.text import listed, one_line, printable, quoted

_ROOM = 7000  # characters for the sections together. Claude Code keeps 10,000 of a hook's output
_MOST_BLOCKERS = 60  # their ids fit beside the sections and the names of other loops
_CUT = "\n[Cut here.]"


class Unfinished(NamedTuple):
    workflow_id: str
    root: str
    phase: str
    task: str
    plan: str
    amendments: Sequence[str]
    criteria: Sequence[str]
    findings: Sequence[str]
    blockers: Sequence[str]  # their ids, which are told even if their texts are cut


def recap_text(loops: Sequence[Unfinished]) -> str | None:
    """The first loop is told in full, and the others are only named."""
    if not loops:
        return None
    work, *others = loops
    sections = {
        "The task": work.task,
        "Amendments to it, latest first": "\n\n".join(reversed(work.amendments)),
        "The plan": work.plan,
        "Its criteria": "\n".join(work.criteria),
        "Open findings": "\n\n".join(work.findings),
    }
    # They are quoted, so that a line which a model wrote cannot be mistaken for ours.
    fitted = _fitted(
        {title: quoted(printable(text[: _ROOM + 1])) for title, text in sections.items() if text}
    )
    paragraphs = [
        f"codex-workflow {_named(work)}: this work is unfinished.",
        f"What blocks it: {listed(work.blockers, _MOST_BLOCKERS)}." if work.blockers else "",
        *(f"{title}:\n{text}" for title, text in fitted.items()),
        "\n".join(f"Also in this session: {_named(other)}." for other in others),
        f"When you go on with it, codex_workflow_status with workflowId {work.workflow_id} gives the next "
        'step. With detail "full" it also gives whatever was cut.',
    ]
    return "\n\n".join(filter(None, paragraphs))


def _named(work: Unfinished) -> str:
    return f"{work.workflow_id}, in {one_line(work.root, 200)} (phase: {work.phase})"


def _fitted(sections: dict[str, str]) -> dict[str, str]:
    """Each section has an equal share of the room, and leaves to the longer ones what it does not need."""
    fitted, room = dict(sections), _ROOM
    for done, title in enumerate(sorted(sections, key=lambda title: len(sections[title]))):
        share = room // (len(sections) - done)
        if len(sections[title]) > share:
            fitted[title] = sections[title][:share] + _CUT
        room -= len(fitted[title])
    return fitted
