"""What an agent is told when it is about to stop with work that has no passing review."""

from dataclasses import dataclass

from codex_workflow.workflow import jobs
from codex_workflow.workflow.record import MAIN_LANE, Workflow
from codex_workflow.workflow.standing import Moved, standing_of
from codex_workflow.workflow.steering import next_step


@dataclass(frozen=True)
class NudgePlan:
    """Stored beside the record, so that a hook can nudge without loading it."""

    text: str
    limit: int
    unless: str  # the fingerprints of contents that need no nudge, separated by spaces


def nudge_plan(record: Workflow) -> NudgePlan | None:
    record = jobs.without_question(record).with_task(plan_markdown=None)  # a nudge does not speak of the plan
    kind = record.error.kind if record.error else None
    if record.lane != MAIN_LANE:
        return None
    if kind not in (None, "interrupted") or (record.job and (kind is None or record.job.background)):
        return None  # a run is pending, or Codex is unavailable
    if record.phase in ("executing", "reviewing", "fixing"):
        # After a question the agent may simply be passing on the answer, unless it has edited since.
        unless = (
            f"{record.work.baseline} {record.fingerprint}"
            if record.answer and record.rounds
            else record.work.baseline
        )
    elif (
        record.cleared and not record.verdict.selection.description
    ):  # a pass on a part says nothing of the rest
        unless = f"{record.work.baseline} {record.fingerprint}"
    else:
        return None
    step = next_step(record, standing_of(record, moved=Moved() if record.cleared else None))
    text = (
        f"codex-workflow {record.id}: your work has no passing review. {step} "
        "If the user told you to stop or to skip the review, say that the work is unreviewed, and stop."
    )
    # After a pass, the session may simply have gone on to something else.
    return NudgePlan(
        text,
        min(record.rules.nudge_limit, 1) if record.phase == "passed" else record.rules.nudge_limit,
        unless,
    )
