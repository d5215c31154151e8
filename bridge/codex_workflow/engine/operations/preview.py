"""`review --dry-run`: the prompts of the round that a request would begin. No workflow is changed."""

from codex_workflow.engine.caller import Caller
from codex_workflow.engine.operations import continuing
from codex_workflow.engine.operations.founding import found_review
from codex_workflow.engine.operations.review import asks_anew, goes_on_with, review_job
from codex_workflow.engine.runtime.fitting import fitting_part_bytes, with_codex_settings
from codex_workflow.engine.runtime.supervisor import Supervisor
from codex_workflow.engine.runtime.work import pin_round
from codex_workflow.engine.runtime.workplace import borrow_copy
from codex_workflow.engine.sessions import access
from codex_workflow.review.evidence import Evidence, gather, omissions
from codex_workflow.review.reviewers import prompt_for, shares_of
from codex_workflow.review.round import needs_model, with_findings_due
from codex_workflow.review.subject import select
from codex_workflow.workflow import verdicts
from codex_workflow.workflow.record import Workflow
from codex_workflow.workflow.sessions import anonymous_session
from codex_workflow.workspace.copy.slot import Copy
from codex_workflow.workspace.diff.parts import split
from codex_workflow_protocol.params import ReviewHereParams
from codex_workflow_protocol.views import FileSize, Preview


async def preview(supervisor: Supervisor, caller: Caller, params: ReviewHereParams) -> Preview:
    services = supervisor.services
    workspaces, settings = services.workspaces, services.settings
    place = await continuing.place_of(services, params.cwd)
    session_id = anonymous_session(place.root)
    selection = await services.offload(select, workspaces, place.root, params)
    if params.workflow_id:
        record = access.find_any(services, params.workflow_id)
        place = await continuing.where_it_goes_on(services, record, params.cwd)
        selection = selection if selection.description or record.mode == "planned" else record.selection
    elif (
        not params.report_only
        and (found := await continuing.workflow_for(services, session_id, place, selection))
        and goes_on_with(found, place, caller, params, params.new)
    ):
        record = found
    else:
        record = await services.offload(
            found_review, services, place, session_id, selection, params, services.store.now()
        )
        selection = record.selection
    disputes = verdicts.check_disputes(record, params.disputes)
    pinned = await pin_round(services, record, place, selection, asks_anew(record, params, disputes))
    nothing = Preview(
        workflow_id=record.id if record.revision else None,
        files=(),
        omitted=(),
        guidance=(),
        prompts=(),
        max_parts=settings.max_parts,
    )
    if pinned.is_repeat:
        return nothing
    record = pinned.record.but(job=review_job(services, pinned, params, disputes))
    record = await with_codex_settings(services, record, pinned.fingerprint)
    evidence = await services.offload(gather, workspaces, settings, record, pinned.fingerprint)
    nothing = nothing.but(omitted=omissions(evidence.changes))
    if not needs_model(record, evidence):
        return nothing
    size = await fitting_part_bytes(services, record, evidence)
    record = with_findings_due(record.with_job(part_bytes=size), evidence)
    trees, secrets = (evidence.basis.baseline, pinned.fingerprint), settings.under(record.rules).secrets
    async with borrow_copy(services, record.root, *trees, secrets) as copy:
        prompts = await services.offload(_prompts, record, evidence, copy)
    files = (FileSize(path=c.path, bytes=len(c.patch.encode())) for c in evidence.unseen if c.patch)
    return nothing.but(
        files=tuple(sorted(files, key=lambda file: -file.bytes)),
        guidance=tuple(guide.path for guide in evidence.guidance),
        prompts=prompts,
        parts=len(prompts) // (len(record.review_job.reviewers) or 1),
    )


def _prompts(record: Workflow, evidence: Evidence, copy: Copy) -> tuple[str, ...]:
    remembers = record.reviewer.last_key is not None
    return tuple(
        prompt_for(record, evidence, share, copy)(remembers and share.is_durable)
        for share in shares_of(record, split(evidence.unseen, record.review_job.part_bytes))
    )
