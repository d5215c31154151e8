"""Changes to the task after it has begun.

We cannot hear the user, so an agent's amendment is only its account of their wishes. It may ask for other
work, but it removes no blocker: whatever it speaks against stands until a person waives it.
"""

from collections.abc import Iterable

from codex_workflow.workflow import jobs
from codex_workflow.workflow.ledger import Draft
from codex_workflow.workflow.phases import wrong_phase
from codex_workflow.workflow.record import Entry, Ledger, PlanJob, StoredAmendment, Workflow, timestamp
from codex_workflow.workflow.verdicts import reopen
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import MAX_TEXT
from codex_workflow_protocol.views import Criterion

_MAX_AMENDMENTS = 50


def is_repeat(record: Workflow, instruction: str, by_person: bool) -> bool:
    """Whether this is the latest amendment again, as a caller whose wait ran out may send it."""
    if not (record.task.amended and record.active):
        return False
    last = record.task.amendments[-1]
    return last.instruction == instruction and (last.by == "person" or not by_person)


def amend(
    record: Workflow, instruction: str, by_person: bool, job: PlanJob, max_cycles: int, now: float
) -> Workflow:
    """Add an amendment, and drop any unfinished job, whose answer would be about the old task.

    A planned workflow gets `job`, in which the Planner revises the plan.
    """
    if record.work.report_only:
        raise wrong_phase("reported")
    size = len(instruction) + sum(len(each.instruction) for each in record.task.amendments)
    if len(record.task.amendments) >= _MAX_AMENDMENTS or size > MAX_TEXT:
        limit = f"{_MAX_AMENDMENTS} amendments, of {MAX_TEXT:,} characters in all"
        raise WorkflowError("too_large", f"A workflow takes {limit}. Start a new one with the whole task.")
    if record.cleared or (record.phase == "blocked" and by_person):
        record = reopen(record, max_cycles)
    amendment = StoredAmendment(
        instruction=instruction,
        by="person" if by_person else "agent",
        at=timestamp(now),
        blockers=tuple(i.id for i in record.ledger.blockers if not (isinstance(i, Entry) and i.is_flag)),
        content=record.fingerprint,
    )
    record = jobs.rewind(record).but(job=None, error=None, submission_state=None).with_allowance(repeats=0)
    record = record.with_task(amendments=(*record.task.amendments, amendment), amended=True, questions=())
    planning = record.on("amend", job=job)
    return planning if record.task.planned else record


def with_revised_criteria(record: Workflow, texts: Iterable[str]) -> Workflow:
    """A criterion keeps its id and its status only if it is repeated word for word."""
    wanted = {" ".join(text.split()): text for text in texts}
    amendment, criteria = record.task.amendments[-1], []
    for criterion in record.ledger.criteria:
        repeated = (
            None if criterion.status == "dropped" else wanted.pop(" ".join(criterion.text.split()), None)
        )
        if repeated or criterion.status in ("dropped", "waived"):
            criteria.append(criterion)
        elif criterion.status == "unmet" and _unconfirmed(record, criterion):
            criteria.append(criterion)
            amendment = amendment.but(awaiting=(*amendment.awaiting, criterion.id))
        else:
            criteria.append(criterion.but(status="dropped", note=""))
            amendment = amendment.but(dropped=(*amendment.dropped, criterion.id))
    criteria += [
        Criterion(id=f"C{n}", text=text) for n, text in enumerate(wanted.values(), len(criteria) + 1)
    ]
    record = record.with_task(amendments=(*record.task.amendments[:-1], amendment))
    return record.but(ledger=record.ledger.but(criteria=tuple(criteria)))


def _unconfirmed(record: Workflow, criterion: Criterion) -> bool:
    """A person's later amendment of something else does not confirm what an agent's has asked for."""
    return any(each.by == "agent" and criterion.id in each.blockers for each in record.task.amendments)


def held_for_a_person(record: Workflow, draft: Draft, content: str) -> tuple[Workflow, Draft]:
    """Restore the blockers that a round has let go of only because of an agent's amendment.

    Those are blockers from before the amendment that the round withdrew, or settled although no file has
    changed.
    """
    after = {item.id: item for item in draft.ledger.items}
    blocked = {item.id for item in record.ledger.blockers}
    amendments, held = [], set[str]()
    for amendment in record.task.amendments:
        excuses = ("withdrawn", "resolved", "met") if amendment.content == content else ("withdrawn",)
        its = [k for k in amendment.blockers if k in blocked and after[k].status in excuses]
        if amendment.by == "agent":
            held.update(its)
            amendment = amendment.but(awaiting=tuple(dict.fromkeys([*amendment.awaiting, *its])))
        amendments.append(amendment)
    ledger = Ledger(
        entries=tuple(e.but(status="open") if e.id in held else e for e in draft.ledger.entries),
        criteria=tuple(c.but(status="unmet") if c.id in held else c for c in draft.ledger.criteria),
    )
    return record.with_task(amendments=tuple(amendments)), Draft(ledger, draft.raised)
