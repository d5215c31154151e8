"""One round of review: the parts of the diff, their merging, alignment and reconciliation.

Each model turn is a step, so a round that is played again pays only for those that are missing.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import trio

from codex_workflow.review import briefs
from codex_workflow.review.evidence import Evidence
from codex_workflow.review.steps import A, Ask, Steps
from codex_workflow.workflow import ledger, verdicts
from codex_workflow.workflow.changes import Part
from codex_workflow.workflow.ledger import Draft
from codex_workflow.workflow.places import Places
from codex_workflow.workflow.record import Basis, Workflow
from codex_workflow.workflow.text import counted
from codex_workflow.workspace.diff.parts import split
from codex_workflow_protocol.answers import AlignmentAnswer, ReconciliationAnswer, ReviewAnswer, Ruling
from codex_workflow_protocol.base import Model
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Coverage, Review

Locate = Callable[[Iterable[str | None]], Places]  # reads these files of the content; it blocks


def needs_own_thread(record: Workflow) -> bool:
    """Whether the job still has a question for its role's durable thread, as a plan or a first part is."""
    return record.job is not None and "part/0" not in record.job.steps


class PartAnswer(Model):
    answer: ReviewAnswer
    thread_id: str


@dataclass(frozen=True)
class Played:
    draft: Draft
    review: Review
    coverage: Coverage
    basis: Basis
    told: tuple[str, ...]  # the guidance files and commit messages that the Reviewer's own thread now has

    def enter(self, record: Workflow, now: float) -> Workflow:
        """The record with this round's verdict."""
        thread, seen = record.reviewer, self.review.fingerprint
        guided = tuple(dict.fromkeys([*thread.guided, *self.told]))
        record = record.with_thread("reviewer", seen=seen, seen_key=thread.last_key, guided=guided)
        return verdicts.apply_round(record, self.draft, self.review, self.coverage, self.basis, now)


async def play_round(
    steps: Steps, record: Workflow, evidence: Evidence, locate: Locate, absent: Sequence[str], at_once: int
) -> Played:
    """`record` has the job to do. `absent` names the files that the model's copy lacks."""
    own = ledger.rename_files(record.ledger, evidence.renames)
    record = record.but(ledger=ledger.with_inherited(own, record.review_job.inherited))
    parts = await steps.offload(split, evidence.unseen, record.review_job.part_bytes)
    answers = await _Parts(steps, record, evidence, parts, absent).review(at_once)
    draft = await steps.offload(_merge, record, answers, locate)
    if draft.new_blockers and record.task:
        draft = await _align(steps, record, draft)
    draft = ledger.hold_unread(draft, record.ledger, evidence.self_hidden)
    review = Review(
        verdict="pass",
        summary="\n\n".join(dict.fromkeys(part.answer.summary for part in answers)),
        test_gaps=tuple(gap for part in answers for gap in part.answer.test_gaps),
        fingerprint=evidence.fingerprint,
    )
    return Played(
        draft,
        review,
        evidence.coverage,
        evidence.basis,
        (*evidence.guidance_for(parts[0]), *evidence.commit_messages),
    )


@dataclass
class _Parts:
    steps: Steps
    record: Workflow
    evidence: Evidence
    parts: Sequence[Part]
    absent: Sequence[str]

    async def review(self, at_once: int) -> list[PartAnswer]:
        """After a failure no more parts start, but those under way finish, since their answers are kept."""
        answers, failures, slots = dict[int, PartAnswer](), list[WorkflowError](), trio.Semaphore(at_once)
        async with trio.open_nursery() as nursery:

            async def review(index: int) -> None:
                try:
                    answers[index] = await self.steps.step(
                        f"part/{index}", PartAnswer, partial(self._ask, index)
                    )
                except WorkflowError as error:
                    failures.append(error)
                    if not self.steps.under_way.is_set() or error.kind in ("cannot_review", "superseded"):
                        nursery.cancel_scope.cancel()
                finally:
                    slots.release()

            for index in range(len(self.parts)):
                if index:  # nothing is paid for until the Reviewer's own thread is known to work
                    await self.steps.under_way.wait()
                await slots.acquire()
                if failures:
                    break
                nursery.start_soon(review, index)
        if failures:
            raise failures[0]
        return [answers[index] for index in range(len(self.parts))]

    async def _ask(self, index: int) -> PartAnswer:
        record, parts = self.record, self.parts
        label = f"Part {index + 1} of {len(parts)}" if len(parts) > 1 else ""
        self.steps.report(f"{label and label + ': '}Reviewing {counted(len(parts[index].paths), 'file')}.")
        prompt = partial(briefs.review, record, self.evidence, parts, index, self.absent)
        answered = await self.steps.ask(
            Ask("reviewer", ReviewAnswer, prompt, durable=index == 0, label=label)
        )
        answer = ledger.within(answered.answer, ledger.findings_for(record.ledger, parts, index))
        if answer.verdict == "cannot_review":
            raise WorkflowError("cannot_review", f"The Reviewer could not judge the change: {answer.summary}")
        if ledger.names_nothing(answer, record.ledger):
            raise WorkflowError(
                "cannot_review",
                f"The Reviewer requested changes but named none; review again. {answer.summary}",
            )
        return PartAnswer(answer=answer, thread_id=answered.thread_id)


def _merge(record: Workflow, answers: Sequence[PartAnswer], locate: Locate) -> Draft:
    reports = [
        report for part in answers for report in ledger.reports(part.answer, part.thread_id, record.root)
    ]
    places = locate(entry.file for entry in (*record.ledger.entries, *reports))
    return ledger.fold(record.ledger, [part.answer for part in answers], reports, places)


async def _align(steps: Steps, record: Workflow, draft: Draft) -> Draft:
    align = Ask("alignment", AlignmentAnswer, lambda _: briefs.alignment(record, draft))
    conflicts = (await _turn(steps, align, "Checking the new findings against the task.")).conflicts
    rulings: tuple[Ruling, ...] = ()
    if contested := ledger.contested(draft, conflicts):
        settle = Ask(
            "reconciliation", ReconciliationAnswer, lambda _: briefs.reconciliation(record, contested)
        )
        activity = f"Settling {counted(len(contested), 'finding')} that may conflict with the task."
        rulings = (await _turn(steps, settle, activity)).rulings
    return ledger.align(draft, conflicts, rulings)


async def _turn(steps: Steps, ask: Ask[A], activity: str) -> A:
    """A step that is one turn on a private thread."""

    async def work() -> A:
        steps.report(activity)
        return (await steps.ask(ask)).answer

    return await steps.step(ask.stage, ask.answer, work)
