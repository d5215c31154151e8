"""The question that a host puts to the user when an agent asks for what only a person may decide."""

from collections.abc import Sequence
from hashlib import sha256

from pydantic_core import to_json

from codex_workflow.workflow.messages import location
from codex_workflow.workflow.record import Entry, Workflow
from codex_workflow.workflow.text import one_line
from codex_workflow_protocol.errors import NeedsPerson
from codex_workflow_protocol.params import DecideParams
from codex_workflow_protocol.views import Criterion

_ITEMS_SHOWN = 10


def petition(before: Workflow, after: Workflow, params: DecideParams) -> NeedsPerson:
    """The question for the user. It is worded from `after`, the workflow as a yes would leave it."""
    waived = [item for item in after.ledger.waivers if item not in before.ledger.waivers]
    ids = " ".join(item.id for item in waived)
    question, command = {
        "accept": ("Accept the work as it is, although this still blocks?", f"decide {before.id} accept"),
        "fix": ("Allow one more round of review, for this?", f"decide {before.id} fix"),
        "waive": ("Waive this, so that the work can pass without it?", f"waive {before.id} {ids}"),
    }[params.decision]
    lines = [question, *_item_lines(waived or before.ledger.blockers)]
    lines += [f"The agent's reason: {one_line(params.note, 300)}"] if params.note else []
    state = (before.id, before.fingerprint, before.ledger, len(before.rounds), len(before.task.amendments))
    terms = (*state, after.ledger, after.phase)
    return NeedsPerson("\n".join(lines), f"codex-workflow {command}", sha256(to_json(terms)).hexdigest())


def _item_lines(items: Sequence[Entry | Criterion]) -> list[str]:
    lines = [
        f"{item.id} ({item.severity}) {location(item)}".strip()[:150] + f": {one_line(item.title, 150)}"
        if isinstance(item, Entry)
        else f"{item.id} (criterion): {one_line(item.text, 200)}"
        for item in items[:_ITEMS_SHOWN]
    ]
    return lines + [f"… and {len(items) - _ITEMS_SHOWN} more"] * (len(items) > _ITEMS_SHOWN)
