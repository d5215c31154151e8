"""The work of a run: a plan, or one round of review, in a copy of the content that its job names."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import trio

from codex_workflow.engine.runtime.journal import Journal
from codex_workflow.engine.runtime.run import Run
from codex_workflow.engine.runtime.workplace import Workplace, borrow_copy, workplace_in
from codex_workflow.engine.sweeping import sweep_if_due
from codex_workflow.review import briefs
from codex_workflow.review.evidence import gather, places_of
from codex_workflow.review.pinning import PINNED_FIELDS, Request, is_same_round, pin
from codex_workflow.review.round import needs_own_thread, play_round
from codex_workflow.review.rules import with_added_secrets
from codex_workflow.review.steps import Ask
from codex_workflow.review.subject import subject_of
from codex_workflow.workflow import jobs, plans, verdicts
from codex_workflow.workflow.record import Workflow
from codex_workflow_protocol.answers import PlanAnswer
from codex_workflow_protocol.errors import WorkflowError


async def make_plan(run: Run, instruction: str | None = None) -> None:
    services, baseline = run.services, run.record.baseline
    present = await services.offload(with_added_secrets, services.workspaces, run.record)
    if present != run.record:
        run.write(partial(_brought_up_to, present))
    async with _journal(run, baseline, baseline, instruction) as (journal, _):
        root, secrets = run.record.root, run.settings.secrets
        guidance = await services.offload(services.workspaces.guidance, root, baseline, (), secrets)
        prompt = partial(briefs.plan, run.record, guidance)
        answered = await journal.ask(Ask("planner", PlanAnswer, prompt, durable=True, flaw_in=plans.flaw_in))
        run.conclude(lambda record: plans.apply_plan(record, answered.answer), None)


async def make_review(run: Run, instruction: str | None = None) -> None:
    services, workspaces, secrets = run.services, run.services.workspaces, run.settings.secrets
    baseline, content = subject_of(workspaces, run.record).baseline, run.record.review_job.fingerprint
    async with _journal(run, baseline, content, instruction) as (journal, workplace):
        evidence = await services.offload(gather, workspaces, services.settings, run.record, content)
        locate = partial(places_of, workspaces, run.record.root, evidence, secrets)
        played = await play_round(
            journal, run.record, evidence, locate, workplace.copy.absent, run.settings.parallel_parts
        )
        run.conclude(partial(played.enter, now=services.store.now()), "the verdict is in")
    with suppress(WorkflowError):  # the next review tries again
        await sweep_if_due(services, run.record.repository or run.record.root)


async def resume_review(run: Run, instruction: str | None = None) -> None:
    """Finish the round if some of it may have been paid for. Otherwise, review the content as it is now."""
    services, record, job = run.services, run.record, run.record.review_job
    present = await services.offload(with_added_secrets, services.workspaces, record, job.fingerprint)
    same_secrets = job.secret_patterns in (None, services.settings.under(present.rules).secret_patterns)
    crashed = job.begun and record.error is None  # its thread may hold an answer that we never stored
    place = await services.offload(services.workspaces.place, record.root)
    parked_elsewhere = not record.lane and record.branch not in (None, place.branch)
    if parked_elsewhere and not same_secrets:
        patterns = services.settings.under(present.rules).secret_patterns
        run.write(lambda record: jobs.repin(record, job.fingerprint, patterns, job.inherited))
    elif not (parked_elsewhere or (same_secrets and (job.steps or crashed))):
        asks_anew = verdicts.has_new_dispute(record, job.disputes)
        request = Request(place, record.selection, asks_anew, services.store.records.sharing_findings(place))
        present, content, is_repeat, inherited = await services.offload(
            pin, services.workspaces, services.settings, record, request
        )
        if is_repeat and content != job.fingerprint:  # the files are back to what the last verdict was about
            run.conclude(partial(_repeated, present), "the verdict stands")
            return
        if not (same_secrets and is_same_round(record, present, content)):
            patterns = services.settings.under(present.rules).secret_patterns
            run.write(
                lambda record: jobs.repin(_brought_up_to(present, record), content, patterns, inherited)
            )
    if present.added_secrets != run.record.added_secrets:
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
