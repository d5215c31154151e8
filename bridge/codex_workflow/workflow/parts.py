"""A plan that is reviewed and committed in several parts. Here a "part" is always a part of the plan.

In a `partial` review the Reviewer may call a criterion `later`, which does not block. If nothing else blocks,
the part gets an ordinary pass, so it can be committed. The baseline stays where it is, and the next round
reads only what is new, as after any other round.

Invariants:
- A plan passes only in a review that is not partial, and there a `later` counts as unmet.
- A part brings fresh rounds only if it meets more criteria than any part before it.
- A criterion that was once unmet is still owed while it is `later`. So an agent cannot get rid of it by
  amending the task or by cancelling.
"""

from codex_workflow.workflow.phases import Event
from codex_workflow.workflow.record import Ledger, ReviewJob, Workflow
from codex_workflow_protocol.answers import ReviewAnswer
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Criterion


def is_partial(record: Workflow, asked: bool) -> bool:
    """Whether a request is about one part of the plan. For a subagent's copy of a plan, it always is."""
    if asked and not record.task.planned:
        cause = "Only work with a plan can be reviewed as a part, and this work has none."
        raise WorkflowError(
            "invalid_params", f"{cause} Leave `partial` out.", to_person=f"{cause} Leave --partial out."
        )
    return asked or bool(record.task.parent)


def asks_otherwise(record: Workflow, job: ReviewJob) -> bool:
    """Whether unchanged content needs a new verdict, because `partial` differs from the last request's.

    Content that passed as the whole plan needs no new verdict as a part of it.
    """
    if job.partial == record.verdict.partial:
        return False
    return record.verdict.partial or bool(record.ledger.blockers)


def as_asked(answer: ReviewAnswer, job: ReviewJob) -> ReviewAnswer:
    if job.partial:
        return answer
    criteria = (each.but(status="unmet") if each.status == "later" else each for each in answer.criteria)
    return answer.but(criteria=tuple(criteria))


def clearance(record: Workflow) -> Event:
    """The event that ends a round in which nothing blocks."""
    if record.verdict.partial and not record.task.parent:
        return "part_clear"
    return "notes_only" if record.ledger.open and not record.work.report_only else "all_clear"


def rounds_after_part(record: Workflow, max_rounds: int) -> tuple[Workflow, int]:
    """The record, and the number of rounds that the next part of the plan gets.

    If this part has met more criteria than any before it, the next gets a fresh allowance. Otherwise it gets
    the rounds that were left, and the round that passed this part is given back.
    """
    allowance, met = record.allowance, sum(each.status == "met" for each in record.ledger.criteria)
    if met > allowance.most_met:
        return record.with_allowance(most_met=met), max_rounds
    # There is nothing to give back if the latest round needed no model, or gave no verdict.
    has_cost_a_round = allowance.used > allowance.before and record.rounds[-1].by != "code"
    return record, max(1, min(allowance.limit - allowance.used + has_cost_a_round, max_rounds))


def put_off(record: Workflow) -> list[Criterion]:
    """The criteria that are `later` now, after an earlier round had found them unmet."""
    were_unmet = {key for each in record.rounds for key in each.still_open}
    return [criterion for criterion in record.ledger.later if criterion.id in were_unmet]


def owing_again(record: Workflow) -> Workflow:
    """Mark the criteria that were put off as unmet, because an agent is cancelling the plan.

    The later part of the plan that was to meet them will never come.
    """
    owed = put_off(record)
    criteria = (each.but(status="unmet") if each in owed else each for each in record.ledger.criteria)
    return record.but(ledger=record.ledger.but(criteria=tuple(criteria)))


def count_of(criteria: tuple[Criterion, ...]) -> int:
    """How many of the parts that the Planner has suggested still have a criterion."""
    return len({criterion.part for criterion in Ledger(criteria=criteria).in_force} - {None})


def part_of(plan: Workflow, new: Workflow, last: Workflow | None) -> Workflow:
    """A new workflow, for a subagent's work under `plan` in another worktree.

    It has the plan's `demands`, so the plan's own review need not read again what passes here. If the
    `last` workflow in that worktree was a part of the same plan, its count of rounds goes on.
    """
    amendments = tuple(each.but(blockers=(), awaiting=()) for each in plan.task.amendments)
    criteria = (
        each.but(status="unchecked", note="", disputes=()) if each in plan.ledger.in_force else each
        for each in plan.ledger.criteria
    )
    if last and last.task.parent == plan.id:
        last, rounds = rounds_after_part(last, new.allowance.limit)
        new = new.with_allowance(limit=rounds, most_met=last.allowance.most_met)
    return new.but(
        task=plan.task.but(parent=plan.id, amendments=amendments, amended=False),
        ledger=Ledger(criteria=tuple(criteria)),
    )
