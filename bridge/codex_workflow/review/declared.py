"""Which checks a change must pass, and their commands."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from codex_workflow.review.checked import concerns
from codex_workflow.review.rules import NEWER_SETTINGS, clone_settings, project_settings, with_clone_checks
from codex_workflow.settings import CheckSetting, Settings
from codex_workflow.workflow.changes import MARK
from codex_workflow.workflow.record import Workflow
from codex_workflow.workspace.masking.masker import masked_text
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError


def due_checks(
    workspaces: Workspaces, settings: Settings, record: Workflow, baseline: str, content: str
) -> dict[str, CheckSetting]:
    """A loop's baseline need not be HEAD, from which `verify` starts. So a difference from either counts."""
    checks = settings.under(record.rules.in_force).checks
    if not any(check.paths for check in checks.values()):
        return checks
    root, starts = record.root, {baseline}
    if not record.work.selection.commit:
        starts.add(workspaces.commit_tree(root, record.site.commit))
    changed = [path for start in starts for path in workspaces.changed_paths(root, start, content)]
    return {name: check for name, check in checks.items() if not check.paths or concerns(check, changed)}


def with_present_checks(workspaces: Workspaces, settings: Settings, record: Workflow) -> Workflow:
    """The clone's checks are read again. The project's stay as the workflow began, and a notice says so."""
    clone = without_credentials(clone_settings(workspaces, record.root))
    record = record.but(rules=record.rules.but(clone=clone))
    working = without_credentials(project_settings(workspaces, record.root, None))
    is_same = settings.under(working).checks == settings.under(record.rules.project).checks
    return record if is_same else record.with_notices(NEWER_SETTINGS)


def without_credentials(project: Mapping[str, Any]) -> dict[str, Any]:
    """A project's settings as they may be stored."""
    checks = {
        name: each | {"run": masked_text(each["run"])} for name, each in project.get("checks", {}).items()
    }
    return {**project, "checks": checks} if checks else {**project}


def real_command(workspaces: Workspaces, record: Workflow, name: str, stored: str) -> str:
    """A stored command with its credentials, which are read again from the settings that it came from."""
    if re.search(MARK, stored):
        with suppress(WorkflowError):
            selection = record.work.selection
            pull = selection.pull_request
            commit = pull.base if pull else selection.first or record.work.start.commit
            for tree in (workspaces.commit_tree(record.root, commit), None):
                project = project_settings(workspaces, record.root, tree)
                check = with_clone_checks(workspaces, record.root, project).get("checks", {}).get(name)
                if check and check["run"] != stored == masked_text(check["run"]):
                    return str(check["run"])
    return stored
