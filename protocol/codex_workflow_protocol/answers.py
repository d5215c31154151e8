"""What a model turn answers. The schema requires every field, because the service takes only strict ones."""

from typing import Literal

from pydantic import ConfigDict

from codex_workflow_protocol.base import Model
from codex_workflow_protocol.views import Severity, Support


class Answer(Model):
    model_config = ConfigDict(extra="forbid")


class PlannedCriterion(Answer):
    id: str
    text: str
    part: int | None = None


class PlannedQuestion(Answer):
    id: str
    question: str
    options: tuple[str, ...]


class PlanAnswer(Answer):
    concerns: tuple[str, ...] = ()
    status: Literal["ready", "needs_input", "failed"]
    plan_markdown: str
    criteria: tuple[PlannedCriterion, ...]
    assumptions: tuple[str, ...]
    questions: tuple[PlannedQuestion, ...]
    message: str
    answer: str | None = None  # see `ReplyAnswer`


class NewFinding(Answer):
    severity: Severity
    blocking: bool
    title: str
    body: str
    file: str | None
    line: int | None
    support: Support = "reasoned"
    command: str | None = None  # a part of the command that reproduced it
    output: str | None = None  # a line that this command printed


class EarlierFinding(Answer):
    id: str
    status: Literal["open", "resolved", "withdrawn"]
    note: str


class CheckedCriterion(Answer):
    id: str
    status: Literal["met", "unmet", "later"]
    note: str


class ReviewAnswer(Answer):
    # A model writes the fields in this order, so the verdict comes after the reasons for it.
    earlier_findings: tuple[EarlierFinding, ...]
    findings: tuple[NewFinding, ...]
    test_gaps: tuple[str, ...]
    criteria: tuple[CheckedCriterion, ...]
    summary: str
    verdict: Literal["pass", "changes_requested", "cannot_review"]
    answer: str | None = None  # see `ReplyAnswer`


class Conflict(Answer):
    id: str
    reason: str


class AlignmentAnswer(Answer):
    conflicts: tuple[Conflict, ...]


class Ruling(Answer):
    id: str
    evidence: str
    ruling: Literal["upheld", "withdrawn"]


class ReconciliationAnswer(Answer):
    rulings: tuple[Ruling, ...]


class Verification(Ruling):
    same_as: str | None = None


class VerificationAnswer(Answer):
    rulings: tuple[Verification, ...]


class ReplyAnswer(Answer):
    # A provider caches a thread together with its schema. So a question is asked under the schema of the
    # thread's plans or reviews, and only this one field of the answer is read.
    answer: str
