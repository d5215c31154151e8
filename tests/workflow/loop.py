"""The pure rules, driven through review rounds as the engine drives them."""

from codex_workflow.workflow import jobs, ledger, verdicts
from codex_workflow.workflow.changes import FileChange
from codex_workflow.workflow.places import Places
from codex_workflow.workflow.plans import ledger_of
from codex_workflow.workflow.record import PartAnswer, ReviewJob, Workflow
from codex_workflow_protocol.answers import Conflict, ReviewAnswer, Ruling
from codex_workflow_protocol.views import Coverage, Review

CYCLES = 3


def new_workflow(*criteria, cycle_limit=CYCLES):
    return Workflow(
        id="w",
        session_id="s",
        cwd="/p",
        root="/p",
        mode="planned",
        phase="executing",
        task="task",
        baseline="baseline",
        project={},
        cycle_limit=cycle_limit,
        nudge_limit=3,
        ledger=ledger_of(criteria),
    )


def play_round(record, *answers, content="", sources=None, disputes=None, conflicts=(), rulings=()):
    """One answer for each part of the review."""
    job = ReviewJob(
        id="j",
        request="",
        turn_key="",
        fingerprint=content,
        summary="",
        part_bytes=1,
        disputes=disputes or {},
    )
    record = jobs.begin(verdicts.queue(record, job, CYCLES))
    parts = [PartAnswer(answer=ReviewAnswer.model_validate(answer), thread_id="t") for answer in answers]
    places = Places([FileChange(path, "added") for path in sources or ()], sources or {})
    reports = [report for part in parts for report in ledger.reports(part, record.root)]
    draft = ledger.fold(record.ledger, [part.answer for part in parts], reports, places)
    draft = ledger.align(
        draft, [Conflict(id=key, reason="why") for key in conflicts], [Ruling(**r) for r in rulings]
    )
    review = Review(verdict="pass", summary="", test_gaps=(), fingerprint=content)
    return verdicts.apply_round(record, draft, review, Coverage(reviewed=(), omitted=()), now=0)
