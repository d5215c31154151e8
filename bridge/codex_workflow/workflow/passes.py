"""The passes that a workflow has given, and the blockers that it leaves to others."""

from collections.abc import Sequence

from codex_workflow.workflow.record import Basis, Entry, Pass, Workflow
from codex_workflow.workflow.text import one_line
from codex_workflow_protocol.views import Amendment


def basis_of(record: Workflow) -> Basis:
    """What the latest verdict was compared with. In format 1 a baseline never moved, so none was noted."""
    return record.basis or Basis(baseline=record.baseline, head=record.head)


def latest_pass(record: Workflow) -> Pass:
    assert record.fingerprint and record.coverage
    return Pass(
        content=record.fingerprint,
        basis=basis_of(record),
        selection=record.judged,
        at=record.rounds[-1].at,
        coverage=record.coverage,
        waived=tuple(item.id for item in record.ledger.waivers),
        notes=tuple(f"{entry.id}: {one_line(entry.title)}" for entry in record.ledger.open),
        checks=tuple(check.but(output="", baseline_output="") for check in record.checks),
        amendments=tuple(Amendment(**dict(amendment)) for amendment in record.amendments),
    )


def passes_of(record: Workflow) -> list[Pass]:
    """The passes that stand, latest first.

    A new review of the same content undoes a pass, but cancelling the workflow does not.
    """
    was_clear = record.rounds and not (record.ledger.blockers or record.unread or record.amended)
    stands = record.cleared or (record.phase == "cancelled" and was_clear)
    verdicts = {entry.fingerprint: entry.verdict for entry in record.rounds}
    doubted = record.submitted if record.active and not record.cleared else None
    earlier = (
        each
        for each in reversed(record.earlier_passes)
        if each.content != doubted and (each.waived or verdicts[each.content] == "pass")
    )
    return [*([latest_pass(record)] if stands else []), *earlier]


def with_origins(record: Workflow) -> list[Entry]:
    """The record's findings, each marked with its origin so that another workflow can hold it."""
    return [entry.but(origin=record.origin_of(entry)) for entry in record.ledger.entries]


def left_open(record: Workflow, others: Sequence[Workflow]) -> list[tuple[Workflow, Entry]]:
    """The blockers of `others` that `record` does not have, and that no workflow has settled.

    A blocker is listed with the latest workflow that holds it. If another raised it, it is listed with that
    one too, because it is about that one's work.
    """
    known = {entry.origin for entry in with_origins(record)}
    latest: dict[str | None, tuple[Workflow, Entry]] = {}
    raised: list[tuple[Workflow, Entry]] = []
    for other in sorted(others, key=lambda other: other.judged_at or 0):
        for entry in with_origins(other):
            if entry.status != "open":
                known.add(entry.origin)
            # What was found in someone's commits does not hold up the work in progress, and a report
            # holds up nothing.
            elif (
                entry.blocking
                and not (entry.is_flag or other.report_only)
                and (record.lane or not other.lane)
            ):
                latest[entry.origin] = other, entry
                raised += [(other, entry)] * (entry.origin == f"{other.id}:{entry.id}")
    earlier = (pair for pair in raised if latest[pair[1].origin][0] is not pair[0])
    return [(other, entry) for other, entry in (*latest.values(), *earlier) if entry.origin not in known]
