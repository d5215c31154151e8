"""What a person can do about the marks under the cursor."""

from collections.abc import Iterator, Sequence

from codex_workflow.server.lsp.items import title_of
from codex_workflow.server.lsp.messages import PREFIX, Command
from codex_workflow.server.lsp.placing import Mark
from codex_workflow.server.lsp.window import without_links
from codex_workflow.workflow.flags import can_be_disputed
from codex_workflow.workflow.record import Workflow
from codex_workflow.workflow.sessions import ANONYMOUS
from codex_workflow.workflow.standing import standing_of
from codex_workflow.workflow.text import counted
from codex_workflow_protocol.envelope import Json

_MAX_MARKS = 30  # more would not be usable in a menu


def actions_for(marks: Sequence[Mark], literals: bool) -> list[Json]:
    """The code actions.

    Without `literals` they are bare commands, which is all that clients before LSP 3.8 take.
    """
    marks = marks[:_MAX_MARKS]
    offers = [(command, [mark.diagnostic]) for mark in marks for command in _responses(mark)]
    for record in {mark.record.id: mark.record for mark in marks}.values():
        offers += ((command, []) for command in _rulings(record))
    return [
        {"title": command["title"], "kind": "quickfix", "diagnostics": diagnostics, "command": command}
        if literals
        else command
        for command, diagnostics in offers
    ]


def _responses(mark: Mark) -> Iterator[Json]:
    """Waiving comes last, because a menu's first entry is one key press away."""
    record, item = mark.record, mark.item
    title = without_links(title_of(item))  # VS Code may repeat it in a notification
    yield _command(f"Ask about {item.id}: {title}", "ask", record, id=item.id)
    if record.active and can_be_disputed(item):  # a dispute needs a round
        yield _command(f"Dispute {item.id}: {title}", "dispute", record, id=item.id)
    if record.phase != "passed":  # a clean report has only notes, and is finished
        yield _command(f"Waive {item.id}: {title}", "waive", record, ids=[item.id])


def _rulings(record: Workflow) -> Iterator[Json]:
    action = standing_of(record).action
    if action == "report":
        return
    if action == "settle":
        yield _command("Reopen the blocked workflow for more fixes", "reopen", record)
        return
    if action == "decide":
        yield _command(f"Accept the work with {counted(len(record.ledger.open), 'note')}", "accept", record)
    # The agent of a named session, or of a dispatched plan, asks for its own reviews.
    if record.session_id.startswith(ANONYMOUS) and not record.dispatch:
        yield _command("Review again", "reviewPart" if record.verdict.partial else "review", record)
    yield _command(f"Cancel workflow {record.id}", "cancel", record)


def _command(title: str, name: Command, record: Workflow, **arguments: object) -> Json:
    return {"title": title, "command": PREFIX + name, "arguments": [{"workflowId": record.id, **arguments}]}
