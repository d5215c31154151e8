"""What an agent is told when it is about to stop with work that has no passing review."""

from dataclasses import dataclass

from codex_workflow.workflow import jobs
from codex_workflow.workflow.record import MAIN_LANE, Workflow
from codex_workflow.workflow.reminders import nudge_text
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
    if record.lane != MAIN_LANE or record.phase == "planning":
        return None
    if kind not in (None, "interrupted") or (record.job and (kind is None or record.job.background)):
        return None  # a run is pending, or Codex is unavailable
    if kind == "interrupted":  # someone stopped that review, so the work waits until it is edited again
        unless = f"{record.work.baseline} {record.work.submitted}"
    elif record.phase in ("executing", "reviewing", "fixing"):
        # After an `ask`, the agent may stop just to give the user the answer. So the files that were last
        # reviewed need no nudge then.
        unless = record.work.baseline
        if record.answer and record.rounds:
            unless += f" {record.fingerprint}"
    # A pass of only some paths, or of the index, says nothing about the other working files.
    elif record.cleared and not record.verdict.selection.description:
        unless = f"{record.work.baseline} {record.fingerprint}"
    else:
        return None
    step = next_step(record, standing_of(record, moved=Moved() if record.cleared else None))
    text = nudge_text(record.id, record.root, step)
    # After a pass, the session may simply have gone on to something else.
    return NudgePlan(
        text,
        min(record.rules.nudge_limit, 1) if record.phase == "passed" else record.rules.nudge_limit,
        unless,
    )
