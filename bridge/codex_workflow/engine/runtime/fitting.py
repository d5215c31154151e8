"""What only Codex can tell us: which files the user denies it, and how much its model can take."""

from codex_workflow.engine.runtime.conversation import choose_model
from codex_workflow.engine.services import Services
from codex_workflow.review import sizing
from codex_workflow.review.evidence import Evidence
from codex_workflow.workflow.record import Workflow


async def with_codex_settings(services: Services, record: Workflow, content: str) -> Workflow:
    """The record with the user's denied files and names for guidance.

    `content` was pinned before those were known, so whatever its snapshot kept of denied files is erased.
    """
    denied, names, under_policy = await services.codex.file_rules(record.root)
    if denied and denied != record.denied:
        await services.offload(services.workspaces.conceal, record.root, content, denied)
    return record.but(denied=denied, guidance_names=names, under_policy=under_policy)


async def fitting_part_bytes(services: Services, record: Workflow, evidence: Evidence) -> int:
    most = min(filter(None, (services.settings.part_bytes, record.part_limit)))
    if sum(len(change.patch.encode()) for change in evidence.unseen) <= sizing.SMALLEST_PART:
        return most
    return sizing.part_bytes(
        record, evidence, most, (await choose_model(services, record, "reviewer")).window
    )
