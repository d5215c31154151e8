"""The minor findings of earlier passes, for a report that does not read their code again."""

from collections.abc import Iterable, Iterator, Sequence

from codex_workflow.review.audit import History
from codex_workflow.workflow.passes import Pass
from codex_workflow.workflow.record import Entry, Workflow


def notes_of(history: History, passes: Sequence[Pass]) -> Iterator[Entry]:
    """The findings that one of the passes left open and none resolved. Each has its key as its `origin`."""
    resolved = {key for given in passes for key in given.settled}
    for given in passes:
        if given.notes and (source := history.workflow(given.workflow_id)):
            ids = {note.partition(":")[0] for note in given.notes}
            for entry in source.ledger.entries:
                if entry.id in ids and not entry.blocking and source.key_of(entry) not in resolved:
                    yield entry.but(origin=source.key_of(entry))


def with_notes(record: Workflow, notes: Iterable[Entry]) -> Workflow:
    entries, in_ledger = [*record.ledger.entries], {*map(record.key_of, record.ledger.entries)}
    for note in notes:
        if note.origin not in in_ledger:
            in_ledger.add(record.key_of(note))
            entries.append(note.but(id=f"F{len(entries) + 1}", status="open", note="", thread_id=None))
    return record.but(ledger=record.ledger.but(entries=tuple(entries)))
