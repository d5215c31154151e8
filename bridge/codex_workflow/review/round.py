"""One round of review, in these stages:

1. The Reviewers read the change, and their findings are merged.
2. Verification: in a thorough review, a blocker that only one Reviewer raised is checked.
3. Alignment: new blockers are compared with the task, to find those that ask for something outside it.
4. Reconciliation: a severe blocker of that kind gets another look, which upholds or withdraws it.

Each model turn is a step, so a round that is played again pays only for those that are missing.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from codex_workflow.review import briefs, merge
from codex_workflow.review.evidence import Evidence
from codex_workflow.review.merge import Report
from codex_workflow.review.reviewers import PartAnswer, Reviewers, step_key
from codex_workflow.review.steps import A, Ask, Steps
from codex_workflow.workflow import ledger, verdicts
from codex_workflow.workflow.amendments import reopened_for_a_person
from codex_workflow.workflow.changes import DiffPart
from codex_workflow.workflow.flags import with_flags
from codex_workflow.workflow.ledger import Draft
from codex_workflow.workflow.places import Places
from codex_workflow.workflow.record import Entry, Workflow
from codex_workflow.workflow.text import counted, listed
from codex_workflow.workspace.copy.slot import Copy
from codex_workflow_protocol.answers import (
    AlignmentAnswer,
    ReconciliationAnswer,
    Ruling,
    VerificationAnswer,
)
from codex_workflow_protocol.views import Review

Locate = Callable[[Iterable[str | None]], Places]  # reads these files of the content, in a worker thread
_MAX_VERIFIED_DIFF = 30_000  # characters; past that, the verifying turn fetches what it needs


def needs_own_thread(record: Workflow) -> bool:
    """Whether the job still needs its role's durable thread. A review needs it only for its first share."""
    return record.job is not None and step_key(0, 0) not in record.job.steps


@dataclass(frozen=True)
class Played:
    draft: Draft
    review: Review
    evidence: Evidence
    told: tuple[str, ...] = ()  # what the Reviewer's thread need not be sent again: see `RoleThread.guided`
    notices: tuple[str, ...] = ()

    def enter(self, record: Workflow, now: float) -> Workflow:
        """The record with this round's verdict."""
        thread, job, evidence, draft = record.reviewer, record.review_job, self.evidence, self.draft
        verdict = evidence.verdict(record, now).but(quick=job.quick, partial=job.partial)
        if self.review.by == "reviewer":
            record, draft = reopened_for_a_person(record, draft, evidence.fingerprint)
            guided = tuple(dict.fromkeys([*thread.guided, *self.told]))
            record = record.with_thread("reviewer", has_read=True, seen_key=thread.last_key, guided=guided)
            record = record.but(guidance=tuple(guide.path for guide in evidence.guidance))
            verdict = verdict.but(**job.depth._asdict())
        return verdicts.apply_round(record.with_notices(*self.notices), draft, self.review, verdict)


def without_model(record: Workflow, evidence: Evidence) -> Played:
    if evidence.coverage.reviewed:
        summary = "Earlier reviews have read all of this change, so no model was asked."
    elif evidence.changes:
        summary = "Nothing in this change can be read, so no model was asked."
    else:
        summary = "This merge adds nothing to the commits that it joins, so no model was asked."
    review = Review(
        verdict="pass", summary=summary, test_gaps=(), fingerprint=evidence.fingerprint, by="code"
    )
    return Played(with_flags(Draft(record.ledger, ()), record.ledger, evidence.changes, ()), review, evidence)


def with_files_renamed(record: Workflow, evidence: Evidence) -> Workflow:
    return record.but(ledger=ledger.rename_files(record.ledger, evidence.renames))


