"""Decides what a request for a review leads to, for `review`, `submit`, the preview and `resume`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from codex_workflow.workflow import findings, jobs, parts, verdicts
from codex_workflow.workflow.findings import KnownFinding
from codex_workflow.workflow.record import ReviewJob, Workflow
from codex_workflow.workflow.text import listed

Step = Literal[
    "join",  # go on with the unfinished job
    "repeat",  # give a stored verdict again
    "person",  # no rounds are left, so a person must decide
    "checks",  # play a round that needs no model
    "round",  # play a round with the Reviewer
]


class Facts(Protocol):
    """What git, the files and the store show of the pinned content. Each may be slow to find out."""

    def known(self) -> Mapping[str, KnownFinding]:
        """By key, the repository's findings on the changed files, and those in the ledgers concerned."""

    def due(self) -> Sequence[KnownFinding]:
        """The repository's unsettled blockers and waivers that are about this code."""

    def twins(self) -> Sequence[Workflow]:
        """The workflows whose latest verdict is on this very content, latest first."""

    def has_unread_text(self) -> bool: ...

    def has_text(self) -> bool: ...

    def is_unchanged_since(self, judged: Workflow) -> bool:
        """Whether the change, its checks and its held files are as in that workflow's latest verdict."""


class Choice(NamedTuple):
    step: Step
    record: Workflow  # as it is to be stored, unless the step is `join`


def choose(stored: Workflow, record: Workflow, job: ReviewJob, facts: Facts, max_rounds: int) -> Choice:
    """`record` is `stored` with its subject pinned, and `job` is the request for that content."""
    if isinstance(stored.job, ReviewJob) and _goes_on(stored, record, job):
        return Choice("join", stored)
    for answered in _stored_verdicts(record, job, facts):
        answered = _bounded(answered, job, facts)
        if _is_out_of_rounds(answered) and not answered.work.report_only:
            return Choice("person", _for_a_person(answered))
        # The model's verdict stands, but a check that did not pass runs again.
        if answered.ledger.open_checks:
            return Choice("checks", verdicts.queue(answered, job.but(needs_model=False)))
        return Choice("repeat", verdicts.repeat(answered, counted=bool(stored.rounds) and not job.by_person))
    was_cleared = record.cleared or (isinstance(record.job, ReviewJob) and record.job.reopened)
    if record.phase == "waiting_review_decision":
        record = verdicts.reopen(record)
    elif record.cleared:
        record = verdicts.after_a_pass(record, max_rounds)
    record = _bounded(findings.taken_up(record, facts.known(), facts.due()), job, facts)
    if _is_out_of_rounds(record):
        return Choice("person", _for_a_person(record))
    job = job.but(needs_model=_needs_model(record, job, facts), reopened=was_cleared)
    return Choice("round" if job.needs_model else "checks", verdicts.queue(record, job))


def asks_anew(record: Workflow, job: ReviewJob) -> bool:
    """Whether the latest verdict does not answer the request, even if nothing has changed."""
    return (
        job.insists or job.depth.exceeds(record.verdict.depth) or record.task.amended or bool(record.doubted)
    )


def _goes_on(stored: Workflow, record: Workflow, job: ReviewJob) -> bool:
    """Whether the unfinished job answers this request too.

    Once a model has been paid for a step, a request that only rewords the summary joins the job.
    """
    old = stored.review_job
    same_diff = (old.fingerprint, stored.work, stored.root) == (job.fingerprint, record.work, record.root)
    if not same_diff or old.secret_patterns not in (None, job.secret_patterns):
        return False
    if (old.background, old.partial) != (job.background, job.partial) or job.depth.exceeds(old.depth):
        return False
    return old.request == job.request or (
        jobs.has_answers(old) and job.disputes.items() <= old.disputes.items()
    )


def _stored_verdicts(record: Workflow, job: ReviewJob, facts: Facts) -> Iterator[Workflow]:
    """Yield the record with each stored verdict that answers the request.

    A stored workflow can only repeat its own verdict. A new one can adopt the verdict of another workflow
    that reviewed the same content.
    """
    sources = [record] if record.revision else facts.twins()
    for source in sources:
        if source is not record and not _may_adopt(record, source, job):
            continue
        if not source.rounds or source.verdict.unread or asks_anew(source, job):
            continue
        if parts.asks_otherwise(source, job) or verdicts.has_new_dispute(source, job.disputes):
            continue
        if not facts.is_unchanged_since(source):
            continue
        # The verdict is out of date if another workflow has since found a blocker in this code.
        if _opens_any(source, findings.taken_up(source, facts.known(), facts.due())):
            continue
        answered = record if source is record else verdicts.adopt(record, source)
        yield findings.taken_up(answered, facts.known(), [*_not_resolved_by(source, facts.due())])


def _may_adopt(record: Workflow, source: Workflow, job: ReviewJob) -> bool:
    """The review of a part of the plan needs a verdict on each criterion, and criteria are not adopted."""
    return record.demands in (None, source.demands) and not job.partial


def _opens_any(before: Workflow, after: Workflow) -> bool:
    return not {item.id for item in after.ledger.blockers} <= {item.id for item in before.ledger.blockers}


def _not_resolved_by(source: Workflow, due: Sequence[KnownFinding]) -> Iterator[KnownFinding]:
    return (each for each in due if (each.workflow_id, each.entry.status) != (source.id, "resolved"))


def _bounded(record: Workflow, job: ReviewJob, facts: Facts) -> Workflow:
    """An agent gets no more rounds for a blocker than it had left in the workflow that raised it."""
    return record if job.by_person else findings.with_fewest_rounds(record, facts.due())


def _is_out_of_rounds(record: Workflow) -> bool:
    return bool(record.ledger.blockers) and record.allowance.used >= record.allowance.limit


def _for_a_person(record: Workflow) -> Workflow:
    ids = listed([item.id for item in record.ledger.blockers], 10)
    return verdicts.deadlock(jobs.rewind(record), f"an earlier workflow left {ids} for a person to settle")


def _needs_model(record: Workflow, job: ReviewJob, facts: Facts) -> bool:
    """Whether there is text to be read, or a question that only the Reviewer can settle."""
    ledger = record.ledger
    is_open = any(entry.blocking and not entry.is_flag for entry in ledger.open)
    is_due = any(criterion.status in ("unchecked", "unmet") for criterion in ledger.criteria)
    is_due = is_due or parts.asks_otherwise(record, job)
    is_disputed = any(entry.kind != "unread" and entry.id in job.disputes for entry in ledger.open)
    if facts.has_unread_text() or record.task.amended or is_open or is_due or is_disputed:
        return True
    return asks_anew(record, job) and facts.has_text()
