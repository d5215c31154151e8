"""The work of a run: a plan, or one round of review, in a copy of the content that its job names."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

import trio
from pydantic import ConfigDict

from codex_workflow.engine.runtime.checking import run_checks
from codex_workflow.engine.runtime.journal import Journal
from codex_workflow.engine.runtime.pipeline import fitting_part_bytes, pin_subject, with_users_rules
from codex_workflow.engine.runtime.run import Run
from codex_workflow.engine.runtime.workplace import Workplace, borrow_copy, workplace_in
from codex_workflow.engine.sweeping import sweep_if_due
from codex_workflow.review import briefs
from codex_workflow.review.checks import enter_failure, with_checked_ledger
from codex_workflow.review.evidence import Evidence, gather, places_of
from codex_workflow.review.pinning import Request
from codex_workflow.review.restless import moved_in_round
from codex_workflow.review.round import Played, needs_own_thread, play_round, without_model
from codex_workflow.review.rules import with_added_secrets
from codex_workflow.review.sizing import SMALLEST_PART, parts_of
from codex_workflow.review.steps import Ask
from codex_workflow.workflow import jobs, plans
from codex_workflow.workflow.checks import ends_the_round
from codex_workflow.workflow.record import QuestionJob
from codex_workflow_protocol.answers import PlanAnswer, ReplyAnswer
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import SubmissionState

AMENDED_BY_PERSON = "a person has amended the task"
_DONE = "the verdict is in"


class _Reply(ReplyAnswer):
    model_config = ConfigDict(extra="ignore")  # the other fields of a plan or a review


async def make_plan(run: Run, instruction: str | None = None) -> None:
    services, baseline = run.services, run.record.work.baseline
    await _update_secrets(run, baseline)
    async with _journal(run, baseline, baseline, instruction) as (journal, _):
        record = run.record
        guidance = await services.offload(
            services.workspaces.guidance,
            record.root,
            baseline,
            baseline,
            (),
            run.settings.secrets,
            record.rules.guidance_names,
        )
        prompt = partial(briefs.plan, record, guidance)
        answered = await journal.ask(Ask("planner", PlanAnswer, prompt, durable=True, flaw_in=plans.flaw_in))
        used = tuple(guide.path for guide in guidance)
        by_person = record.task.amendments and record.task.amendments[-1].by == "person"
        run.conclude(
            lambda r: plans.apply_plan(r.but(guidance=used), answered.answer, answered.cut_short),
            AMENDED_BY_PERSON if by_person and answered.answer.status != "needs_input" else None,
        )


async def make_answer(run: Run) -> None:
    """Answer a question. The model sees what it planned or reviewed, even if the files have changed."""
    record, job = run.record, run.record.job
    assert isinstance(job, QuestionJob)
    baseline = content = record.work.baseline
    if job.asked == "reviewer" and record.fingerprint:
        baseline, content = record.verdict.basis.baseline, record.fingerprint
    await _update_secrets(run, content)
    async with _journal(run, baseline, content, None) as (journal, _):
        prompt = partial(briefs.question, run.record, job.question)
        model = run.record.thread_of(job.asked).stand_in
        ask = Ask(job.asked, _Reply, prompt, durable=True, model=model, flaw_in=_if_blank, aside=True)
        reply = (await journal.ask(ask)).answer
        run.conclude(lambda record: record.but(job=None, answer=reply.answer), None)


def _if_blank(reply: _Reply) -> str | None:
    return None if reply.answer.strip() else "answer is empty"


async def _update_secrets(run: Run, content: str) -> None:
    """Add to the workflow's rules any files that have become secret since the job was asked for."""
    services, record = run.services, run.record
    with run.startup_limit():
        record = await with_users_rules(services, record, record.root)
    record = await services.offload(with_added_secrets, services.workspaces, record, record.root, content)
    if record.rules != run.record.rules:
        run.write(lambda stored: stored.but(rules=record.rules))


async def make_review(run: Run, instruction: str | None = None, evidence: Evidence | None = None) -> None:
    """`evidence` is what the request has just gathered, if the job is new."""
    services, job = run.services, run.record.review_job
    evidence = evidence or await _evidence(run)
    evidence = replace(evidence, checks=await run_checks(run, evidence.basis.baseline))
    checked = with_checked_ledger(run.record, evidence)
    # A failed check can end the round before a model is asked. A report goes on, since it has no next round.
    if ends_the_round(checked.ledger, evidence.checks) and not checked.work.report_only:
        run.begin()
        run.conclude(partial(enter_failure, evidence=evidence, now=services.store.now()), _DONE)
    elif job.needs_model:
        async with _journal(run, evidence.basis.baseline, job.fingerprint, instruction) as (
            journal,
            workplace,
        ):
            played = await _play_to_fit(run, journal, workplace, evidence)
            restless = await services.offload(
                moved_in_round, services.workspaces, services.settings, run.record, job.fingerprint
            )
            run.conclude(
                lambda r: played.enter(r.with_allowance(restless=restless), services.store.now()), _DONE
            )
    else:
        run.begin()
        run.conclude(partial(without_model(checked, evidence).enter, now=services.store.now()), _DONE)
    with suppress(WorkflowError):  # the next review tries again
        await sweep_if_due(services, run.record.site.repository)


