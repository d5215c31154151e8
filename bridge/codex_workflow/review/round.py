"""One round of review: the parts of the diff, their merging, alignment and reconciliation.

Each model turn is a step, so a round that is played again pays only for those that are missing.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import trio

from codex_workflow.review import briefs
from codex_workflow.review.evidence import Evidence
from codex_workflow.review.steps import A, Ask, Steps
from codex_workflow.workflow import ledger, verdicts
from codex_workflow.workflow.changes import Part
from codex_workflow.workflow.flags import with_flags
from codex_workflow.workflow.ledger import Draft
from codex_workflow.workflow.passes import basis_of
from codex_workflow.workflow.places import Places
from codex_workflow.workflow.record import Workflow
from codex_workflow.workflow.text import counted, listed
from codex_workflow_protocol.answers import AlignmentAnswer, ReconciliationAnswer, ReviewAnswer, Ruling
from codex_workflow_protocol.base import Model
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Review

Locate = Callable[[Iterable[str | None]], Places]  # reads these files of the content; it blocks


def needs_own_thread(record: Workflow) -> bool:
    """Whether the job still has a question for its role's durable thread, as a plan or a first part is."""
    return record.job is not None and "part/0" not in record.job.steps


class PartAnswer(Model):
    answer: ReviewAnswer
    thread_id: str
    cut_short: str | None = None


@dataclass(frozen=True)
class Played:
    draft: Draft
    review: Review
    evidence: Evidence
    told: tuple[str, ...] = ()  # the guidance files and commit messages that the Reviewer's thread now has
    notices: tuple[str, ...] = ()

    def enter(self, record: Workflow, now: float) -> Workflow:
        """The record with this round's verdict."""
        thread, evidence = record.reviewer, self.evidence
        if self.review.by == "reviewer":
            guided = tuple(dict.fromkeys([*thread.guided, *self.told]))
            record = record.with_thread(
                "reviewer", seen=evidence.fingerprint, seen_key=thread.last_key, guided=guided
            )
            record = record.but(guidance=tuple(guide.path for guide in evidence.guidance))
        elif evidence.basis.baseline != basis_of(record).baseline:  # `seen` goes with that baseline
            record = record.with_thread("reviewer", seen=None)
        record = record.but(notices=tuple(dict.fromkeys([*record.notices, *self.notices])))
        return verdicts.apply_round(record, self.draft, self.review, evidence.coverage, evidence.basis, now)


def needs_model(record: Workflow, evidence: Evidence) -> bool:
    """Whether the job has text to be read, or a question that only the Reviewer can settle."""
    job, book = record.review_job, record.ledger
    is_open = any(entry.blocking and not entry.is_flag for entry in book.open) or any(
        criterion.status in ("unchecked", "unmet") for criterion in book.criteria
    )
    disputed = any(entry.kind != "unread" and entry.id in job.disputes for entry in book.open)
    read_again = (job.insists or evidence.from_base) and any(change.patch for change in evidence.changes)
    return bool(is_open or disputed or job.inherited or read_again or any(c.patch for c in evidence.unseen))


def without_model(record: Workflow, evidence: Evidence) -> Played:
    what = "Nothing new in this change" if evidence.coverage.reviewed else "Nothing in this change"
    summary = f"{what} can be read, so no model was asked."
    review = Review(
        verdict="pass", summary=summary, test_gaps=(), fingerprint=evidence.fingerprint, by="code"
    )
    return Played(with_flags(Draft(record.ledger, ()), record.ledger, evidence.changes, ()), review, evidence)


def with_findings_due(record: Workflow, evidence: Evidence) -> Workflow:
    """With the ledger as the round is to see it."""
    own = ledger.rename_files(record.ledger, evidence.renames)
    return record.but(ledger=ledger.with_inherited(own, record.review_job.inherited))


async def play_round(
    steps: Steps,
    record: Workflow,
    evidence: Evidence,
    parts: Sequence[Part],
    locate: Locate,
    gaps: briefs.Gaps,
    at_once: int,
) -> Played:
    """`record` has the job to do."""
    record = with_findings_due(record, evidence)
    answers = await _Parts(steps, record, evidence, parts, gaps).review(at_once)
    draft = await steps.offload(_merge, record, answers, locate)
    if draft.new_blockers and record.task:
        draft = await _align(steps, record, draft)
    draft = with_flags(draft, record.ledger, evidence.changes, record.review_job.disputes)
    review = Review(
        verdict="pass",
        summary="\n\n".join(dict.fromkeys(part.answer.summary for part in answers)),
        test_gaps=tuple(gap for part in answers for gap in part.answer.test_gaps),
        fingerprint=evidence.fingerprint,
    )
    told = (*(guide.path for guide in evidence.guidance_for(parts[0])), *evidence.commit_messages)
    return Played(draft, review, evidence, told, tuple(_notices(len(record.rounds) + 1, evidence, answers)))


def _notices(number: int, evidence: Evidence, answers: Sequence[PartAnswer]) -> Iterator[str]:
    for budget in filter(None, (part.cut_short for part in answers)):
        yield f"In round {number} the Reviewer had to answer early: it reached its budget of {budget}."
    if garbled := [change.path for change in evidence.unseen if change.garbled]:
        yield (
            f"The encoding of {listed(garbled, 5)} is not UTF-8 and is not declared, so the Reviewer saw "
            "escapes for its non-ASCII text. Declare it in the file, or as `encoding` in .gitattributes."
        )


@dataclass
class _Parts:
    steps: Steps
    record: Workflow
    evidence: Evidence
    parts: Sequence[Part]
    gaps: briefs.Gaps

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
        prompt = partial(briefs.review, record, self.evidence, parts, index, self.gaps)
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
        return PartAnswer(answer=answer, thread_id=answered.thread_id, cut_short=answered.cut_short)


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
