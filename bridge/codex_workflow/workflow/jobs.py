"""How a job begins, fails and is given up. None of this uses up a round."""

from codex_workflow.workflow.parts import clearance, owing_again
from codex_workflow.workflow.record import (
    Job,
    PlanJob,
    QuestionJob,
    ReviewJob,
    RoleThread,
    Workflow,
    timestamp,
)
from codex_workflow_protocol.base import Model
from codex_workflow_protocol.errors import ErrorKind, WorkflowError
from codex_workflow_protocol.views import Failure, SubmissionState

# After these errors waiting is the remedy, so the job is parked in its phase.
PARKING: frozenset[ErrorKind] = frozenset(
    {
        "interrupted",
        "quota_exceeded",
        "overloaded",
        "rate_limited",
        "connection_lost",
        "codex_exited",
        "idle_timeout",
    }
)
CHECK_STEP = "check/"  # the prefix of the key of a step that ran a check
# After these errors, going on with the same job could only give the same result.
_CONCLUSIVE: frozenset[ErrorKind] = frozenset({"cannot_review", "nothing_to_review", "declined"})


def begin(record: Workflow) -> Workflow:
    """The last write before a run's first model turn."""
    if isinstance(record.job, QuestionJob):
        return record.with_job(begun=True)
    record = submission(record.with_job(begun=True).but(error=None), "sending")
    if not isinstance(record.job, ReviewJob):
        return record
    job = record.job
    if job.reopened and job.needs_model and job.fingerprint == record.fingerprint:
        # The model is about to read passed content again, and its activity may hint at a blocker. An agent
        # that stops the review on seeing that must not get the old pass back.
        record = record.but(doubted=job.fingerprint)
    return rewind(record).with_allowance(attempts=record.allowance.attempts + 1).on("review_begun")


def failure_of(error: WorkflowError) -> Failure:
    retry_at = None if error.retry_at is None else timestamp(error.retry_at)
    return Failure(kind=error.kind, message=error.message, retry_at=retry_at)


def fail(record: Workflow, error: WorkflowError) -> Workflow:
    job = record.job
    assert job
    failure = failure_of(error)
    if error.kind == "declined":  # every later turn on that thread would send the prompt again
        record = _leave_thread(record, "because it holds a request that the service declined")
    elif error.kind == "invalid_model" and job.begun and not has_answers(job):
        # Before another model could take the thread over, Codex would ask this one to summarise it.
        record = _leave_thread(record, "because its model is not available")
    if isinstance(job, QuestionJob):
        return record.but(job=None, answer=failure)
    record = submission(record.but(error=failure), "queued" if error.kind == "interrupted" else "failed")
    if is_parked(record):
        return record
    if error.kind in ("context_exceeded", "invalid_answer"):
        # The thread's copy of the prompt is about to be compacted, or did not work. A new key makes the next
        # attempt send the whole prompt again.
        record = record.with_job(turn_key=job.turn_key + "+")
    if isinstance(job, PlanJob) and error.kind == "declined":
        if not record.task.plan_markdown:
            return record.on("plan_failed", job=None)
        return record.on("plan_revised" if record.rounds else "plan_ready", job=None)  # the old plan stands
    if not isinstance(job, ReviewJob) or error.kind == "thread_unavailable":
        return rewind(record)  # the job is what `resume` goes on with
    if job.reopened and not record.ledger.blockers and (error.kind in _CONCLUSIVE or not has_answers(job)):
        doubted = None if record.doubted == job.fingerprint else record.doubted
        return record.on(clearance(record), job=None, doubted=doubted)
    if error.kind in _CONCLUSIVE or not (job.begun or job.background):
        record = record.but(job=None)
    return rewind(record)


def _leave_thread(record: Workflow, why: str) -> Workflow:
    """Move the job to a new thread, with a notice if the old one had a plan or a round."""
    if record.rounds or record.task.plan_markdown:
        return replace_thread(record, why)
    return _on_a_new_thread(record)


def without_question(record: Workflow) -> Workflow:
    """The record without its job if that is an `ask`, which does not affect where the workflow stands."""
    return record.but(job=None) if isinstance(record.job, QuestionJob) else record


def is_parked(record: Workflow) -> bool:
    """Whether a job without a live run is merely waiting, rather than failed."""
    if record.job is None:
        return False
    return record.error is None or (is_under_way(record.job) and record.error.kind in PARKING)


def is_under_way(job: Job) -> bool:
    return job.begun or (isinstance(job, ReviewJob) and job.checking)


def has_answers(job: Job) -> bool:
    """Whether a model has been paid for any of its finished steps."""
    return any(not key.startswith(CHECK_STEP) for key in job.steps)


def is_queued(record: Workflow) -> bool:
    """Whether the job is a submission that its session's bridge should run without being asked."""
    return record.job is not None and record.job.background and record.submission_state != "failed"


def rewind(record: Workflow) -> Workflow:
    """Go back to the phase that the workflow had before its review began."""
    if record.phase != "reviewing":
        return record
    return record.on("no_verdict" if record.rounds else "no_first_verdict")


def submission(record: Workflow, state: SubmissionState) -> Workflow:
    """Set the submission state if the job runs in the background. No other job has one."""
    return record.but(submission_state=state) if record.job and record.job.background else record


def replace_thread(record: Workflow, why: str) -> Workflow:
    notice = (
        f"The {record.job_role}'s Codex thread was replaced {why}. The new one has the task, the plan and "
        "the findings, but not the earlier conversation."
    )
    return _on_a_new_thread(record.with_notices(notice))


def after_overflow(record: Workflow, part_bytes: int | None) -> Workflow:
    """Start again on a new thread, because the old one still has the prompt that did not fit.

    If the diff was too large, `part_bytes` is the new, smaller size for each part of the diff. It is None if
    earlier rounds had filled the thread.
    """
    if part_bytes is None:
        return replace_thread(record, "because it outgrew the model's context")
    return _on_a_new_thread(record).with_allowance(part_bytes=part_bytes).with_job(part_bytes=part_bytes)


def _on_a_new_thread(record: Workflow) -> Workflow:
    """The new thread has seen nothing, so a review is sent the whole change."""
    old = record.thread_of(record.job_role)
    record = record.with_job(start=None) if isinstance(record.job, ReviewJob) else record
    return restart(record.but(**{record.job_role: RoleThread(model=old.model, effort=old.effort)}))


def restart(record: Workflow) -> Workflow:
    """Forget the model's answers, since it will be sent something else.

    The runs of checks are kept, because their keys name the content that they ran on.
    """
    assert record.job
    checks = {key: result for key, result in record.job.steps.items() if key.startswith(CHECK_STEP)}
    return record.with_job(turn_key=record.job.turn_key + "+", steps=checks)


def with_step(record: Workflow, key: str, result: Model) -> Workflow:
    assert record.job
    return record.with_job(steps=record.job.steps | {key: result.model_dump(mode="json")})


def cancel(record: Workflow, by_person: bool) -> Workflow:
    record = without_question(record).but(answer=None).with_allowance(renewed=by_person)
    record = record.but(doubted=None) if by_person else owing_again(record)
    if by_person and record.phase in ("blocked", "cancelled"):
        return record.on("abandon")
    return submission(record, "failed").with_task(questions=()).on("cancel", job=None, error=None)
