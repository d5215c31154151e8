"""What the implementer may decide, and what only a person may."""

from collections.abc import Collection

from codex_workflow.workflow.ledger import Draft, blocks, canonical
from codex_workflow.workflow.phases import wrong_phase
from codex_workflow.workflow.places import Places, relative_path
from codex_workflow.workflow.record import Entry, Ledger, Workflow
from codex_workflow.workflow.verdicts import conclude, reopen
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import RespondParams


def content_moved() -> WorkflowError:
    return WorkflowError(
        "stale", "The files changed after they were sent for review, so no verdict applies. Review again."
    )


def accept(record: Workflow, note: str | None, by_person: bool, fresh: bool) -> Workflow:
    """Take the work as it is. From a person, that waives whatever still blocks."""
    if record.phase != "waiting_review_decision" and not (
        by_person and record.phase in ("fixing", "blocked", "reported", "part_passed")
    ):
        raise wrong_phase(record.phase)
    if not fresh:
        raise content_moved()
    if record.phase == "part_passed":  # the plan ends here, without its later parts
        ledger = _waive(record.ledger, {criterion.id for criterion in record.ledger.later}, note)
        record = reopen(record).with_verdict(partial=False).but(ledger=ledger)
    ledger = _accept_all(record.ledger, note)
    return conclude(_unblocked(record).with_task(amended=False).but(ledger=ledger, job=None, error=None))


def fix(record: Workflow, note: str | None, by_person: bool, allowance: int | None) -> Workflow:
    """Go back to fixing. A blocked workflow gets a fresh `allowance` of rounds, or else one more."""
    if record.phase == "waiting_review_decision":
        return reopen(record).with_allowance(note=note)
    if record.phase == "blocked" and by_person:
        return reopen(record, allowance).with_allowance(note=note)
    raise wrong_phase(record.phase)


def waive(record: Workflow, ids: Collection[str], note: str | None, fresh: bool) -> Workflow:
    if record.phase not in ("fixing", "waiting_review_decision", "blocked", "reported", "part_passed"):
        raise wrong_phase(record.phase)
    wanted = set(map(canonical, ids))
    waivable = {
        item.id for item in record.ledger.items if item.status in ("open", "unmet", "later", "waived")
    }
    if unknown := sorted(wanted - waivable):
        raise WorkflowError(
            "invalid_params", f"{unknown[0][:40]} is not an open finding or an unmet criterion."
        )
    record = record.but(ledger=_waive(record.ledger, wanted, note))
    if record.ledger.blockers:
        return record
    # The waiver is kept either way. But if the files have changed since the verdict, nobody has reviewed
    # them, so the workflow does not pass.
    if fresh or record.work.report_only:  # a report has no next round, so it passes the content that it read
        return conclude(_unblocked(record).but(job=None, error=None))
    return _unblocked(record)


def undo_waivers(record: Workflow, ids: Collection[str]) -> Workflow:
    """Open the items again. Every pass that rested on one of the waivers stops counting."""
    wanted = set(map(canonical, ids))
    if unknown := sorted(wanted - {item.id for item in record.ledger.waivers}):
        raise WorkflowError("invalid_params", f"{unknown[0][:40]} has not been waived in this workflow.")
    ledger = Ledger(
        entries=tuple(e.but(status="open", note="") if e.id in wanted else e for e in record.ledger.entries),
        criteria=tuple(
            c.but(status="unmet", note="") if c.id in wanted else c for c in record.ledger.criteria
        ),
    )
    return conclude(reopen(record).but(ledger=ledger)) if record.cleared else record.but(ledger=ledger)


def check_respondable(record: Workflow) -> str:
    """Return the content that a person's verdict would be about, or raise if they can give none now."""
    if record.work.report_only:
        raise wrong_phase("reported")
    if record.phase in ("planning", "waiting_input", "failed", "cancelled") or record.work.submitted is None:
        raise wrong_phase(record.phase)
    return record.work.submitted


def respond(record: Workflow, response: RespondParams, places: Places) -> tuple[Workflow, Draft]:
    """Returns the record, ready to take a person's verdict as a round, and the ledger after that verdict."""
    if record.phase in ("passed", "part_passed", "blocked"):
        record = reopen(record)
    entries = list(record.ledger.entries)
    for own in response.findings:
        entry = Entry(
            **dict(own) | {"file": relative_path(own.file, record.root)},
            id=f"F{len(entries) + 1}",
            status="open",
            blocking=blocks(own.severity, response.verdict == "changes_requested", "medium"),
        )
        entries.append(places.locate(entry))
    raised = tuple(entry.id for entry in entries[len(record.ledger.entries) :])
    # A person's verdict covers the criteria that no Reviewer has spoken for.
    criteria = (c.but(status="met") if c.status == "unchecked" else c for c in record.ledger.criteria)
    ledger = Ledger(entries=tuple(entries), criteria=tuple(criteria))
    if response.verdict == "pass":
        if any(entry.blocking for entry in entries[len(record.ledger.entries) :]):
            raise WorkflowError("invalid_params", "A pass cannot come with a critical or high finding.")
        ledger = _accept_all(ledger, response.summary)
    elif not ledger.blockers:
        raise WorkflowError("invalid_params", "To request changes, name a finding that is not `low`.")
    limit = max(record.allowance.limit, record.allowance.used + 2)
    return record.with_allowance(limit=limit), Draft(ledger, raised)


def _unblocked(record: Workflow) -> Workflow:
    return reopen(record) if record.phase in ("blocked", "reported") else record


def _accept_all(ledger: Ledger, note: str | None) -> Ledger:
    unchecked = [c for c in ledger.criteria if c.status == "unchecked"]  # an amendment has added them
    ledger = _waive(ledger, {item.id for item in (*ledger.blockers, *unchecked)}, note)
    entries = (e.but(status="accepted", note=note or "") if e.status == "open" else e for e in ledger.entries)
    return ledger.but(entries=tuple(entries))


def _waive(ledger: Ledger, ids: Collection[str], note: str | None) -> Ledger:
    waiver = {"status": "waived", "note": note or "Waived by a person."}
    return Ledger(
        entries=tuple(e.but(**waiver) if e.id in ids else e for e in ledger.entries),
        criteria=tuple(c.but(**waiver) if c.id in ids else c for c in ledger.criteria),
    )
