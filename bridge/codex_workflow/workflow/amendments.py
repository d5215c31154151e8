"""Changes to the task after it has begun.

We cannot hear the user, so an agent's amendment is only its own account of what they want. It may ask for
other work, but it cannot remove a blocker. For example, if criterion C2 is unmet and the agent reports that
the user no longer wants it, C2 still blocks until a person waives it.
"""

from collections.abc import Iterable

from codex_workflow.workflow import jobs, parts
from codex_workflow.workflow.ledger import Draft
from codex_workflow.workflow.phases import wrong_phase
from codex_workflow.workflow.record import Entry, Ledger, PlanJob, StoredAmendment, Workflow, timestamp
from codex_workflow.workflow.verdicts import after_a_pass
from codex_workflow_protocol.answers import PlannedCriterion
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
    record: Workflow, instruction: str, by_person: bool, job: PlanJob, max_rounds: int, now: float
) -> Workflow:
    """Add an amendment, and drop any unfinished job, whose answer would be about the old task.

    A planned workflow gets `job`, in which the Planner revises the plan.
    """
    if record.work.report_only:
        raise wrong_phase("reported")
    if record.task.parent:
        cause = f"Workflow {record.id} is a part of plan {record.task.parent}"
        raise WorkflowError("wrong_phase", f"{cause}. Amend that plan; the part's next review follows it.")
    size = len(instruction) + sum(len(each.instruction) for each in record.task.amendments)
    if len(record.task.amendments) >= _MAX_AMENDMENTS or size > MAX_TEXT:
        limit = f"{_MAX_AMENDMENTS} amendments, of {MAX_TEXT:,} characters in all"
        raise WorkflowError(
            "too_large", f"A workflow can have at most {limit}. Start a new one with the whole task."
        )
    if record.cleared or (record.phase == "blocked" and by_person):
        record = after_a_pass(record, max_rounds)
    amendment = StoredAmendment(
        instruction=instruction, by="person" if by_person else "agent", at=timestamp(now)
    )
    record = _with_amendment(record, amendment)
    planning = record.on("amend", job=job)
    return planning if record.task.planned else record


def following(part: Workflow, plan: Workflow, max_rounds: int) -> Workflow:
    """Bring a subagent's copy of a plan up to date with the plan's newer amendments.

    Nothing changes until the Planner has finished revising the plan.
    """
    news = plan.task.amendments[len(part.task.amendments) :]
    if not news or plan.phase in ("planning", "waiting_input"):
        return part
    part = after_a_pass(part, max_rounds) if part.cleared else part
    for amendment in news:
        part = _with_amendment(part, amendment.but(dropped=(), awaiting=()))
    part = part.with_task(plan_markdown=plan.task.plan_markdown, assumptions=plan.task.assumptions)
    return with_revised_criteria(part, plan.ledger.in_force)


def _with_amendment(record: Workflow, amendment: StoredAmendment) -> Workflow:
    # Flags are left out, since code decides them whatever the task says.
    blockers = tuple(item.id for item in _owed(record) if not (isinstance(item, Entry) and item.is_flag))
    amendment = amendment.but(blockers=blockers, content=record.fingerprint)
    record = jobs.rewind(record).but(job=None, error=None, submission_state=None).with_allowance(repeats=0)
    return record.with_task(amendments=(*record.task.amendments, amendment), amended=True, questions=())


def _owed(record: Workflow) -> list[Entry | Criterion]:
    return [*record.ledger.blockers, *parts.put_off(record)]


def with_revised_criteria(record: Workflow, planned: Iterable[PlannedCriterion | Criterion]) -> Workflow:
    """Replace the criteria with those of a revised plan.

    A criterion keeps its id and its status only if the new plan repeats it word for word. Otherwise it is
    dropped, unless it already blocked when an agent amended the task: that one waits for a person's waiver.
    """
    wanted = {" ".join(each.text.split()): each for each in planned}
    amendment, criteria = record.task.amendments[-1], []
    for criterion in record.ledger.criteria:
        repeated = None
        if criterion.status != "dropped":
            repeated = wanted.pop(" ".join(criterion.text.split()), None)
        if repeated:
            criteria.append(criterion.but(part=repeated.part))
        elif criterion.status in ("dropped", "waived"):
            criteria.append(criterion)
        elif criterion.status in ("unmet", "later") and _blocked_before_an_agents_amendment(
            record, criterion
        ):
            criteria.append(criterion)
            amendment = amendment.but(awaiting=(*amendment.awaiting, criterion.id))
        else:
            criteria.append(criterion.but(status="dropped", note=""))
            amendment = amendment.but(dropped=(*amendment.dropped, criterion.id))
    criteria += [
        Criterion(id=f"C{n}", text=each.text, part=each.part)
        for n, each in enumerate(wanted.values(), len(criteria) + 1)
    ]
    record = record.with_task(amendments=(*record.task.amendments[:-1], amendment))
    return record.but(ledger=record.ledger.but(criteria=tuple(criteria)))


def _blocked_before_an_agents_amendment(record: Workflow, criterion: Criterion) -> bool:
    """Every amendment counts, not just the latest: a person's later one may be about something else."""
    return any(each.by == "agent" and criterion.id in each.blockers for each in record.task.amendments)


def reopened_for_a_person(record: Workflow, draft: Draft, content: str) -> tuple[Workflow, Draft]:
    """Reopen the blockers that a round has closed only because of an agent's amendment.

    Those are the blockers from before the amendment that the Reviewer withdrew, or called resolved or met
    although no file has changed. Each now waits for a person's waiver.
    """
    after = {item.id: item for item in draft.ledger.items}
    blocked = {item.id for item in _owed(record)}
    amendments, reopened = [], set[str]()
    for amendment in record.task.amendments:
        if amendment.by == "agent":
            suspect = ("withdrawn", "resolved", "met") if amendment.content == content else ("withdrawn",)
            closed = [key for key in amendment.blockers if key in blocked and after[key].status in suspect]
            reopened.update(closed)
            amendment = amendment.but(awaiting=tuple(dict.fromkeys([*amendment.awaiting, *closed])))
        amendments.append(amendment)
    ledger = Ledger(
        entries=tuple(e.but(status="open") if e.id in reopened else e for e in draft.ledger.entries),
        criteria=tuple(c.but(status="unmet") if c.id in reopened else c for c in draft.ledger.criteria),
    )
    return record.with_task(amendments=tuple(amendments)), Draft(ledger, draft.raised)
