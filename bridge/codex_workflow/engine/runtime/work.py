"""The work of a run: a plan, or one round of review, in a copy of the content that its job names."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

import trio

from codex_workflow.engine.runtime.checking import run_checks
from codex_workflow.engine.runtime.fitting import fitting_part_bytes, with_codex_settings
from codex_workflow.engine.runtime.journal import Journal
from codex_workflow.engine.runtime.run import Run
from codex_workflow.engine.runtime.workplace import Workplace, borrow_copy, workplace_in
from codex_workflow.engine.services import Services
from codex_workflow.engine.sweeping import sweep_if_due
from codex_workflow.review import briefs
from codex_workflow.review.checks import enter_failure, with_checked_ledger
from codex_workflow.review.evidence import Evidence, gather, places_of
from codex_workflow.review.pinning import PINNED_FIELDS, Pinned, Request, is_same_round, pin
from codex_workflow.review.restless import moved_in_round
from codex_workflow.review.round import Played, needs_model, needs_own_thread, play_round, without_model
from codex_workflow.review.rules import job_secrets, with_added_secrets
from codex_workflow.review.sizing import SMALLEST_PART, parts_of
from codex_workflow.review.steps import Ask
from codex_workflow.workflow import jobs, plans, verdicts
from codex_workflow.workflow.continuation import Place
from codex_workflow.workflow.passes import basis_of
from codex_workflow.workflow.record import QuestionJob, Selection, Workflow
from codex_workflow_protocol.answers import PlanAnswer, ReplyAnswer
from codex_workflow_protocol.errors import WorkflowError

AMENDED_BY_PERSON = "a person has amended the task"
_DONE = "the verdict is in"


async def make_plan(run: Run, instruction: str | None = None) -> None:
    services, baseline = run.services, run.record.baseline
    await _heed_secrets(run, baseline)
    async with _journal(run, baseline, baseline, instruction) as (journal, _):
        record = run.record
        guidance = await services.offload(
            services.workspaces.guidance,
            record.root,
            baseline,
            baseline,
            (),
            run.settings.secrets,
            record.guidance_names,
        )
        prompt = partial(briefs.plan, record, guidance)
        answered = await journal.ask(Ask("planner", PlanAnswer, prompt, durable=True, flaw_in=plans.flaw_in))
        used = tuple(guide.path for guide in guidance)
        by_person = record.amendments and record.amendments[-1].by == "person"
        run.conclude(
            lambda r: plans.apply_plan(r.but(guidance=used), answered.answer, answered.cut_short),
            AMENDED_BY_PERSON if by_person and answered.answer.status != "needs_input" else None,
        )


async def make_answer(run: Run) -> None:
    """The model looks at what it planned or reviewed, whatever the files are now."""
    record, job = run.record, run.record.job
    assert isinstance(job, QuestionJob)
    baseline = content = record.baseline
    if job.asked == "reviewer" and record.fingerprint:
        baseline, content = basis_of(record).baseline, record.fingerprint
    await _heed_secrets(run, content)
    async with _journal(run, baseline, content, None) as (journal, _):
        prompt = partial(briefs.question, run.record, job.question)
        model = run.record.thread_of(job.asked).stand_in
        ask = Ask(job.asked, ReplyAnswer, prompt, durable=True, model=model, flaw_in=_if_blank, aside=True)
        reply = (await journal.ask(ask)).answer
        run.conclude(lambda record: record.but(job=None, answer=reply.answer), None)


def _if_blank(reply: ReplyAnswer) -> str | None:
    return None if reply.answer.strip() else "answer is empty"


async def _heed_secrets(run: Run, content: str) -> None:
    """Take up the secret patterns added since the last round, for a job that pins no content itself."""
    present = await run.services.offload(with_added_secrets, run.services.workspaces, run.record, content)
    if present != run.record:
        run.write(partial(_brought_up_to, present))
    await _heed_codex(run, content)


async def pin_round(
    services: Services,
    record: Workflow,
    place: Place,
    selection: Selection,
    asks_anew: bool,
    max_parts: int | None = None,
) -> Pinned:
    request = Request(place, selection, asks_anew, services.store.records.sharing_findings(place), max_parts)
    return await services.offload(pin, services.workspaces, services.settings, record, request)


async def make_review(run: Run, instruction: str | None = None) -> None:
    services, workspaces, content = run.services, run.services.workspaces, run.record.review_job.fingerprint
    evidence = await _evidence(run)
    if (run.settings.checks or needs_model(run.record, evidence)) and await _heed_codex(run, content):
        evidence = await _evidence(run)
    evidence = replace(evidence, checks=await run_checks(run, evidence.basis.baseline))
    checked = with_checked_ledger(run.record, evidence)
    if checked.ledger.failed_checks and not checked.report_only:  # a report has no next round to be read in
        run.begin()
        run.conclude(partial(enter_failure, evidence=evidence, now=services.store.now()), _DONE)
    elif needs_model(checked, evidence):
        async with _journal(run, evidence.basis.baseline, content, instruction) as (journal, workplace):
            played = await _play_to_fit(run, journal, workplace, evidence)
            restless = await services.offload(moved_in_round, workspaces, run.record, content)
            run.conclude(
                lambda record: played.enter(record.but(restless=restless), services.store.now()), _DONE
            )
    else:
        run.begin()
        run.conclude(partial(without_model(checked, evidence).enter, now=services.store.now()), _DONE)
    with suppress(WorkflowError):  # the next review tries again
        await sweep_if_due(services, run.record.repository or run.record.root)


async def _evidence(run: Run) -> Evidence:
    services, content = run.services, run.record.review_job.fingerprint
    return await services.offload(gather, services.workspaces, services.settings, run.record, content)


async def _heed_codex(run: Run, content: str) -> bool:
    """Take up the user's denied files and names for guidance from Codex. True if they have changed."""
    with run.startup_lease():
        present = await with_codex_settings(run.services, run.record, content)
    if present.under_policy != run.record.under_policy:
        run.write(lambda record: record.but(under_policy=present.under_policy))
    if (present.denied, present.guidance_names) == (run.record.denied, run.record.guidance_names):
        return False
    heeded = {"denied": present.denied, "guidance_names": present.guidance_names}
    run.write(lambda record: jobs.restart(record.but(**heeded)))
    return True


