"""`review --dry-run`: the prompts of the round that a request would begin. No workflow is changed."""

from codex_workflow.engine.caller import Caller
from codex_workflow.engine.operations import continuing
from codex_workflow.engine.operations.here import named_workflow
from codex_workflow.engine.operations.review import resolve, review_job
from codex_workflow.engine.runtime.pipeline import fitting_part_bytes, prepare
from codex_workflow.engine.runtime.supervisor import Supervisor
from codex_workflow.engine.runtime.workplace import borrow_copy
from codex_workflow.review.evidence import Evidence, omissions
from codex_workflow.review.pinning import Request
from codex_workflow.review.reviewers import prompt_for, shares_of
from codex_workflow.review.round import with_files_renamed
from codex_workflow.workflow.record import Workflow
from codex_workflow.workflow.sessions import anonymous_session
from codex_workflow.workspace.copy.slot import Copy
from codex_workflow.workspace.diff.parts import split
from codex_workflow_protocol.params import ReviewHereParams
from codex_workflow_protocol.views import FileSize, Preview


async def preview(supervisor: Supervisor, caller: Caller, params: ReviewHereParams) -> Preview:
    services, settings = supervisor.services, supervisor.services.settings
    if params.workflow_id:
        record, selection = await named_workflow(services, params, params.workflow_id)
        place = await continuing.where_it_goes_on(services, record, params.cwd)
    else:
        place = await continuing.place_of(services, params.cwd)
        session_id = anonymous_session(place.root)
        record, selection, _ = await resolve(services, caller, params, place, session_id, params.new)
    nothing = Preview(
        workflow_id=record.id if record.revision else None,
        files=(),
        omitted=(),
        guidance=(),
        prompts=(),
        max_parts=settings.max_parts,
    )
    if record.phase == "blocked":
        return nothing
    job = review_job(services, caller, record, params, params.disputes)
    request = Request(place, selection, job, is_preview=True)
    step, record, evidence = await prepare(services, record.but(job=None), request)
    nothing = nothing.but(omitted=omissions(evidence.changes if evidence else ()))
    if step != "round" or evidence is None:
        return nothing
    size = await fitting_part_bytes(services, record, evidence)
    record = with_files_renamed(record.with_job(part_bytes=size), evidence)
    secrets = settings.under(record.rules.in_force).secrets
    baseline, content = evidence.basis.baseline, evidence.fingerprint
    async with borrow_copy(services, record.root, baseline, content, secrets) as copy:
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
