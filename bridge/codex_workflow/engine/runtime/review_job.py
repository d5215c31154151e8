"""The work of a Reviewer run: the parts of the diff, alignment, reconciliation, and the verdict.

Each step's answer is stored in the job before the next step, so `resume` repeats only the one that failed.
"""

from dataclasses import dataclass

import trio

from codex_workflow.engine.runtime.conversation import Ask, consult
from codex_workflow.engine.runtime.run import Run
from codex_workflow.review import briefs
from codex_workflow.review.evidence import Evidence, gather, omissions, places_of
from codex_workflow.workflow import jobs, ledger, verdicts
from codex_workflow.workflow.changes import Part
from codex_workflow.workflow.decisions import content_moved
from codex_workflow.workflow.ledger import Draft
from codex_workflow.workflow.record import PartAnswer, Workflow
from codex_workflow.workflow.text import counted
from codex_workflow.workspace.diff.parts import split
from codex_workflow_protocol.answers import AlignmentAnswer, ReconciliationAnswer, ReviewAnswer, Ruling
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Review


async def make_review(
    run: Run, children: trio.Nursery, *, evidence: Evidence | None = None, instruction: str | None = None
) -> None:
    """`evidence` comes with a job that was only just queued. An older job looks at the files again."""
    if not (evidence := evidence or await _look_again(run)):
        return
    parts = await run.services.offload(split, evidence.unseen, run.record.review_job.part_bytes)
    await _Round(run, children, evidence, parts, instruction).play()


async def _look_again(run: Run) -> Evidence | None:
    """None if the files are back to what the last verdict was about, which then stands."""
    services, secrets = run.services, run.settings.secrets
    fingerprint = await services.offload(services.workspaces.snapshot, run.record.root, secrets)
    job = run.record.review_job
    if fingerprint != job.fingerprint and verdicts.is_repeat(run.record, fingerprint, job.disputes):
        run.conclude(
            lambda record: verdicts.repeat(jobs.submission(record, "applied"), counted=False),
            "the verdict stands",
        )
        return None
    evidence = await services.offload(gather, services.workspaces, run.record, fingerprint, secrets)
    if fingerprint != job.fingerprint:
        run.write(lambda record: jobs.restart(record, fingerprint))
    return evidence


@dataclass
class _Round:
    run: Run
    children: trio.Nursery
    evidence: Evidence
    parts: list[Part]
    instruction: str | None
    failure: WorkflowError | None = None

    async def play(self) -> None:
        await self._review_parts()
        kept = self.run.record.review_job.answers
        answers = [kept[index] for index in range(len(self.parts))]
        draft = await self._fold(answers)
        await self._check_fresh()
        if draft.new_blockers and self.run.record.task:
            draft = await self._align(draft)
            await self._check_fresh()
        review = Review(
            verdict="pass",
            summary="\n\n".join(dict.fromkeys(part.answer.summary for part in answers)),
            test_gaps=tuple(gap for part in answers for gap in part.answer.test_gaps),
            fingerprint=self.evidence.fingerprint,
        )
        self.run.conclude(lambda record: self._apply(record, draft, review), "the verdict is in")

    def _apply(self, record: Workflow, draft: Draft, review: Review) -> Workflow:
        guided = tuple(dict.fromkeys([*record.reviewer.guided, *self.evidence.guidance_for(self.parts[0])]))
        record = record.with_thread(
            "reviewer", seen=review.fingerprint, seen_key=record.reviewer.last_key, guided=guided
        )
        return verdicts.apply_round(
            record, draft, review, self.evidence.coverage, self.run.services.store.now()
        )

    async def _review_parts(self) -> None:
        """After a failure no more parts start, but those under way finish, since their answers are kept."""
        run = self.run
        todo = [index for index in range(len(self.parts)) if index not in run.record.review_job.answers]
        slots = trio.Semaphore(run.settings.parallel_parts)
        if 0 not in todo:
            run.begin()
        async with trio.open_nursery() as nursery:

            async def review(index: int) -> None:
                try:
                    await self._review_part(index)
                except WorkflowError as error:
                    self.failure = self.failure or error
                    if not run.begun.is_set() or error.kind in ("cannot_review", "superseded"):
                        nursery.cancel_scope.cancel()
                finally:
                    slots.release()

            for index in todo:
                if index:
                    await run.begun.wait()
                await slots.acquire()
                if self.failure:
                    break
                nursery.start_soon(review, index)
        if self.failure:
            raise self.failure

    async def _review_part(self, index: int) -> None:
        run, evidence, count = self.run, self.evidence, len(self.parts)
        label = f"Part {index + 1} of {count}" if count > 1 else ""
        run.report(f"{label and label + ': '}Reviewing {counted(len(self.parts[index].paths), 'file')}.")

        earlier = ledger.rename_files(run.record.ledger, evidence.renames)

        def prompt(briefed: bool) -> str:
            record, guidance = run.record.but(ledger=earlier), evidence.guidance_for(self.parts[index])
            return briefs.review(record, self.parts, index, omissions(evidence.unseen), guidance, briefed)

        ask = Ask(
            "reviewer", ReviewAnswer, prompt, seated=index == 0, instruction=self.instruction, label=label
        )
        answered = await consult(run, self.children, ask)
        answer = ledger.within(answered.answer, ledger.findings_for(earlier, self.parts, index))
        if answer.verdict == "cannot_review":
            raise WorkflowError("cannot_review", f"The Reviewer could not judge the change: {answer.summary}")
        if ledger.names_nothing(answer, run.record.ledger):
            raise WorkflowError(
                "cannot_review",
                f"The Reviewer requested changes but named none; review again. {answer.summary}",
            )
        part = PartAnswer(answer=answer, thread_id=answered.thread_id)
        run.write(lambda record: record.with_job(answers=record.review_job.answers | {index: part}))

    async def _fold(self, answers: list[PartAnswer]) -> Draft:
        run, services = self.run, self.run.services
        earlier = ledger.rename_files(run.record.ledger, self.evidence.renames)
        reports = [report for part in answers for report in ledger.reports(part, run.record.root)]
        files = [entry.file for entry in (*earlier.entries, *reports)]

        def fold() -> Draft:
            places = places_of(
                services.workspaces, run.record.root, self.evidence, files, run.settings.secrets
            )
            return ledger.fold(earlier, [part.answer for part in answers], reports, places)

        return await services.offload(fold)

    async def _align(self, draft: Draft) -> Draft:
        run = self.run
        conflicts = run.record.review_job.conflicts
        if conflicts is None:
            run.report("Checking the new findings against the task.")
            align = Ask(
                "alignment", AlignmentAnswer, lambda _: briefs.alignment(run.record, draft), seated=False
            )
            conflicts = (await consult(run, self.children, align)).answer.conflicts
            run.write(lambda record: record.with_job(conflicts=conflicts))
        rulings: tuple[Ruling, ...] = ()
        if contested := ledger.contested(draft, conflicts):
            run.report(f"Settling {counted(len(contested), 'finding')} that may conflict with the task.")
            brief = briefs.reconciliation(run.record, contested)
            settle = Ask("reconciliation", ReconciliationAnswer, lambda _: brief, seated=False)
            rulings = (await consult(run, self.children, settle)).answer.rulings
        return ledger.align(draft, conflicts, rulings)

    async def _check_fresh(self) -> None:
        services = self.run.services
        now = await services.offload(services.workspaces.fingerprint, self.run.record.root)
        if now != self.evidence.fingerprint:
            raise content_moved()
