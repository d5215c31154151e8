"""Which checks a change must pass, and their commands."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from codex_workflow.review.checked import concerns
from codex_workflow.review.rules import (
    NEWER_SETTINGS,
    clone_settings,
    lacks_settings,
    mended,
    readable_settings,
    ruling_tree,
)
from codex_workflow.settings import CheckSetting, Settings
from codex_workflow.settings_files import PROJECT_FILE
from codex_workflow.workflow.changes import MARK
from codex_workflow.workflow.record import Workflow
from codex_workflow.workspace.masking.masker import masked_text
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError


def due_checks(
    workspaces: Workspaces, settings: Settings, record: Workflow, baseline: str, content: str
) -> dict[str, CheckSetting]:
    """The checks that the change must pass. One with `paths` is due only if one of those has changed.

    A loop's baseline need not be HEAD, from which `verify` starts. So a difference from either counts, and
    so does one from either side of a merge.
    """
    checks = settings.under(record.rules.in_force).checks
    if not any(check.paths for check in checks.values()):
        return checks
    root, selection = record.root, record.work.selection
    commits = (selection.first, *selection.beside) if selection.commit else (record.site.commit,)
    starts = {baseline, *(workspaces.commit_tree(root, commit) for commit in commits)}
    changed = [path for start in starts for path in workspaces.changed_paths(root, start, content)]
    return {name: check for name, check in checks.items() if not check.paths or concerns(check, changed)}


def with_present_checks(workspaces: Workspaces, settings: Settings, record: Workflow) -> Workflow:
    """The clone's checks are read again. The project's stay as the workflow began, and a notice says so."""
    clone = without_credentials(clone_settings(workspaces, record.root))
    record = record.but(rules=record.rules.but(clone=clone))
    project = record.rules.project
    working = without_credentials(readable_settings(workspaces, record.root, None)[0])
    if lacks_settings(project) or working == project:  # a broken file has a notice of its own
        return record.with_notice_if(False, NEWER_SETTINGS)
    is_same = settings.under(working).checks == settings.under(project).checks
    return record if is_same else record.with_notices(NEWER_SETTINGS)


def with_mended_settings(
    workspaces: Workspaces, settings: Settings, record: Workflow, content: str
) -> Workflow:
    """The record with `Rules.mended` as it is for this content."""
    root = record.root
    project = mended(workspaces, settings, root, record.rules.project, content)
    # A pull request that began before its base's file was broken has a valid one, but has mended nothing.
    is_pull_request = project and record.work.selection.pull_request
    if is_pull_request and PROJECT_FILE not in workspaces.changed_paths(root, record.work.baseline, content):
        project = None
    return record.but(rules=record.rules.but(mended=project and without_credentials(project)))


def without_credentials(project: Mapping[str, Any]) -> dict[str, Any]:
    """A project's settings, fit to be stored: the credentials in its checks' commands are masked."""
    checks = {
        name: each | {"run": masked_text(each["run"])} for name, each in project.get("checks", {}).items()
    }
    return {**project, "checks": checks} if checks else {**project}


def real_command(workspaces: Workspaces, record: Workflow, name: str, stored: str) -> str:
    """A stored command with its credentials, which are read again from the settings that it came from."""
    if re.search(MARK, stored):
        with suppress(WorkflowError):
            for source in _sources(workspaces, record):
                check = source.get("checks", {}).get(name)
                if check and check["run"] != stored == masked_text(check["run"]):
                    return str(check["run"])
    return stored


def _sources(workspaces: Workspaces, record: Workflow) -> Iterator[Mapping[str, Any]]:
    root, selection = record.root, record.work.selection
    start = workspaces.commit_tree(root, selection.first or record.work.start.commit)
    for tree in (ruling_tree(workspaces, root, selection, start), None):
        yield readable_settings(workspaces, root, tree)[0]
    yield clone_settings(workspaces, root)
    if record.rules.mended and selection.last:
        yield readable_settings(workspaces, root, workspaces.commit_tree(root, selection.last))[0]