async def _evidence(run: Run) -> Evidence:
    services, job = run.services, run.record.review_job
    return await services.offload(
        gather, services.workspaces, services.settings, run.record, job.fingerprint, job.start
    )


async def _play_to_fit(run: Run, journal: Journal, workplace: Workplace, evidence: Evidence) -> Played:
    """Play the round, and start it again on a new thread whenever the model's context overflows.

    If the thread had no earlier round, the diff itself was too large, so each part of the diff is halved too.
    """
    services, settings = run.services, run.settings
    # The thread has been replaced since the evidence was gathered, so it needs the whole change.
    if evidence.start and not run.record.review_job.start:
        evidence = replace(await _evidence(run), checks=evidence.checks)
    if not run.record.review_job.begun:  # afterwards, a new size would not match the stored steps
        size = await fitting_part_bytes(services, run.record, evidence)
        if size != run.record.review_job.part_bytes:
            run.write(lambda record: record.with_job(part_bytes=size))
    while True:
        record = with_checked_ledger(run.record, evidence)
        parts = await services.offload(
            parts_of, evidence.unseen, record.review_job.part_bytes, settings.max_parts
        )
        locate = partial(places_of, services.workspaces, record.root, evidence, settings.secrets)
        try:
            return await play_round(
                journal, record, evidence, parts, locate, workplace.copy, settings.parallel_parts
            )
        except WorkflowError as error:
            half = max(len(part.patch.encode()) for part in parts) // 2
            had_rounds = record.reviewer.has_read
            if error.kind != "context_exceeded" or not (had_rounds or half >= SMALLEST_PART):
                raise
        run.report("That did not fit the model's context; going on with less at a time.")
        run.write(partial(jobs.after_overflow, part_bytes=None if had_rounds else half))
        evidence = replace(await _evidence(run), checks=evidence.checks)


async def resume_review(run: Run, instruction: str | None = None) -> None:
    """Resume a review.

    If tokens may have been spent on the round, finish it on its pinned content. Otherwise review the content
    as it is now.
    """
    services, job = run.services, run.record.review_job
    await _update_secrets(run, job.fingerprint)
    record, patterns = run.record, run.settings.secret_patterns
    same_secrets = job.secret_patterns is None or {*job.secret_patterns} == {*patterns}
    crashed = job.begun and record.error is None  # its thread may hold an answer that we never stored
    place = await services.offload(services.workspaces.place, record.root)
    is_elsewhere = not record.lane and record.site.branch != place.branch
    evidence = None
    is_worth_finishing = same_secrets and (jobs.has_answers(job) or crashed)
    if not (is_elsewhere or is_worth_finishing):
        again = jobs.restart(record).review_job
        step, pinned, evidence = await services.offload(
            pin_subject, services, record, Request(place, record.work.selection, again)
        )
        if step in ("repeat", "person"):
            state: SubmissionState | None = "applied" if job.background else None
            run.conclude(
                lambda r: pinned.but(revision=r.revision, submission_state=state), "the verdict stands"
            )
            return
        if step != "join":
            run.write(lambda stored: pinned.but(revision=stored.revision))
    elif not same_secrets:
        run.write(lambda stored: jobs.restart(stored).with_job(secret_patterns=patterns))
    await make_review(run, instruction, evidence)


@asynccontextmanager
async def _journal(
    run: Run, baseline: str, content: str, instruction: str | None
) -> AsyncIterator[tuple[Journal, Workplace]]:
    """Borrow a copy and prepare the sandbox for a job's model turns.

    Every turn runs in the nursery, so all have ended before the copy is given back.
    """
    services = run.services
    services.codex.warm()
    async with borrow_copy(services, run.record.root, baseline, content, run.settings.secrets) as copy:
        with run.startup_limit():
            before = run.record.work.start.commit or run.record.work.selection.first
            workplace = await workplace_in(services, copy, run.settings.secrets, before)
            thread = run.record.thread_of(run.role)
            cannot_read = workplace.access == "read" and thread.thread_id and not thread.has_tools
            if cannot_read and needs_own_thread(run.record):
                why = "because Codex's sandbox does not work here, and it had no other way to read"
                run.write(lambda record: jobs.replace_thread(record, why))
            async with trio.open_nursery() as children:
                yield Journal(run, workplace, children, instruction), workplace
