"""Views of stored workflows, checked against the files as they are now."""

from codex_workflow.engine.services import Services
from codex_workflow.workflow.record import Workflow
from codex_workflow.workflow.view import summary_of, usage_of, view_of
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Summary, View


async def has_moved(services: Services, root: str, fingerprint: str | None) -> bool:
    """Files that cannot be read any more have moved too."""
    try:
        return await services.offload(services.workspaces.fingerprint, root) != fingerprint
    except WorkflowError:
        return True


async def present(
    services: Services, record: Workflow, *, just_checked: bool = False, with_sources: bool = False
) -> View:
    """`just_checked`: this very call has compared the files with the verdict."""
    live = services.store.leases.liveness(record.id)
    if record.job and not live.running:  # its run may have ended, in another process, since it was read
        latest = services.store.records.get(record.id)
        if latest and latest.revision != record.revision and latest.session_id == record.session_id:
            return await present(services, latest, with_sources=with_sources)
    usage = usage_of(services.store.usage.sources(record.id), with_sources)
    check = record.cleared and not just_checked
    return view_of(record, live, usage, check and await has_moved(services, record.root, record.fingerprint))


def summarise(services: Services, record: Workflow) -> Summary:
    return summary_of(record, services.store.leases.liveness(record.id))