async def play_round(
    steps: Steps,
    record: Workflow,
    evidence: Evidence,
    parts: Sequence[DiffPart],
    locate: Locate,
    copy: Copy,
    at_once: int,
) -> Played:
    """Plays the round that `record.review_job` asks for."""
    record = with_files_renamed(record, evidence)
    by_reviewer = await Reviewers(steps, record, evidence, parts, copy).review(at_once)
    answers = [part for parts in by_reviewer for part in parts]
    places, reports = await steps.offload(_located, record, evidence, by_reviewer, locate)
    entries = await _verified(steps, record, evidence, merge.merged(reports))
    draft = await steps.offload(
        ledger.fold, record.ledger, [part.answer for part in answers], entries, places
    )
    if draft.new_blockers and (record.task.text or record.task.amendments):
        draft = await _align(steps, record, draft)
    draft = with_flags(draft, record.ledger, evidence.changes, record.review_job.disputes)
    gaps = dict.fromkeys(gap for part in answers for gap in part.answer.test_gaps if gap.strip())
    in_ledger = {entry.title for entry in draft.ledger.entries if entry.kind == "test_gap"}
    review = Review(
        verdict="pass",
        summary="\n\n".join(dict.fromkeys(part.answer.summary for part in answers)),
        test_gaps=tuple(gap for gap in gaps if gap not in in_ledger),
        fingerprint=evidence.fingerprint,
    )
    told = (
        *(guide.path for guide in evidence.guidance_for(parts[0])),
        *evidence.commit_messages,
        *(waiver.key for waiver in record.review_job.earlier_waivers if waiver.file in parts[0].paths),
    )
    return Played(draft, review, evidence, told, tuple(_notices(record, evidence, answers)))


def _notices(record: Workflow, evidence: Evidence, answers: Sequence[PartAnswer]) -> Iterator[str]:
    number, found = len(record.rounds) + 1, (each for part in answers for each in part.answer.findings)
    if record.review_job.block_at == "high" and any(f.blocking and f.severity == "medium" for f in found):
        yield f"In round {number} a medium finding would have blocked, but `block_at` is high."
    for budget in filter(None, (part.cut_short for part in answers)):
        yield f"In round {number} the Reviewer had to answer early: it reached its budget of {budget}."
    if garbled := [change.path for change in evidence.unseen if change.garbled]:
        yield (
            f"The encoding of {listed(garbled, 5)} is not UTF-8 and is not declared, so the Reviewer saw "
            "escapes for its non-ASCII text. Declare it in the file, or as `encoding` in .gitattributes."
        )


def _located(
    record: Workflow, evidence: Evidence, by_reviewer: Sequence[Sequence[PartAnswer]], locate: Locate
) -> tuple[Places, list[list[Entry]]]:
    has_demands = bool(record.task.text or record.task.amendments or evidence.guidance)
    block_at = record.review_job.block_at

    def entries_of(part: PartAnswer) -> Iterator[Entry]:
        defects = ledger.defects(part.answer, part.reproductions, record.root, block_at)
        gaps = ledger.blocking_gaps(part.answer, has_demands, block_at)
        return (entry.but(thread_id=part.thread_id) for entry in (*defects, *gaps))

    reports = [[entry for part in parts for entry in entries_of(part)] for parts in by_reviewer]
    places = locate(entry.file for entries in (record.ledger.entries, *reports) for entry in entries)
    return places, [[places.locate(entry) for entry in entries] for entries in reports]


async def _verified(
    steps: Steps, record: Workflow, evidence: Evidence, reports: Sequence[Report]
) -> list[Entry]:
    lone = [report for report in reports if report.is_lone_blocker]
    if not (lone and record.review_job.reviewers):
        return [report.entry for report in reports]
    files = {report.entry.file for report in lone}
    diff = "".join(change.patch for change in evidence.changes if change.path in files)
    shown = diff if len(diff) <= min(_MAX_VERIFIED_DIFF, record.review_job.part_bytes) else ""
    ask = Ask(
        "verification",
        VerificationAnswer,
        lambda _: briefs.verification(record, merge.labelled(reports), shown),
    )
    answer = await _turn(
        steps, ask, f"Verifying {counted(len(lone), 'finding')} that only one Reviewer raised."
    )
    return merge.verified(reports, answer.rulings)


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
