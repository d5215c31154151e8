"""The question that a host puts to the user when an agent asks for what only a person may decide."""

import shlex
from collections.abc import Mapping, Sequence
from hashlib import sha256

from pydantic_core import to_json

from codex_workflow.workflow.messages import location
from codex_workflow.workflow.record import Entry, Workflow
from codex_workflow.workflow.text import one_line, printable
from codex_workflow_protocol.errors import NeedsPerson
from codex_workflow_protocol.params import DecideParams
from codex_workflow_protocol.views import Criterion

_ITEMS_SHOWN = 10
TRUST_ALLOWS = (
    "They run outside the sandbox, as in your own shell: with your files, variables, `.env`, services and "
    "network. So does whatever code is in your folder, before anyone has read it: an agent's edits, or a "
    "branch that you check out."
)


def question_for_user(before: Workflow, after: Workflow, params: DecideParams) -> NeedsPerson:
    """The question for the user. `after` is the workflow as it would be if they said yes."""
    waived = [item for item in after.ledger.waivers if item not in before.ledger.waivers]
    ids = " ".join(item.id for item in waived)
    question, command = {
        "accept": ("Accept the work as it is, although this still blocks?", f"decide {before.id} accept"),
        "fix": ("Allow one more round of review, so that this can be fixed?", f"decide {before.id} fix"),
        "waive": ("Waive this, so that the work can pass without it?", f"waive {before.id} {ids}"),
    }[params.decision]
    if before.phase == "part_passed" and params.decision == "accept":
        question = "End the plan here, without the parts that remain?"
    lines = [question, *_item_lines(waived or before.ledger.blockers)]
    lines += [f"The agent's reason: {one_line(params.note, 300)}"] if params.note else []
    state = (before.id, before.fingerprint, before.ledger, len(before.rounds), len(before.task.amendments))
    terms = (*state, params.decision, after.ledger, after.phase)
    return NeedsPerson("\n".join(lines), f"codex-workflow {command}", sha256(to_json(terms)).hexdigest())


def question_about_trust(repository: str, shown: Mapping[str, str], commands: Sequence[str]) -> NeedsPerson:
    """`shown` has each check's command with its credentials masked. A command is never cut short."""
    lines = [
        f"Trust these checks? {TRUST_ALLOWS}",
        *(f"{name}: {printable(text)}" for name, text in shown.items()),
    ]
    terms = sha256(to_json((repository, commands))).hexdigest()
    return NeedsPerson("\n".join(lines), f"codex-workflow trust {shlex.join(shown)}", terms)


def _item_lines(items: Sequence[Entry | Criterion]) -> list[str]:
    lines = [
        f"{item.id} ({item.severity}) {location(item)}".strip()[:150] + f": {one_line(item.title, 150)}"
        if isinstance(item, Entry)
        else f"{item.id} (criterion): {one_line(item.text, 200)}"
        for item in items[:_ITEMS_SHOWN]
    ]
    if len(items) > _ITEMS_SHOWN:
        lines.append(f"… and {len(items) - _ITEMS_SHOWN} more")
    return lines