async def _play_to_fit(run: Run, journal: Journal, workplace: Workplace, evidence: Evidence) -> Played:
    """Play the round, and start it again on a new thread whenever the model's context overflows.

    If the thread held no earlier round, the diff itself was too large, so the parts are halved too.
    """
    services, settings = run.services, run.settings
    if run.record.review_job.lacks_generated and any(change.generated for change in evidence.unseen):
        run.write(lambda record: jobs.restart(record).with_job(lacks_generated=False))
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
            had_rounds = record.reviewer.seen is not None
            if error.kind != "context_exceeded" or not (had_rounds or half >= SMALLEST_PART):
                raise
        run.report("That did not fit the model's context; going on with less at a time.")
        run.write(partial(jobs.after_overflow, part_bytes=None if had_rounds else half))
        evidence = replace(await _evidence(run), checks=evidence.checks)


async def resume_review(run: Run, instruction: str | None = None) -> None:
    """Finish the round if some of it may have been paid for. Otherwise, review the content as it is now."""
    services, record, job = run.services, run.record, run.record.review_job
    present = await services.offload(with_added_secrets, services.workspaces, record, job.fingerprint)
    same_secrets = job.secret_patterns in (None, job_secrets(services.settings, present))
    crashed = job.begun and record.error is None  # its thread may hold an answer that we never stored
    place = await services.offload(services.workspaces.place, record.root)
    parked_elsewhere = not record.lane and record.branch not in (None, place.branch)
    if parked_elsewhere and not same_secrets:
        patterns = job_secrets(services.settings, present)
        run.write(lambda record: jobs.repin(record, job.fingerprint, patterns, job.inherited))
    elif not (parked_elsewhere or (same_secrets and (jobs.has_answers(job) or crashed))):
        deeper = job.depth.exceeds(record.depth)
        asks_anew = job.insists or deeper or verdicts.has_new_dispute(record, job.disputes)
        present, content, is_repeat, inherited, _, checks_only = await pin_round(
            services, record, place, record.selection, asks_anew
        )
        if is_repeat and content != job.fingerprint:  # the files are back to what the last verdict was about
            run.conclude(partial(_repeated, present), "the verdict stands")
            return
        if not (same_secrets and is_same_round(record, present, content)):
            patterns = job_secrets(services.settings, present)
            run.write(
                lambda record: jobs.repin(
                    _brought_up_to(present, record), content, patterns, inherited, checks_only
                )
            )
    if present.rules != run.record.rules:
        run.write(partial(_brought_up_to, present))
    await make_review(run, instruction)


def _brought_up_to(present: Workflow, record: Workflow) -> Workflow:
    return record.but(**{name: getattr(present, name) for name in PINNED_FIELDS})


def _repeated(present: Workflow, record: Workflow) -> Workflow:
    return verdicts.repeat(jobs.submission(_brought_up_to(present, record), "applied"), counted=False)


@asynccontextmanager
async def _journal(
    run: Run, baseline: str, content: str, instruction: str | None
) -> AsyncIterator[tuple[Journal, Workplace]]:
    """The nursery owns every child session and auxiliary turn, and the copy outlasts them all."""
    services = run.services
    services.codex.warm()
    async with borrow_copy(services, run.record.root, baseline, content, run.settings.secrets) as copy:
        with run.startup_lease():
            workplace = await workplace_in(services, copy)
            thread = run.record.thread_of(run.role)
            blind = workplace.access == "read" and thread.thread_id and not thread.has_tools
            if blind and needs_own_thread(run.record):
                why = "because Codex's sandbox does not work here, and it had no other way to read"
                run.write(lambda record: jobs.replace_thread(record, why))
            async with trio.open_nursery() as children:
                yield Journal(run, workplace, children, instruction), workplace
