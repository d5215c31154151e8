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
        sections = _verdict_sections(record)
    else:
        sections = _plan_sections(record)
    return printable("\n\n".join(section for section in sections if section))


def _verdict_sections(record: Workflow) -> list[str]:
    latest = record.rounds[-1]
    ledger = record.ledger.but(entries=with_outputs(record.ledger.entries, record.verdict.checks))
    notes = [entry for entry in ledger.open if not entry.blocking]
    gaps = "\n".join(f"Untested (optional): {gap}" for gap in latest.test_gaps)
    return [latest.summary, *map(describe, [*ledger.blockers, *notes]), gaps]


def _plan_sections(record: Workflow) -> list[str]:
    task = record.task
    concerns = () if task.amendments else task.concerns
    return [
        "\n".join(f"Concern: {concern}" for concern in concerns),
        "\n".join(f"Amended: {amendment.instruction}" for amendment in task.amendments),
        task.plan_markdown or "",
        "\n".join(f"{criterion.id}: {criterion.text}" for criterion in record.ledger.in_force),
        "\n".join(f"Assumed: {assumption}" for assumption in task.assumptions),
    ]


def message_text(record: Workflow, lead: str, *, moved: Moved | None = None) -> str:
    body = "" if moved is not None and record.cleared else result_text(record)
    body = quoted(body)  # so that a line which a model wrote cannot be mistaken for ours
    if len(body) > _MAX_MESSAGE:
        body = body[:_MAX_MESSAGE] + "\n[Cut here. codex_workflow_status has the whole of it.]"
    head = f"codex-workflow {record.id}, in {one_line(record.root)}: {lead} (phase: {record.phase})."
    step = f"Next: {next_step(record, standing_of(record, moved=moved), moved)}"
    return "\n\n".join([head, body, step] if body else [head, step])
