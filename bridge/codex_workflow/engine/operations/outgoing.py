"""The masker for a review that is to leave this machine. Like `verify`, it needs no running engine."""

from contextlib import closing, suppress

from codex_workflow.settings import load_settings
from codex_workflow.store.store import Store
from codex_workflow.system.paths import state_dir
from codex_workflow.workspace.masking.masker import Masker
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError


def masker_of(workflow_id: str) -> Masker:
    """A masker that knows the values now in the project's secret files, unless its folder is gone."""
    with closing(Store(state_dir(), read_only=True)) as store:
        record = store.records.get(workflow_id)
    if record:
        secrets = load_settings().under(record.rules.in_force).secrets
        with suppress(WorkflowError):
            return Workspaces(state_dir(), read_only=True).masker(
                record.root, secrets, baseline=record.work.baseline
            )
    return Masker()
