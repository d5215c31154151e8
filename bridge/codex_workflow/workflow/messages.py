"""Findings, plans and verdicts as plain text, and the messages that bring them to a session."""

from codex_workflow.workflow.checks import with_outputs
from codex_workflow.workflow.record import Workflow
from codex_workflow.workflow.standing import Moved, standing_of
from codex_workflow.workflow.steering import next_step
from codex_workflow.workflow.text import one_line, printable, quoted
from codex_workflow_protocol.views import Criterion, Finding

_MAX_MESSAGE = 8000  # Claude Code keeps 10,000 characters of a hook's output


def location(finding: Finding) -> str:
    return one_line(finding.file or "") + (f":{finding.line}" if finding.file and finding.line else "")


def describe(item: Finding | Criterion) -> str:
    if isinstance(item, Criterion):
        lines = [f"{item.id} ({item.status}): {item.text}", item.note]
    else:
        weight = f"{item.severity}, {'blocking' if item.blocking else 'optional'}"
        lines = [f"{item.id} ({weight}) {location(item)}".strip() + f": {item.title}", item.body, item.note]
    for argument in item.disputes:
        lines += [f"Implementer: {argument.reason}", f"Reviewer: {argument.reply or '(no reply)'}"]
    return "\n".join(filter(None, lines))


def result_text(record: Workflow) -> str:
    """The outcome of the latest run, for a reader."""
    if record.answer:
        sections = [record.answer if isinstance(record.answer, str) else record.answer.message]
    elif record.error:
        sections = [record.error.message]
    elif record.phase == "cancelled":
        sections = ["Cancelled."]
    elif record.task.questions:
        sections = [
            f"{q.id}: {q.question}" + "".join(f"\n- {o}" for o in q.options) for q in record.task.questions
        ]
    elif record.rounds and standing_of(record).action != "implement":
        ledger = record.ledger.but(entries=with_outputs(record.ledger.entries, record.verdict.checks))
        notes = [entry for entry in ledger.open if not entry.blocking]
        sections = [record.rounds[-1].summary, *map(describe, [*ledger.blockers, *notes])]
        sections += ["\n".join(f"Untested (optional): {gap}" for gap in record.rounds[-1].test_gaps)]
    else:
        sections = [
            "\n".join(
                f"Concern: {concern}" for concern in record.task.concerns if not record.task.amendments
            ),
            "\n".join(f"Amended: {amendment.instruction}" for amendment in record.task.amendments),
            record.task.plan_markdown or "",
            "\n".join(f"{criterion.id}: {criterion.text}" for criterion in record.ledger.in_force),
            "\n".join(f"Assumed: {assumption}" for assumption in record.task.assumptions),
        ]
    return printable("\n\n".join(filter(None, sections)))


def message_text(record: Workflow, lead: str, *, moved: Moved | None = None) -> str:
    body = "" if moved is not None and record.cleared else result_text(record)
    body = quoted(body)  # so that no line of a model's can pass for one of ours
    if len(body) > _MAX_MESSAGE:
        body = body[:_MAX_MESSAGE] + "\n[Cut here. codex_workflow_status has the whole of it.]"
    head = f"codex-workflow {record.id}: {lead} (phase: {record.phase})."
    return "\n\n".join(
        filter(None, [head, body, f"Next: {next_step(record, standing_of(record, moved=moved), moved)}"])
    )
