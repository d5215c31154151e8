"""Workflows in the states that the tests of the rules start from."""

from itertools import pairwise

from codex_workflow.testing.answers import finding, resolved, review_answer
from codex_workflow.workflow import findings, verdicts
from codex_workflow.workflow.ledger import Draft
from codex_workflow.workflow.record import ReviewJob
from codex_workflow_protocol.views import Review
from tests.support.workflow_loop import new_workflow, play_round

PASS = review_answer()
OBJECTION = review_answer(findings=[finding(file="part0", line=1)])
NOTE = review_answer(findings=[finding(severity="low")], verdict="pass")
FIXED = review_answer(earlierFindings=resolved("F1"))


def after(*answers, record=None, **options):
    """A stored workflow that has had one round for each answer. Silence leaves a finding open."""
    record = record or new_workflow()
    for answer in answers:
        record = play_round(record, answer, **{"sources": {"part0": b"run(user)\n"}} | options)
    return record.but(revision=1)


def after_no_model(record, **verdict):
    review = Review(verdict="pass", summary="", test_gaps=(), fingerprint="content", by="code")
    return verdicts.apply_round(record, Draft(record.ledger, ()), review, record.verdict.but(at=0, **verdict))


def blocked():
    return after(OBJECTION, record=new_workflow(cycle_limit=1))


def another():
    """A workflow that has not been stored, and demands nothing of its own."""
    return new_workflow().but(id="other").with_task(text="", planned=False)


def request(**fields):
    given = {"id": "j", "request": "r", "turn_key": "", "fingerprint": "content", "summary": ""}
    return ReviewJob(**given | fields, part_bytes=1)


def learnt(*saves, known=None, last_pass=0):
    """The repository's findings, once a workflow that was the first of `saves` has been each of the rest."""
    known = dict(known or {})
    for before, record in pairwise(saves):
        known |= {each.key: each for each in findings.news_of(before, record, known, last_pass)}
    return known


def statuses_of(record):
    return {item.id: item.status for item in record.ledger.items}
